/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Keeping an I/O unit's boost under the credit scheduler. Included by credit.c,
 * whose private types it needs.
 *
 * Credit boosts a unit that wakes with credit in hand. A unit without a boost
 * may queue for whole time slices behind CPU-bound ones, and one that uses
 * little CPU can lose it by accident, in two ways:
 *  - A tick, or the accounting, falls just after it woke. That is taken as a
 *    sign that it runs for long.
 *  - No tick finds it running for a while. It is then off the active list, so
 *    it is charged but not paid, and is in debt when a tick at last does.
 * Neither happens to an I/O unit here. One in debt loses its boost as usual.
 */

#ifdef CONFIG_XENIO

#include "xenio.h"

/* It outlasts ticks and accountings until the unit has run for half a tick. */
static bool csched_keeps_boost(const struct csched_private *prv,
                               const struct csched_unit *svc)
{
    const struct vcpu *v = svc->unit->vcpu_list;
    const struct xenio_vcpu *xv = xenio_vcpu(v);
    s_time_t running;

    if ( svc->pri != CSCHED_PRI_TS_BOOST || !ACCESS_ONCE(xv->keeps_boost) ||
         atomic_read(&svc->credit) < 0 )
        return false;

    running = xenio_runstate_time(v, RUNSTATE_running, NOW());
    if ( running - ACCESS_ONCE(xv->ran_before_waking) >=
         MICROSECS(prv->tick_period_us) / XENIO_BOOST_TICK_PARTS )
        return false;

    if ( vcpu_runnable(v) )
        xenio_count(XENIO_COUNT_boosts_kept, 1);

    return true;
}

/* The same for a tick, which has yet to charge the running unit. */
static bool csched_tick_spares(const struct csched_private *prv,
                               const struct csched_unit *svc)
{
    s_time_t owed = (NOW() - svc->start_time) * CSCHED_CREDITS_PER_MSEC /
                    MILLISECS(1);

    return atomic_read(&svc->credit) > owed && csched_keeps_boost(prv, svc);
}

/*
 * Called at each tick. Boosts now end at different times, so a boosted unit may
 * be behind one whose boost has ended, on the CPU or in the queue.
 *
 * The CPU may be leaving its cpupool. CSCHED_PCPU() and the idle unit's data
 * are then NULL, but the tick's @spc lasts, and its queue is empty.
 */
static void csched_serve_boosted(struct csched_pcpu *spc, unsigned int cpu)
{
    struct list_head *last = &spc->runq;
    struct csched_unit *svc, *next;
    unsigned long flags;
    spinlock_t *lock;

    if ( !ACCESS_ONCE(xenio_params.enabled[XENIO_boost]) ||
         get_sched_res(cpu)->granularity != 1 ||
         ACCESS_ONCE(spc->nr_runnable) <= 1 )
        return;

    lock = pcpu_schedule_lock_irqsave(cpu, &flags);

    list_for_each_entry_safe ( svc, next, &spc->runq, runq_elem )
        if ( svc->pri == CSCHED_PRI_TS_BOOST && !is_idle_unit(svc->unit) )
        {
            list_move(&svc->runq_elem, last);
            last = &svc->runq_elem;
        }

    if ( last != &spc->runq &&
         CSCHED_UNIT(curr_on_cpu(cpu))->pri < CSCHED_PRI_TS_BOOST )
        cpu_raise_softirq(cpu, SCHEDULE_SOFTIRQ);

    pcpu_schedule_unlock_irqrestore(lock, flags, cpu);
}

/*
 * A unit leaves the active list with over half a slice's credit. Put an I/O
 * unit back before it has spent that, as a tick might have. Under a cap that
 * would take income from its siblings.
 */
void csched_keep_solvent(const struct vcpu *v)
{
    struct csched_private *prv = CSCHED_PRIV(v->domain->cpupool->sched);
    struct csched_unit *svc = CSCHED_UNIT(v->sched_unit);

    ASSERT(xenio_in_gate());

    if ( !svc->sdom->cap && list_empty(&svc->active_unit_elem) &&
         atomic_read(&svc->credit) <
         (int)prv->credits_per_tslice / XENIO_SOLVENT_SLICE_PARTS )
    {
        __csched_unit_acct_start(prv, svc);
        xenio_count(XENIO_COUNT_activations, 1);
    }
}

#else /* !CONFIG_XENIO */

static inline bool csched_keeps_boost(const struct csched_private *prv,
                                      const struct csched_unit *svc)
{
    return false;
}

static inline bool csched_tick_spares(const struct csched_private *prv,
                                      const struct csched_unit *svc)
{
    return false;
}

static inline void csched_serve_boosted(struct csched_pcpu *spc,
                                        unsigned int cpu) {}

#endif /* CONFIG_XENIO */
