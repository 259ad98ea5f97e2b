/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The bound on queueing: a vCPU that has queued in its home for cosched-wait-us
 * is let out, and is then scheduled as on stock Xen.
 *
 * Each LLC that is a home has one timer, which looks over its residents. So the
 * interrupts number at most two for each LLC in cosched-wait-us, however many
 * vCPUs there are, and a wake-up sets no timer.
 *
 * Locking: a watch's lock guards its list and `armed`. It nests inside the gate
 * and the planner's lock, and outside the schedulers' locks.
 */

#include <xen/init.h>

#include "xenio.h"

static struct watch {
    spinlock_t lock;
    struct list_head residents;
    bool armed;
    struct timer timer;
} __cacheline_aligned watches[XENIO_MAX_LLCS];

static s_time_t bound(void)
{
    return MICROSECS(ACCESS_ONCE(xenio_params.wait_us));
}

/* Returns when the next of those that still queue will be overdue. */
static s_time_t let_out_overdue(const struct watch *watch, s_time_t now)
{
    s_time_t limit = bound(), next = now + limit;
    const struct xenio_vcpu *xv;
    unsigned int tries = 0;

    ASSERT(xenio_in_gate() && spin_is_locked(&watch->lock));

    list_for_each_entry ( xv, &watch->residents, watch_elem )
    {
        s_time_t since = ACCESS_ONCE(xv->queued_since);

        if ( !since || ACCESS_ONCE(xv->away) )
            continue;

        if ( since + limit > now || tries == XENIO_STEP_VISITS )
            next = min(next, since + limit);
        else if ( !xv->domain->is_dying )
            tries += xenio_let_out(
                xv->domain->vcpu[XENIO_KEY_VCPU(xv->node.key)],
                xenio_spare_cpus());
    }

    return next;
}

/*
 * Keep the timer on a CPU of its first resident's home. The residents' state is
 * in that cache, and the CPU that it was on may have gone to another cpupool.
 */
static void set_watch(struct watch *watch, s_time_t expires)
{
    const struct xenio_vcpu *xv =
        list_first_entry(&watch->residents, struct xenio_vcpu, watch_elem);
    unsigned int cpu = cpumask_last(&xv->home_cpus);

    ASSERT(xenio_in_gate() && spin_is_locked(&watch->lock));

    /* The mask may be stale. No CPU goes offline while this is in a softirq. */
    if ( cpu < nr_cpu_ids && cpu_online(cpu) )
        migrate_timer(&watch->timer, cpu);

    set_timer(&watch->timer, expires);
}

static void cf_check watch_timer_fn(void *data)
{
    struct watch *watch = data;
    s_time_t now = NOW(), soonest = now + bound() / 2;

    if ( !xenio_enter_from_timer() )
    {
        set_timer(&watch->timer, soonest);
        return;
    }

    spin_lock(&watch->lock);
    watch->armed = !list_empty(&watch->residents);
    if ( watch->armed )
        set_watch(watch, max(let_out_overdue(watch, now), soonest));
    spin_unlock(&watch->lock);

    xenio_leave();
}

/* Under the planner's lock, which guards `watched_in`. */
void xenio_unwatch(struct xenio_vcpu *xv)
{
    struct watch *watch;

    if ( xv->watched_in == XENIO_NO_LLC )
        return;

    watch = &watches[xv->watched_in];
    spin_lock(&watch->lock);
    list_del(&xv->watch_elem);
    spin_unlock(&watch->lock);

    xv->watched_in = XENIO_NO_LLC;
}

/* Watch it in the home that it has just been confined to, if any. Likewise. */
void xenio_watch(struct xenio_vcpu *xv)
{
    unsigned int llc = ACCESS_ONCE(xv->home);
    struct watch *watch;

    ASSERT(xenio_in_gate());

    if ( llc == xv->watched_in )
        return;

    xenio_unwatch(xv);
    if ( llc == XENIO_NO_LLC )
        return;

    xv->watched_in = llc;
    watch = &watches[llc];

    spin_lock(&watch->lock);
    list_add_tail(&xv->watch_elem, &watch->residents);
    if ( !watch->armed )
    {
        watch->armed = true;
        set_watch(watch, NOW() + bound());
    }
    spin_unlock(&watch->lock);
}

static int __init cf_check wait_init(void)
{
    struct watch *watch;

    for ( watch = watches; watch < watches + ARRAY_SIZE(watches); watch++ )
    {
        spin_lock_init(&watch->lock);
        INIT_LIST_HEAD(&watch->residents);
        init_timer(&watch->timer, watch_timer_fn, watch, 0);
    }

    return 0;
}
__initcall(wait_init);
