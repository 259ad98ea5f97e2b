/* SPDX-License-Identifier: GPL-2.0-only */
/* The scheduler's events that concern more than one of our files. */

#include <xen/errno.h>
#include <xen/xvmalloc.h>

#include "xenio.h"

int xenio_init_domain(struct domain *d)
{
    struct xenio_domain *xd;
    unsigned int i;

    BUILD_BUG_ON(XENIO_MAX_LLCS > XENIO_PLAN_LLCS);
    BUILD_BUG_ON(MAX_VIRT_CPUS > 0x10000);

    xd = xvzalloc_flex_struct(struct xenio_domain, vcpu, d->max_vcpus);
    if ( !xd )
        return -ENOMEM;

    xd->inboxes = xvzalloc_array(struct xenio_inbox, d->max_vcpus);
    if ( !xd->inboxes )
    {
        xvfree(xd);
        return -ENOMEM;
    }

    xd->backend = is_hardware_domain(d);
    xd->nr_vcpus = d->max_vcpus;
    for ( i = 0; i < xd->nr_vcpus; i++ )
    {
        struct xenio_vcpu *xv = &xd->vcpu[i];

        xv->domain = d;
        xv->home = xv->watched_in = XENIO_NO_LLC;
        xv->irq_cpu = NR_CPUS;
        xv->device_node = NUMA_NO_NODE;
        xv->visited = NOW();
        spin_lock_init(&xv->cap.lock);
        xenio_node_init(&xv->node, XENIO_KEY(d->domain_id, i),
                        is_hardware_domain(d) && is_pv_domain(d));
    }

    if ( is_hardware_domain(d) && !is_pv_domain(d) )
        printk("xenio: %pd is not PV, so skip-flush, steering and xenoprof are "
               "off\n", d);

    d->xenio = xd;
    xenio_apply_boot_choices(d);
    xenio_map_add(d);

    return 0;
}

void xenio_destroy_domain(struct domain *d)
{
    if ( !d->xenio )
        return;

    xenio_forget(d);
    xenio_map_remove(d);
    xvfree(d->xenio->inboxes);
    XVFREE(d->xenio);
}

void xenio_hold(void)
{
    struct domain *d;
    struct vcpu *v;

    xenio_shut_gate();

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

/* Every vCPU pays for this, so it only stores to lines that are the vCPU's. */
void xenio_runstate_change(struct vcpu *v, int new_state, s_time_t now)
{
    struct xenio_vcpu *xv;

    if ( is_idle_vcpu(v) )
        return;

    xv = xenio_vcpu(v);
    ACCESS_ONCE(xv->queued_since) = new_state == RUNSTATE_runnable ? now : 0;

    if ( new_state == RUNSTATE_running )
        xenio_map_runs(xv);
    else if ( v->runstate.state == RUNSTATE_running )
        xenio_map_stops(xv);

    if ( v->runstate.state == RUNSTATE_blocked )
        ACCESS_ONCE(xv->ran_before_waking) = v->runstate.time[RUNSTATE_running];
    else if ( unlikely(v->runstate.state == RUNSTATE_offline) )
        xenio_leaves_offline(v, new_state, now);
}
