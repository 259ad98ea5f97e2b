/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Credit stealing under the credit scheduler. Included by credit.c, whose
 * private types it needs.
 *
 * Credit pays only active units, so an idle unit's savings would run out
 * within a few periods. For each period in which loans leave an I/O unit in
 * debt, one more of its idle siblings is therefore counted as active. That one
 * earns what it would if busy, until its savings retire it as usual. Under a
 * cap it would only divide the same income further, and is left alone.
 */

#ifdef CONFIG_XENIO

#include "xenio.h"

static int cf_check csched_balance(const struct vcpu *v)
{
    return atomic_read(&CSCHED_UNIT(v->sched_unit)->credit);
}

/* Out of debt is enough: priorities change only here, once a period. */
static unsigned int cf_check csched_debt(const struct vcpu *v)
{
    if ( list_empty(&CSCHED_UNIT(v->sched_unit)->active_unit_elem) )
        return 0;

    return -min(csched_balance(v), 0);
}

static bool csched_needs_loan(const struct domain *d)
{
    const struct vcpu *v;

    for_each_vcpu ( d, v )
        if ( xenio_vcpu(v)->role == XENIO_ROLE_receiver && csched_debt(v) )
            return true;

    return false;
}

static void csched_lend_domain(struct csched_private *prv,
                               struct csched_dom *sdom)
{
    const struct domain *d = sdom->dom;
    struct csched_unit *recruit = NULL;
    const struct vcpu *v;

    xenio_work_out_loans(d, csched_balance, csched_debt);

    for_each_vcpu ( d, v )
    {
        struct csched_unit *svc = CSCHED_UNIT(v->sched_unit);
        const struct xenio_vcpu *xv = xenio_vcpu(v);

        atomic_add(xv->loan, &svc->credit);

        if ( xv->role == XENIO_ROLE_donor &&
             list_empty(&svc->active_unit_elem) )
            recruit = svc;
    }

    if ( recruit && !sdom->cap && csched_needs_loan(d) )
    {
        list_add(&recruit->active_unit_elem, &sdom->active_unit);
        sdom->active_unit_count++;
        prv->weight += sdom->weight;
    }

    xenio_book_loans(d, XENIO_COUNT_credit_lent);
}

/*
 * Called before each period's credit is handed out. Removing a unit takes
 * prv->lock, and by then its domain is dying or xenio_hold() has ended its
 * lending.
 */
static void csched_lend_credit(struct csched_private *prv)
{
    struct csched_dom *sdom;

    ASSERT(spin_is_locked(&prv->lock));

    list_for_each_entry ( sdom, &prv->active_sdom, active_sdom_elem )
    {
        const struct domain *d = sdom->dom;

        if ( !d->is_dying && ACCESS_ONCE(d->xenio->lending) &&
             csched_needs_loan(d) )
            csched_lend_domain(prv, sdom);
    }
}

#else /* !CONFIG_XENIO */

static inline void csched_lend_credit(struct csched_private *prv) {}

#endif /* CONFIG_XENIO */
