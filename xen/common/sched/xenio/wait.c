/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The bound on queueing.
 *
 * While any vCPU has a home, every vCPU that queues is watched. Once it has
 * queued for cosched-wait-us, and as often again after that, an idle CPU is
 * looked for. If there is one, the vCPU gets to run: it or a vCPU in its way
 * goes there. vCPUs that share a home take turns instead. The policy has found
 * that they fit, and would otherwise see them bounce between LLCs.
 *
 * A vCPU with no home also leaves for an idle CPU if it keeps losing its own for
 * shorter spells, as it does when I/O vCPUs have moved in beside it.
 *
 * The timer is lazy. It is set when a vCPU starts to queue and never stopped,
 * so a vCPU that wakes often sets it once per cosched-wait-us.
 */

#include <xen/softirq.h>

#include "xenio.h"

/* A turn may go to another vCPU in the queue. After this many, spill. */
#define MAX_TURNS       3

bool __read_mostly xenio_confining;

/* A mask for each LLC, so that a context switch writes nothing shared. */
static struct {
    cpumask_t cpus;
} __cacheline_aligned busy[XENIO_MAX_LLCS];

/*
 * For use inside the gate, which no CPU enters twice. `idle` and `near` are
 * relieve()'s, and `cpus` is for any one function that it calls.
 */
struct scratch {
    cpumask_t idle, near, cpus;
};
static DEFINE_PER_CPU(struct scratch, wait_scratch);

static s_time_t bound(void)
{
    return MICROSECS(ACCESS_ONCE(xenio_params.wait_us));
}

static void watch(struct vcpu *v, s_time_t deadline)
{
    struct xenio_vcpu *xv = xenio_vcpu(v);

    xv->watched = true;
    xv->preempted = false;
    xv->queued = v->runstate.time[RUNSTATE_runnable];
    if ( system_state == SYS_STATE_active )
        migrate_timer(&xv->wait_timer, v->processor);
    set_timer(&xv->wait_timer, deadline);
}

void xenio_runstate_change(struct vcpu *v, int new_state, s_time_t now)
{
    struct xenio_vcpu *xv;

    if ( is_idle_vcpu(v) )
    {
        cpumask_t *cpus = &busy[xenio_cpu_llc(v->vcpu_id)].cpus;

        if ( new_state == RUNSTATE_running )
            cpumask_clear_cpu(v->vcpu_id, cpus);
        else
            cpumask_set_cpu(v->vcpu_id, cpus);

        return;
    }

    xv = xenio_vcpu(v);
    if ( new_state == RUNSTATE_running )
        xenio_map_runs(xv);
    else if ( v->runstate.state == RUNSTATE_running )
    {
        xenio_map_stops(xv);
        if ( IS_ENABLED(CONFIG_SCHED_CREDIT) && unlikely(xv->gave_turn) )
        {
            xv->gave_turn = false;
            csched_end_yield(v->sched_unit);
        }
    }

    if ( v->runstate.state == RUNSTATE_blocked )
        ACCESS_ONCE(xv->ran_before_waking) = v->runstate.time[RUNSTATE_running];
    else if ( unlikely(v->runstate.state == RUNSTATE_offline) )
        xenio_leaves_offline(v, new_state, now);

    if ( new_state != RUNSTATE_runnable || !xenio_confining )
        return;

    xv->turns = 0;
    if ( !xv->watched )
        watch(v, max(now, (s_time_t)v->runstate.state_entry_time) + bound());
    if ( v->runstate.state == RUNSTATE_running )
        xv->preempted = true;
}

bool xenio_has_idle_cpu(unsigned int llc, const cpumask_t *cpus)
{
    return !cpumask_subset(cpus, &busy[llc].cpus);
}

/* The best of some idle CPUs: one whose whole core is idle, if there is one. */
static unsigned int best_of(const cpumask_t *cpus, const cpumask_t *idle,
                            unsigned int from)
{
    unsigned int first = cpumask_cycle(from, cpus), cpu = first;

    if ( first >= nr_cpu_ids || sched_smt_power_savings )
        return first;

    do {
        if ( cpumask_subset(per_cpu(cpu_sibling_mask, cpu), idle) )
            return cpu;
        cpu = cpumask_cycle(cpu, cpus);
    } while ( cpu != first );

    return first;
}

/* Send a vCPU to an idle CPU: in the LLC where it belongs, or anywhere. */
static bool send_to_idle(struct vcpu *v, const cpumask_t *idle, bool anywhere)
{
    unsigned int llc = ACCESS_ONCE(xenio_vcpu(v)->home);
    unsigned int cpu, from = ACCESS_ONCE(v->processor);
    cpumask_t *cpus = &this_cpu(wait_scratch).cpus;

    if ( !xenio_enabled(v->domain, XENIO_cosched) )
        return false;

    xenio_preferred_cpus(v, cpus);
    cpumask_and(cpus, cpus, idle);
    if ( !anywhere )
        cpumask_and(cpus, cpus,
                    xenio_llc_cpus(llc != XENIO_NO_LLC ? llc
                                                       : xenio_cpu_llc(from)));

    cpu = best_of(cpus, idle, from);

    return cpu < nr_cpu_ids && xenio_push(v, cpu);
}

/* Free one of these CPUs, by sending away a vCPU that has a home or has none. */
static bool make_room(const cpumask_t *cpus, const cpumask_t *idle, bool homed)
{
    unsigned int cpu;

    for_each_cpu ( cpu, cpus )
    {
        const struct sched_unit *unit = ACCESS_ONCE(get_sched_res(cpu)->curr);

        if ( !is_idle_unit(unit) && !!unit->xenio_hint == homed &&
             send_to_idle(unit->vcpu_list, idle, true) )
            return true;
    }

    return false;
}

static bool could_spill(const struct vcpu *v, const cpumask_t *idle)
{
    cpumask_t *cpus = &this_cpu(wait_scratch).cpus;

    xenio_preferred_cpus(v, cpus);

    return cpumask_intersects(cpus, idle);
}

/*
 * Have whoever runs on a CPU yield it to v, if that one is at home too. Returns
 * whether the CPU is about to be free, for that reason or another.
 *
 * A turn overrides weights, so it only ever stands in for a spill of one of the
 * two. That also lets each take a turn from the other.
 */
static bool take_turn(const struct vcpu *v, unsigned int cpu,
                      const cpumask_t *idle)
{
    spinlock_t *lock = pcpu_schedule_lock_irq(cpu);
    struct sched_unit *unit = curr_on_cpu(cpu);
    bool leaving = is_idle_unit(unit) || !unit_runnable(unit);
    bool yield = !leaving && unit->xenio_hint &&
                 (could_spill(v, idle) || could_spill(unit->vcpu_list, idle));

    if ( yield )
    {
        const struct scheduler *ops = get_sched_res(cpu)->scheduler;

        xenio_count(XENIO_COUNT_turns, 1);
        TRACE_TIME(TRC_XENIO_TURN, unit->domain->domain_id, unit->unit_id, cpu,
                   0);
        xenio_vcpu(unit->vcpu_list)->gave_turn =
            ops->sched_id == XEN_SCHEDULER_CREDIT;
        sched_yield(ops, unit);
        cpu_raise_softirq(cpu, SCHEDULE_SOFTIRQ);
    }

    pcpu_schedule_unlock_irq(lock, cpu);

    return leaving || yield;
}

/* The policy's word that a group fits is for a whole LLC, not a part of it. */
static bool may_use_whole_llc(const struct vcpu *v)
{
    const cpumask_t *llc = xenio_llc_cpus(xenio_cpu_llc(v->processor));
    cpumask_t *barred = &this_cpu(wait_scratch).cpus;

    xenio_preferred_cpus(v, barred);
    cpumask_andnot(barred, llc, barred);

    return !cpumask_intersects(barred, &cpu_online_map);
}

enum plight {
    FINE,
    DISPLACED,                  /* it has no home, and keeps being preempted */
    OVERDUE,                    /* it has queued for too long ... */
    PASSED_OVER,                /* ... and turns have not helped */
};

/* Returns whether v was left queueing for a CPU that is being freed. */
static bool relieve(struct vcpu *v, enum plight plight)
{
    const cpumask_t *pool = cpupool_domain_master_cpumask(v->domain);
    unsigned int llc, cpu = ACCESS_ONCE(v->processor);
    bool homed = ACCESS_ONCE(v->sched_unit->xenio_hint);
    cpumask_t *idle = &this_cpu(wait_scratch).idle;
    cpumask_t *near = &this_cpu(wait_scratch).near;

    /* Credit2 parks a capped vCPU without changing its runstate. */
    if ( plight == FINE || !vcpu_runnable(v) )
        return false;

    cpumask_copy(idle, pool);
    for ( llc = 0; llc < xenio_nr_llcs(); llc++ )
        cpumask_andnot(idle, idle, &busy[llc].cpus);

    /* If its own CPU is idle, that CPU is on its way to run it. */
    if ( cpumask_empty(idle) || cpumask_test_cpu(cpu, idle) ||
         !cpumask_test_cpu(cpu, pool) )
        return false;

    if ( send_to_idle(v, idle, false) )
    {
        xenio_count(XENIO_COUNT_pushes, 1);
        return false;
    }

    if ( plight == DISPLACED )
    {
        if ( send_to_idle(v, idle, true) )
            xenio_count(XENIO_COUNT_trades, 1);
        return false;
    }

    xenio_preferred_cpus(v, near);
    cpumask_and(near, near, xenio_llc_cpus(xenio_cpu_llc(cpu)));

    if ( homed && make_room(near, idle, false) )
    {
        xenio_count(XENIO_COUNT_trades, 1);
        return true;
    }

    if ( homed && plight == OVERDUE && may_use_whole_llc(v) &&
         take_turn(v, cpu, idle) )
        return true;

    if ( send_to_idle(v, idle, true) )
    {
        xenio_count(homed ? XENIO_COUNT_spills : XENIO_COUNT_pushes, 1);
        return false;
    }

    if ( make_room(near, idle, true) )
    {
        xenio_count(XENIO_COUNT_spills, 1);
        return true;
    }

    /* Whether to leave its soft affinity is for the scheduler to say. */
    if ( homed && cpumask_intersects(v->sched_unit->cpu_hard_affinity, idle) )
    {
        xenio_count(XENIO_COUNT_spills, 1);
        xenio_let_out(v);
    }

    return false;
}

static enum plight keep_watching(struct vcpu *v, s_time_t now)
{
    struct xenio_vcpu *xv = xenio_vcpu(v);
    spinlock_t *lock = unit_schedule_lock_irq(v->sched_unit);
    s_time_t deadline = v->runstate.state_entry_time + bound();
    bool queueing = xenio_confining && v->runstate.state == RUNSTATE_runnable;
    s_time_t queued = xenio_runstate_time(v, RUNSTATE_runnable, now);
    enum plight plight = FINE;

    if ( queueing && deadline <= now )
        plight = xv->turns++ < MAX_TURNS ? OVERDUE : PASSED_OVER;
    else if ( xv->home == XENIO_NO_LLC && xv->preempted &&
              queued - xv->queued >= bound() / 10 )
        plight = DISPLACED;

    if ( queueing )
    {
        watch(v, deadline > now ? deadline : now + bound());
        xv->queued = queued;
    }
    else
        xv->watched = false;

    unit_schedule_unlock_irq(lock, v->sched_unit);

    return plight;
}

void cf_check xenio_wait_timer_fn(void *data)
{
    struct xenio_vcpu *xv = data;
    const struct domain *d = xv->domain;
    s_time_t now = NOW();
    struct vcpu *v;

    if ( d->is_dying )
        return;

    if ( !xenio_enter_from_timer() )
    {
        set_timer(&xv->wait_timer, now + bound());
        return;
    }

    v = d->vcpu[xv - d->xenio->vcpu];
    if ( xenio_pool_obstacle(d->cpupool) )
        xv->watched = false;
    else if ( relieve(v, keep_watching(v, now)) )
        set_timer(&xv->wait_timer, now + bound() / 4);

    xenio_leave();
}
