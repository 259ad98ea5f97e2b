/* SPDX-License-Identifier: GPL-2.0-only */
/* A domain's state, and what the administrator and its cpupool allow it. */

#include <xen/errno.h>

#include "xenio.h"

int xenio_init_domain(struct domain *d)
{
    struct xenio_domain *xd;
    unsigned int i;

    BUILD_BUG_ON(XENIO_MAX_LLCS > XENIO_PLAN_LLCS);
    BUILD_BUG_ON(MAX_VIRT_CPUS > 0x10000);

    xd = xzalloc_flex_struct(struct xenio_domain, vcpu, d->max_vcpus);
    if ( !xd )
        return -ENOMEM;

    xd->backend = is_hardware_domain(d);
    xd->sampled = NOW();
    xd->nr_vcpus = d->max_vcpus;
    for ( i = 0; i < xd->nr_vcpus; i++ )
    {
        struct xenio_vcpu *xv = &xd->vcpu[i];

        xv->domain = d;
        xv->home = xv->announced = XENIO_NO_LLC;
        xv->irq_cpu = NR_CPUS;
        spin_lock_init(&xv->cap.lock);
        xenio_node_init(&xv->node);
        init_timer(&xv->wait_timer, xenio_wait_timer_fn, xv,
                   smp_processor_id());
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
    unsigned int i;

    if ( !d->xenio )
        return;

    for ( i = 0; i < d->xenio->nr_vcpus; i++ )
        kill_timer(&d->xenio->vcpu[i].wait_timer);

    xenio_map_remove(d);
    XFREE(d->xenio);
}

/* Why the policy is off in a cpupool; NULL if it is not. */
const char *xenio_pool_obstacle(const struct cpupool *c)
{
    if ( c->sched->sched_id != XEN_SCHEDULER_CREDIT &&
         c->sched->sched_id != XEN_SCHEDULER_CREDIT2 )
        return "its scheduler is neither credit nor credit2";

    if ( cpupool_get_granularity(c) != 1 )
        return "it schedules whole cores or sockets, and sched-gran must be cpu";

    return NULL;
}

/* The same for a domain's cpupool, outside the gate. */
const char *xenio_domain_obstacle(const struct domain *d)
{
    const char *obstacle = "the cpupools are being changed; try again";

    if ( xenio_enter() )
    {
        obstacle = xenio_pool_obstacle(d->cpupool);
        xenio_leave();
    }

    return obstacle;
}

/* Call inside the gate. */
bool xenio_enabled(const struct domain *d, enum xenio_feature feature)
{
    enum xenio_choice choice = ACCESS_ONCE(d->xenio->choice[feature]);

    if ( !ACCESS_ONCE(xenio_params.enabled[feature]) || d->is_dying ||
         xenio_pool_obstacle(d->cpupool) )
        return false;

    if ( choice == XENIO_CHOICE_default )
        return feature != XENIO_steal || is_hardware_domain(d);

    return choice == XENIO_CHOICE_on;
}

static bool any_on_nodes(const cpumask_t *cpus, const nodemask_t *nodes)
{
    unsigned int node;

    for_each_node_mask ( node, *nodes )
        if ( cpumask_intersects(cpus, &node_to_cpumask(node)) )
            return true;

    return false;
}

/*
 * The CPUs that xenio may put a vCPU on. Call inside the gate; the result is
 * exact under the unit's scheduler lock. It is empty while the last CPU of the
 * hard affinity is leaving the cpupool.
 */
void xenio_preferred_cpus(const struct vcpu *v, cpumask_t *cpus)
{
    const struct domain *d = v->domain;
    const struct xenio_domain *xd = d->xenio;
    const nodemask_t *nodes = xd->nodes_saved && d->auto_node_affinity
                              ? &xd->memory_nodes : &d->node_affinity;
    const cpumask_t *soft = v->sched_unit->cpu_soft_affinity;
    unsigned int node;

    cpumask_and(cpus, v->sched_unit->cpu_hard_affinity,
                cpupool_domain_master_cpumask(d));
    if ( cpumask_intersects(cpus, soft) )
        cpumask_and(cpus, cpus, soft);

    if ( num_online_nodes() > 1 && any_on_nodes(cpus, nodes) )
        for_each_online_node ( node )
            if ( !nodemask_test(node, nodes) )
                cpumask_andnot(cpus, cpus, &node_to_cpumask(node));
}

/* Without a lock, so it may be out by the vCPU's latest stint. */
s_time_t xenio_runstate_time(const struct vcpu *v, int state, s_time_t now)
{
    s_time_t total = ACCESS_ONCE(v->runstate.time[state]);

    if ( ACCESS_ONCE(v->runstate.state) == state )
    {
        s_time_t stint = now - ACCESS_ONCE(v->runstate.state_entry_time);

        total += max(stint, (s_time_t)0);
    }

    return total;
}
