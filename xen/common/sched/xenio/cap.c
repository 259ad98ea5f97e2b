/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tells the time that a vCPU waits for its cap from the time that it queues.
 *
 * Runstates cannot. Both schedulers park a unit that has reached its cap, and
 * it is then offline, as when paused. But credit2 leaves the runstate as it is
 * when it takes a unit out of a runqueue to park it, and when it puts one back.
 * So the runstate times are read at both points, and a vCPU with no cap pays
 * nothing.
 *
 * Locking: a vCPU's cap.lock guards the rest of cap. It is taken with interrupts
 * off, inside any lock of a scheduler's, and nothing is taken inside it.
 */

#include "xenio.h"

/* Its waiting since it was parked, if it is. Sleeping is not waiting. */
static struct xenio_waits parked_waits(const struct vcpu *v, s_time_t now)
{
    const struct xenio_cap *cap = &xenio_vcpu(v)->cap;
    struct xenio_waits waits = {};
    s_time_t left = max(now - cap->since, (s_time_t)0);

    ASSERT(spin_is_locked(&cap->lock));

    if ( !cap->parked )
        return waits;

    /* The runstate is read without its lock, so a stint may count twice. */
    waits.runnable = xenio_runstate_time(v, RUNSTATE_runnable, now) -
                     cap->before.runnable;
    waits.runnable = min(max(waits.runnable, (s_time_t)0), left);
    left -= waits.runnable;
    waits.offline = xenio_runstate_time(v, RUNSTATE_offline, now) -
                    cap->before.offline;
    waits.offline = min(max(waits.offline, (s_time_t)0), left);

    return waits;
}

static s_time_t requeued_wait(const struct xenio_cap *cap, s_time_t now)
{
    return cap->requeued ? max(now - cap->since, (s_time_t)0) : 0;
}

void xenio_leaves_offline(const struct vcpu *v, int new_state, s_time_t now)
{
    struct xenio_cap *cap = &xenio_vcpu(v)->cap;
    unsigned long flags;

    spin_lock_irqsave(&cap->lock, flags);

    /* Otherwise it was paused meanwhile, for nobody knows how long. */
    if ( new_state == RUNSTATE_running )
        cap->total_requeued += requeued_wait(cap, now);
    cap->requeued = false;

    spin_unlock_irqrestore(&cap->lock, flags);
}

void xenio_set_parked(const struct sched_unit *unit, bool parked)
{
    const struct vcpu *v;

    for_each_sched_unit_vcpu ( unit, v )
    {
        struct xenio_cap *cap = &xenio_vcpu(v)->cap;
        struct xenio_waits waits;
        unsigned long flags;
        s_time_t now;

        spin_lock_irqsave(&cap->lock, flags);

        now = NOW();
        waits = parked_waits(v, now);
        cap->total.runnable += waits.runnable;
        cap->total.offline += waits.offline;
        cap->total_requeued += requeued_wait(cap, now);

        cap->parked = parked;
        cap->requeued = !parked && vcpu_runnable(v) &&
                        ACCESS_ONCE(v->runstate.state) == RUNSTATE_offline;
        cap->since = now;
        cap->before.runnable = xenio_runstate_time(v, RUNSTATE_runnable, now);
        cap->before.offline = xenio_runstate_time(v, RUNSTATE_offline, now);

        spin_unlock_irqrestore(&cap->lock, flags);
    }
}

void xenio_wait_times(const struct vcpu *v, s_time_t *queued, s_time_t *capped)
{
    struct xenio_cap *cap = &xenio_vcpu(v)->cap;
    struct xenio_waits waits;
    unsigned long flags;
    s_time_t now, runnable;

    spin_lock_irqsave(&cap->lock, flags);

    now = NOW();
    runnable = xenio_runstate_time(v, RUNSTATE_runnable, now) +
               cap->total_requeued;
    if ( vcpu_runnable(v) )
        runnable += requeued_wait(cap, now);
    waits = parked_waits(v, now);
    waits.runnable += cap->total.runnable;
    waits.offline += cap->total.offline;

    spin_unlock_irqrestore(&cap->lock, flags);

    *queued = max(runnable - waits.runnable, (s_time_t)0);
    *capped = waits.runnable + waits.offline;
}
