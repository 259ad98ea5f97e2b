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
#include <xen/preempt.h>
#include <xen/rwlock.h>

#include "xenio.h"

#define STAY MILLISECS(500)

static DEFINE_PERCPU_RWLOCK_GLOBAL(gate_readers);
static DEFINE_PERCPU_RWLOCK_RESOURCE(gate, gate_readers);
static unsigned int holds; /* under the gate's write lock */

/* For use inside the gate, which no CPU enters twice. */
static DEFINE_PER_CPU(cpumask_t, hint_scratch);

bool xenio_enter(void)
{
    percpu_read_lock(gate_readers, &gate);
    if ( holds || system_state != SYS_STATE_active )
    {
        percpu_read_unlock(gate_readers, &gate);
        return false;
    }

    rcu_read_lock(&domlist_read_lock);
    rcu_read_lock(&sched_res_rculock);

    return true;
}

/*
 * For timers, which must try again later if this fails.
 *
 * Finishing a migration takes the domain's event lock and IRQ locks. A timer
 * can be run by process_pending_softirqs(), under any lock at all.
 */
bool xenio_enter_from_timer(void)
{
    return !preempt_count() && xenio_enter();
}

void xenio_leave(void)
{
    rcu_read_unlock(&sched_res_rculock);
    rcu_read_unlock(&domlist_read_lock);
    percpu_read_unlock(gate_readers, &gate);
}

static void drop_hint(struct sched_unit *unit, struct xenio_vcpu *xv)
{
    unit->xenio_hint = NULL;
    xv->home = XENIO_NO_LLC;
    xv->away = xv->pushed = false;
    xenio_map_flag(xv, XENIO_ROW_HOMED, false);
}

/* Call inside the gate, or with it held shut. */
void xenio_unconfine(struct vcpu *v)
{
    struct sched_unit *unit = v->sched_unit;
    struct xenio_vcpu *xv = xenio_vcpu(v);
    unsigned long flags;
    spinlock_t *lock;

    if ( xv->home == XENIO_NO_LLC && !unit->xenio_hint )
        return;

    lock = unit_schedule_lock_irqsave(unit, &flags);
    drop_hint(unit, xv);
    unit_schedule_unlock_irqrestore(lock, flags, unit);
}

void xenio_hold(void)
{
    struct domain *d;
    struct vcpu *v;

    percpu_write_lock(gate_readers, &gate);
    holds++;
    percpu_write_unlock(gate_readers, &gate);

    rcu_read_lock(&domlist_read_lock);
    rcu_read_lock(&sched_res_rculock);

    for_each_domain ( d )
    {
        /* Credit's accounting must not revive a unit that is being removed. */
        ACCESS_ONCE(d->xenio->lending) = false;
        for_each_vcpu ( d, v )
            xenio_unconfine(v);
    }

    rcu_read_unlock(&sched_res_rculock);
    rcu_read_unlock(&domlist_read_lock);
}

void xenio_release(void)
{
    percpu_write_lock(gate_readers, &gate);
    ASSERT(holds);
    holds--;
    percpu_write_unlock(gate_readers, &gate);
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

    if ( move )
    {
        xenio_count(xv->away ? XENIO_COUNT_returns : XENIO_COUNT_moves, 1);
        TRACE_TIME(TRC_XENIO_MOVE, v->domain->domain_id, v->vcpu_id,
                   v->processor, xv->home);
    }

    xv->away = xv->pushed = false;
    v->sched_unit->xenio_hint = &xv->home_cpus;
    unlock_and_move(v->sched_unit, lock, move);

    return move;
}

/* Keep a vCPU in an LLC, and say whether that moved it. Inside the gate. */
bool xenio_confine(struct vcpu *v, unsigned int llc)
{
    struct sched_unit *unit = v->sched_unit;
    struct xenio_vcpu *xv = xenio_vcpu(v);
    spinlock_t *lock = unit_schedule_lock_irq(unit);
    cpumask_t *cpus = &this_cpu(hint_scratch);

    xenio_preferred_cpus(v, cpus);
    cpumask_and(cpus, cpus, xenio_llc_cpus(llc));

    if ( cpumask_empty(cpus) )
        drop_hint(unit, xv);
    else if ( xv->home != llc || !cpumask_equal(cpus, &xv->home_cpus) )
    {
        xv->home = llc;
        xv->away = false;
        cpumask_copy(&xv->home_cpus, cpus);
        xenio_map_flag(xv, XENIO_ROW_HOMED, true);

        return go_home(v, lock);
    }
    else if ( xv->away && !xv->pushed && xenio_has_idle_cpu(llc, cpus) )
        return go_home(v, lock);

    unit_schedule_unlock_irq(lock, unit);

    return false;
}

/*
 * Send a vCPU that is running or queueing to one CPU, if it may go there.
 * Inside the gate.
 */
bool xenio_push(struct vcpu *v, unsigned int cpu)
{
    struct sched_unit *unit = v->sched_unit;
    struct xenio_vcpu *xv = xenio_vcpu(v);
    spinlock_t *lock = unit_schedule_lock_irq(unit);
    cpumask_t *cpus = &this_cpu(hint_scratch);
    bool move;

    xenio_preferred_cpus(v, cpus);
    move = vcpu_runnable(v) && cpu != v->processor &&
           cpumask_test_cpu(cpu, cpus);
    if ( move )
    {
        TRACE_TIME(TRC_XENIO_PUSH, v->domain->domain_id, v->vcpu_id,
                   v->processor, cpu);
        unit->xenio_hint = cpumask_of(cpu);
        xv->pushed = true;
        if ( xenio_cpu_llc(cpu) != xenio_cpu_llc(v->processor) )
            xv->stay_until = NOW() + STAY;
        xv->away = xv->home != XENIO_NO_LLC &&
                   !cpumask_test_cpu(cpu, &xv->home_cpus);
    }

    unlock_and_move(unit, lock, move);

    return move;
}

/*
 * Put a sleeping vCPU on a CPU, so that its next wake-up starts there. That is
 * a push, so the scheduler is as free afterwards as before. Inside the gate.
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
        xv->pushed = true;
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

/* A push ends when the unit has arrived. */
void xenio_unit_moved(struct sched_unit *unit)
{
    struct xenio_vcpu *xv = xenio_vcpu(unit->vcpu_list);
    bool at_home = xv->home != XENIO_NO_LLC && !xv->away;

    if ( xv->pushed )
    {
        xv->pushed = false;
        unit->xenio_hint = at_home ? &xv->home_cpus : NULL;
    }
}

/*
 * Credit2 weighs a runqueue by its runnable units. Units that share a home
 * queue for each other, so their LLC looks full even while it has time to
 * spare. The balancer would at once take back a unit that was pushed there to
 * use that time, and must leave it for a while.
 */
bool xenio_unit_stays(const struct sched_unit *unit)
{
    return xenio_confining && NOW() < xenio_vcpu(unit->vcpu_list)->stay_until;
}

/* Have the scheduler place a vCPU as if it had no home. Inside the gate. */
void xenio_let_out(struct vcpu *v)
{
    struct sched_unit *unit = v->sched_unit;
    struct xenio_vcpu *xv = xenio_vcpu(v);
    spinlock_t *lock = unit_schedule_lock_irq(unit);
    bool move = unit->xenio_hint == &xv->home_cpus && vcpu_runnable(v);

    if ( move )
    {
        unit->xenio_hint = NULL;
        xv->away = true;
    }

    unlock_and_move(unit, lock, move);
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
