/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Hints: keeping a unit on some of the CPUs that it may use.
 *
 * Credit and credit2 read unit_allowed_cpus() where they would read the hard
 * affinity, so a hint holds through wake-ups, ticks and load balancing alike.
 * The administrator's masks are never written.
 *
 * While a unit has a hint:
 *  - the hint lies within its hard affinity and its cpupool, and is not empty;
 *  - the unit is on one of the hint's CPUs, or is marked as migrating.
 * To keep that true, any change of affinity drops the unit's hint, and
 * xenio_hold() drops them all. The planner sets them again.
 */

#include <xen/errno.h>

#include "xenio.h"

/* For use inside the gate, which no CPU enters twice. */
static DEFINE_PER_CPU(cpumask_t, hint_scratch);

static void drop_hint(struct sched_unit *unit, struct xenio_vcpu *xv)
{
    unit->xenio_hint = NULL;
    xv->home = XENIO_NO_LLC;
    xv->away = xv->aimed = false;
    xenio_map_flag(xv, XENIO_ROW_HOMED, false);
}

void xenio_unconfine(struct vcpu *v)
{
    struct sched_unit *unit = v->sched_unit;
    struct xenio_vcpu *xv = xenio_vcpu(v);
    unsigned long flags;
    spinlock_t *lock;

    ASSERT(xenio_in_gate() || xenio_gate_is_shut());

    if ( xv->home == XENIO_NO_LLC && !unit->xenio_hint )
        return;

    lock = unit_schedule_lock_irqsave(unit, &flags);
    drop_hint(unit, xv);
    unit_schedule_unlock_irqrestore(lock, flags, unit);
}

void xenio_affinity_changed(struct sched_unit *unit)
{
    const struct domain *d = unit->domain;
    struct xenio_domain *xd = d->xenio;

    if ( !xd )
        return;

    drop_hint(unit, &xd->vcpu[unit->unit_id]);

    /* The node affinity is about to follow the CPUs. The memory will not. */
    if ( d->creation_finished && !xd->nodes_saved )
    {
        xd->memory_nodes = d->node_affinity;
        smp_wmb();
        xd->nodes_saved = true;
    }
}

/* Drop the unit's lock, and move the unit if it must move. */
static void unlock_and_move(struct sched_unit *unit, spinlock_t *lock,
                            bool move)
{
    const cpumask_t *hint = unit->xenio_hint;

    ASSERT(xenio_in_gate() && spin_is_locked(lock));
    ASSERT(!hint || (!cpumask_empty(hint) &&
                     cpumask_subset(hint, unit->cpu_hard_affinity)));
    ASSERT(!hint ||
           cpumask_subset(hint, cpupool_domain_master_cpumask(unit->domain)));

    if ( move )
        xenio_migrate_start(unit);

    unit_schedule_unlock_irq(lock, unit);

    if ( move )
        xenio_migrate_finish(unit);
}

static bool go_home(struct vcpu *v, spinlock_t *lock)
{
    struct xenio_vcpu *xv = xenio_vcpu(v);
    bool move = !cpumask_test_cpu(v->processor, &xv->home_cpus);

    ASSERT(xv->home != XENIO_NO_LLC);

    if ( move )
    {
        xenio_count(xv->away ? XENIO_COUNT_returns : XENIO_COUNT_moves, 1);
        TRACE_TIME(TRC_XENIO_MOVE, v->domain->domain_id, v->vcpu_id,
                   v->processor, xv->home);
    }

    xv->away = xv->aimed = false;
    v->sched_unit->xenio_hint = &xv->home_cpus;
    unlock_and_move(v->sched_unit, lock, move);

    return move;
}

static bool any_idle(const cpumask_t *cpus)
{
    unsigned int cpu;

    for_each_cpu ( cpu, cpus )
        if ( xenio_cpu_idles(cpu) )
            return true;

    return false;
}

static void cpus_in_llc(const struct vcpu *v, unsigned int llc, cpumask_t *cpus)
{
    xenio_preferred_cpus(v, cpus);
    cpumask_and(cpus, cpus, xenio_llc_cpus(llc));
}

static bool has_home(const struct xenio_vcpu *xv, unsigned int llc,
                     const cpumask_t *cpus)
{
    return ACCESS_ONCE(xv->home) == llc && cpumask_equal(cpus, &xv->home_cpus);
}

/*
 * Keep a vCPU in an LLC, and say whether that moved it. Unless it is `served`
 * there, the core map invites steering to bring its work to it. Only the
 * planner calls this, so only the planner writes home_cpus.
 */
bool xenio_confine(struct vcpu *v, unsigned int llc, bool served)
{
    struct sched_unit *unit = v->sched_unit;
    struct xenio_vcpu *xv = xenio_vcpu(v);
    cpumask_t *cpus = &this_cpu(hint_scratch);
    spinlock_t *lock;

    /* Mostly nothing has changed. If that is a race, the next visit sees it. */
    cpus_in_llc(v, llc, cpus);
    if ( has_home(xv, llc, cpus) &&
         served == !!(ACCESS_ONCE(xv->shadow.f.flags) & XENIO_ROW_HOMED) &&
         (!ACCESS_ONCE(xv->away) || !any_idle(cpus)) )
        return false;

    lock = unit_schedule_lock_irq(unit);

    cpus_in_llc(v, llc, cpus);
    if ( cpumask_empty(cpus) )
    {
        drop_hint(unit, xv);
        unit_schedule_unlock_irq(lock, unit);

        return false;
    }

    if ( !has_home(xv, llc, cpus) )
    {
        xv->home = llc;
        xv->away = false;
        cpumask_copy(&xv->home_cpus, cpus);
    }
    xenio_map_flag(xv, XENIO_ROW_HOMED, served);

    return go_home(v, lock);
}

/*
 * Put a sleeping vCPU on a CPU, so that its next wake-up starts there. The hint
 * ends when it arrives, so the scheduler is as free afterwards as before.
 */
int xenio_wake_on(struct vcpu *v, unsigned int cpu)
{
    struct sched_unit *unit = v->sched_unit;
    struct xenio_vcpu *xv = xenio_vcpu(v);
    spinlock_t *lock = unit_schedule_lock_irq(unit);
    cpumask_t *cpus = &this_cpu(hint_scratch);
    bool move;
    int rc = 0;

    xenio_preferred_cpus(v, cpus);
    if ( xv->home != XENIO_NO_LLC )
        cpumask_and(cpus, cpus, &xv->home_cpus);

    if ( !cpumask_test_cpu(cpu, cpus) )
        rc = -EACCES;
    else if ( vcpu_runnable(v) || (unit->is_running && !xenio_halted(v)) ||
              xv->away || (v->pause_flags & VPF_migrating) )
        rc = -EBUSY;

    move = !rc && cpu != v->processor;
    if ( move )
    {
        TRACE_TIME(TRC_XENIO_WAKE_HINT, v->domain->domain_id, v->vcpu_id,
                   v->processor, cpu);
        unit->xenio_hint = cpumask_of(cpu);
        xv->aimed = true;
    }

    unlock_and_move(unit, lock, move);
    if ( rc )
        return rc;

    lock = unit_schedule_lock_irq(unit);
    if ( (!unit->is_running || xenio_halted(v)) && v->processor == cpu )
        xenio_map_flag(xv, XENIO_ROW_BY_NIC, true);
    unit_schedule_unlock_irq(lock, unit);

    return 0;
}

/* A hint of one CPU ends when the unit has arrived. */
void xenio_unit_moved(struct sched_unit *unit)
{
    struct xenio_vcpu *xv = xenio_vcpu(unit->vcpu_list);
    bool at_home = xv->home != XENIO_NO_LLC && !xv->away;

    if ( xv->aimed )
    {
        xv->aimed = false;
        unit->xenio_hint = at_home ? &xv->home_cpus : NULL;
    }
}

/*
 * Leave a queueing vCPU to the scheduler, as if it had no home, and say whether
 * it was. It is placed afresh only if it may use a spare CPU, as that costs it
 * its place in the queue.
 */
bool xenio_let_out(struct vcpu *v, const cpumask_t *spare)
{
    struct sched_unit *unit = v->sched_unit;
    struct xenio_vcpu *xv = xenio_vcpu(v);
    spinlock_t *lock;
    bool queueing;

    /* Credit2 parks a capped vCPU without changing its runstate. */
    if ( !vcpu_runnable(v) )
        return false;

    lock = unit_schedule_lock_irq(unit);

    queueing = unit->xenio_hint == &xv->home_cpus &&
               v->runstate.state == RUNSTATE_runnable;
    if ( queueing )
    {
        xenio_count(XENIO_COUNT_spills, 1);
        TRACE_TIME(TRC_XENIO_SPILL, v->domain->domain_id, v->vcpu_id,
                   v->processor, xv->home);
        unit->xenio_hint = NULL;
        xv->away = true;
    }

    unlock_and_move(unit, lock, queueing &&
                    cpumask_intersects(unit->cpu_hard_affinity, spare));

    return queueing;
}

/* A vCPU that was let out goes home when it next sleeps. */
void xenio_context_saved(const struct sched_unit *unit)
{
    struct vcpu *v = unit->vcpu_list;
    const struct xenio_vcpu *xv = xenio_vcpu(v);
    spinlock_t *lock;

    if ( likely(!xv->away) || !(v->pause_flags & VPF_blocked) ||
         !xenio_enter() )
        return;

    lock = unit_schedule_lock_irq(v->sched_unit);
    if ( xv->away )
        go_home(v, lock);
    else
        unit_schedule_unlock_irq(lock, v->sched_unit);

    xenio_leave();
}
