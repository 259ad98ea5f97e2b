/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Halting in place under credit2: see halt.c. Included by credit2.c, whose
 * private types it needs.
 *
 * A halted unit is still its CPU's current one, but burns no credit and adds no
 * load. The CPU is in the idle masks until the unit wakes or it is tickled.
 *
 * Locking: all of this needs the runqueue's lock.
 */

#ifdef CONFIG_XENIO

#include "xenio.h"

bool csched2_halt(const struct scheduler *ops, struct sched_unit *unit,
                  s_time_t now)
{
    struct csched2_unit *svc = csched2_unit(unit);
    struct csched2_runqueue_data *rqd = svc->rqd;
    unsigned int cpu = sched_unit_master(unit);
    cpumask_t *idlers = cpumask_scratch;

    if ( !list_empty(&rqd->runq) || cpumask_test_cpu(cpu, &rqd->tickled) ||
         has_cap(svc) )
        return false;

    cpumask_andnot(idlers, &rqd->idle, &rqd->tickled);
    __cpumask_set_cpu(cpu, idlers);

    /* In these cases a wake-up would prefer another CPU. */
    if ( sched_smt_power_savings ||
         (!cpumask_subset(&csched2_pcpu(cpu)->sibling_mask, idlers) &&
          cpumask_intersects(&rqd->smt_idle, unit_allowed_cpus(unit))) ||
         (!cpumask_test_cpu(cpu, unit->cpu_soft_affinity) &&
          has_soft_affinity(unit)) )
        return false;

    __cpumask_set_cpu(cpu, &rqd->idle);
    smt_idle_mask_set(cpu, idlers, &rqd->smt_idle);

    burn_credits(rqd, svc, now);
    update_load(ops, rqd, svc, -1, now);

    return true;
}

/* Keep the CPU for a halted unit, where runq_tickle() would choose it too. */
static void csched2_wake_halted(struct csched2_unit *svc)
{
    struct sched_unit *unit = svc->unit;
    struct csched2_runqueue_data *rqd = svc->rqd;
    unsigned int cpu = sched_unit_master(unit);

    if ( !xenio_halted(unit->vcpu_list) ||
         !cpumask_test_cpu(cpu, &rqd->idle) ||
         cpumask_test_cpu(cpu, &rqd->tickled) )
        return;

    if ( !cpumask_test_cpu(cpu, &rqd->smt_idle) &&
         cpumask_intersects(&rqd->smt_idle, unit_allowed_cpus(unit)) )
    {
        tickle_cpu(cpu, rqd);
        return;
    }

    __cpumask_clear_cpu(cpu, &rqd->idle);
    smt_idle_mask_clear(cpu, &rqd->smt_idle);
    unit->state_entry_time = NOW(); /* For the rate limit. */
    cpu_raise_softirq(cpu, VCPU_KICK_SOFTIRQ);
}

bool csched2_resume(const struct scheduler *ops, struct sched_unit *unit,
                    s_time_t now)
{
    struct csched2_unit *svc = csched2_unit(unit);
    struct csched2_runqueue_data *rqd = svc->rqd;
    unsigned int cpu = sched_unit_master(unit);

    if ( cpumask_test_cpu(cpu, &rqd->idle) ||
         cpumask_test_cpu(cpu, &rqd->tickled) )
        return false;

    svc->start_time = now;
    update_load(ops, rqd, svc, 1, now);

    /* Its slice was worked out with nothing waiting. */
    if ( !list_empty(&rqd->runq) )
        raise_softirq(SCHEDULE_SOFTIRQ);

    return true;
}

/*
 * Returns the unit that a candidate must beat. A halted one gives way as the
 * idle unit would, and csched2_context_saved() then finds it as one that ran.
 */
static struct csched2_unit *csched2_incumbent(const struct scheduler *ops,
                                              struct csched2_unit *scurr,
                                              s_time_t now)
{
    if ( !xenio_halted(scurr->unit->vcpu_list) )
        return scurr;

    __clear_bit(__CSFLAG_unit_yield, &scurr->flags);
    update_load(ops, scurr->rqd, scurr, 1, now);

    return csched2_unit(sched_idle_unit(sched_unit_master(scurr->unit)));
}

#else /* !CONFIG_XENIO */

#define csched2_wake_halted(svc) ((void)(svc))
#define csched2_incumbent(ops, scurr, now) (scurr)

#endif /* CONFIG_XENIO */
