/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Halting in place.
 *
 * A vCPU that blocks with nothing else to run goes through the scheduler twice,
 * to the idle vCPU and back. One that is likely to wake soon stays current
 * instead, and its CPU sleeps as it would in the idle loop. The vCPU's runstate
 * is blocked, the idle vCPU's is running, and the scheduler counts the CPU as
 * idle. It is not polling: nothing spins.
 *
 * A halt ends in one of two ways. If the vCPU wakes and nothing else has a claim
 * on the CPU, it resumes. Any call of schedule() instead takes it off the CPU,
 * as if it had left when it blocked. That covers other vCPUs, tasklets, pausing
 * and migration, which all raise that softirq. It also covers a long sleep,
 * since the slice's timer is left running.
 *
 * Only credit2 has an adapter, which is halt-credit2.h.
 *
 * Locking: the unit's scheduler lock guards v->xenio_halted, which only its own
 * CPU writes.
 */

#include <xen/domain.h>
#include <xen/param.h>
#include <xen/softirq.h>
#include <xen/tasklet.h>
#include <xen/xenio/prof.h>
#include <xen/xenio/shortcuts.h>
#include <xen/xenio/verdict.h>

#include <asm/hvm/nestedhvm.h>
#include <asm/vpmu.h>

#include "xenio.h"

/*
 * A sleep that outlasts the slice, of up to 10 ms, costs its CPU an interrupt.
 * So a vCPU halts in place only after some in a row were well short of that.
 */
#define SHORT_SLEEP     MILLISECS(2)
#define SHORT_SLEEPS    3

static bool __read_mostly opt_halt_in_place = XENIO_BUILT_HALT_IN_PLACE;
#if XENIO_BUILT_HALT_IN_PLACE /* Otherwise params.c answers to the name. */
boolean_runtime_param("halt-in-place", opt_halt_in_place);
#endif

/* Call once for each time that it blocks. */
static bool wakes_soon(const struct vcpu *v)
{
    struct xenio_vcpu *xv = xenio_vcpu(v);
    s_time_t slept = v->runstate.time[RUNSTATE_blocked];

    if ( slept - xv->slept >= SHORT_SLEEP )
        xv->short_sleeps = 0;
    else if ( xv->short_sleeps < SHORT_SLEEPS )
        xv->short_sleeps++;
    xv->slept = slept;

    return xv->short_sleeps == SHORT_SLEEPS;
}

/* Whether leaving the CPU would do something more for this vCPU. */
static bool must_leave(const struct vcpu *v)
{
    const struct domain *d = v->domain;

    if ( atomic_read(&v->pause_count) || atomic_read(&d->pause_count) ||
         v->periodic_period || xenio_vcpu(v)->away ||
         vpmu_mode != XENPMU_MODE_OFF )
        return true;

    return is_hvm_domain(d) &&
           (nestedhvm_enabled(d) || d->arch.hvm.pi_ops.vcpu_block);
}

bool xenio_halt(struct vcpu *v)
{
    unsigned int cpu = v->processor;
    const struct sched_resource *sr = get_sched_res(cpu);
    s_time_t now;

    ASSERT(v == current && spin_is_locked(sr->schedule_lock));

    if ( !IS_ENABLED(CONFIG_SCHED_CREDIT2) || v->pause_flags != VPF_blocked ||
         v->xenio_halted || !ACCESS_ONCE(opt_halt_in_place) ||
         sr->scheduler->sched_id != XEN_SCHEDULER_CREDIT2 ||
         sr->granularity != 1 || !wakes_soon(v) || must_leave(v) )
        return false;

    /* Without its timer, the vCPU would resume for an endless slice. */
    if ( !timer_is_active(&sr->s_timer) || per_cpu(tasklet_work_to_do, cpu) ||
         xenio_scrub_due() )
        return false;

    now = NOW();
    if ( !csched2_halt(sr->scheduler, v->sched_unit, now) )
        return false;

    ACCESS_ONCE(v->xenio_halted) = true;
    xenio_set_runstate(v, RUNSTATE_blocked, now);
    xenio_set_runstate(idle_vcpu[cpu], RUNSTATE_running, now);
    xenio_count_shortcut(halts);

    return true;
}

void xenio_halt_ends(struct vcpu *v, s_time_t now)
{
    ASSERT(v == current && v->xenio_halted);

    ACCESS_ONCE(v->xenio_halted) = false;
    xenio_set_runstate(idle_vcpu[v->processor], RUNSTATE_runnable, now);
}

static bool resume(struct vcpu *v)
{
    struct sched_unit *unit = v->sched_unit;
    spinlock_t *lock;
    s_time_t now;
    bool resumed;

    rcu_read_lock(&sched_res_rculock);
    lock = unit_schedule_lock_irq(unit);

    now = NOW();
    resumed = vcpu_runnable(v) &&
              csched2_resume(unit->res->scheduler, unit, now);
    if ( resumed )
    {
        xenio_halt_ends(v, now);
        xenio_set_runstate(v, RUNSTATE_running, now);
        unit->state_entry_time = now;
        xenio_count_shortcut(halts_resumed);
    }
    else
        raise_softirq(SCHEDULE_SOFTIRQ);

    unit_schedule_unlock_irq(lock, unit);
    rcu_read_unlock(&sched_res_rculock);

    return resumed;
}

/*
 * An idle driver runs softirqs just before it sleeps, which uses up the waker's
 * kick. It then asks this, with interrupts off.
 */
bool xenio_halt_is_over(void)
{
    const struct vcpu *curr = current;

    return xenio_halted(curr) &&
           ACCESS_ONCE(curr->runstate.state) != RUNSTATE_blocked;
}

/* Whoever wakes the vCPU changes its runstate, and then raises a softirq. */
void xenio_wait_in_place(struct vcpu *v)
{
    unsigned int cpu = v->processor;

    update_runstate_area(v);

    while ( ACCESS_ONCE(v->runstate.state) == RUNSTATE_blocked || !resume(v) )
    {
        if ( !softirq_pending(cpu) )
        {
            xenio_prof_idling(cpu, true);
            pm_idle();
            xenio_prof_idling(cpu, false);
        }
        do_softirq();
    }

    update_runstate_area(v);

    /* A deep sleep stops such a TSC, and waking gives the CPU a new stamp. */
    if ( !boot_cpu_has(X86_FEATURE_NONSTOP_TSC) )
        update_vcpu_system_time(v);

    continue_running(v);
    BUG();
}
