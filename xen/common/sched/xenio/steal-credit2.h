/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Credit stealing under credit2. Included by credit2.c, whose private types it
 * needs.
 *
 * Credit2 discards idle credit at each reset, so idle units lend weight, which
 * sets how slowly credit burns. A domain's weights keep their sum, and its cap
 * is a budget of time that no weight affects.
 */

#ifdef CONFIG_XENIO

#include "xenio.h"

static int cf_check csched2_base_weight(const struct vcpu *v)
{
    return csched2_dom(v->domain)->weight;
}

/* The largest weight in a runqueue sets how fast all the others burn. */
static unsigned int cf_check csched2_most_useful(const struct vcpu *v)
{
    return XENIO_MAX_LOAN * csched2_base_weight(v);
}

static void csched2_set_weight(const struct sched_unit *unit,
                               unsigned int weight)
{
    struct csched2_unit *svc = csched2_unit(unit);
    unsigned int old_weight = svc->weight;
    spinlock_t *lock;

    if ( weight == old_weight )
        return;

    lock = unit_schedule_lock(unit);
    svc->weight = weight;
    update_max_weight(svc->rqd, weight, old_weight);
    unit_schedule_unlock(lock, unit);
}

/* Set a domain's weights as its vCPUs' roles now call for. */
void csched2_lend_weight(const struct domain *d)
{
    struct csched2_private *prv = csched2_priv(d->cpupool->sched);
    const struct vcpu *v;
    unsigned long flags;

    ASSERT(xenio_in_gate());

    /* This keeps out csched2_dom_cntl(), the only other writer of weights. */
    read_lock_irqsave(&prv->lock, flags);

    xenio_work_out_loans(d, csched2_base_weight, csched2_most_useful);
    for_each_vcpu ( d, v )
        csched2_set_weight(v->sched_unit,
                           csched2_base_weight(v) + xenio_vcpu(v)->loan);

    read_unlock_irqrestore(&prv->lock, flags);

    xenio_book_loans(d, XENIO_COUNT_weight_lent);
}

/*
 * Credit2 balances a runqueue at each reset of its credits, and a loan brings
 * those sooner. Hold balancing to the pace that it has among equal weights.
 */
static bool csched2_may_balance(struct csched2_runqueue_data *rqd, s_time_t now)
{
    ASSERT(spin_is_locked(&rqd->lock));

    if ( now < rqd->xenio_next_balance &&
         ACCESS_ONCE(xenio_params.enabled[XENIO_steal]) )
        return false;

    rqd->xenio_next_balance = now + CSCHED2_CREDIT_INIT - CSCHED2_MIN_TIMER;

    return true;
}

#else /* !CONFIG_XENIO */

static inline bool csched2_may_balance(struct csched2_runqueue_data *rqd,
                                       s_time_t now)
{
    return true;
}

#endif /* CONFIG_XENIO */
