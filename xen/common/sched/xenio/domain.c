/* SPDX-License-Identifier: GPL-2.0-only */
/* What a domain's settings and cpupool allow it, and its vCPUs' times. */

#include "xenio.h"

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

bool xenio_enabled(const struct domain *d, enum xenio_feature feature)
{
    enum xenio_choice choice = ACCESS_ONCE(d->xenio->choice[feature]);

    ASSERT(xenio_in_gate());

    if ( !ACCESS_ONCE(xenio_params.enabled[feature]) || d->is_dying ||
         xenio_pool_obstacle(d->cpupool) )
        return false;

    if ( choice == XENIO_CHOICE_default )
        return feature != XENIO_steal || is_hardware_domain(d);

    return choice == XENIO_CHOICE_on;
}

bool xenio_leaves_alone(const struct domain *d)
{
    return ACCESS_ONCE(d->xenio->choice[XENIO_cosched]) == XENIO_CHOICE_off;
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
 * The CPUs that xenio may put a vCPU on. The result is exact under the unit's
 * scheduler lock. It is empty while the last CPU of the hard affinity is
 * leaving the cpupool.
 */
void xenio_preferred_cpus(const struct vcpu *v, cpumask_t *cpus)
{
    const struct domain *d = v->domain;
    const struct xenio_domain *xd = d->xenio;
    const nodemask_t *nodes = xd->nodes_saved && d->auto_node_affinity
                              ? &xd->memory_nodes : &d->node_affinity;
    const cpumask_t *soft = v->sched_unit->cpu_soft_affinity;
    unsigned int node;

    ASSERT(xenio_in_gate());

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

/* Time that was spent in an interval, as a load. */
unsigned int xenio_load(s_time_t spent, s_time_t elapsed)
{
    if ( spent <= 0 || elapsed <= 0 )
        return 0;

    /* The interval may be years long. */
    spent = min(spent, elapsed);
    while ( elapsed > SECONDS(1) )
    {
        spent >>= 1;
        elapsed >>= 1;
    }

    return spent * XENIO_ONE_CPU / elapsed;
}

/* An interval, for the policy, to which all that outlast its memory are one. */
unsigned int xenio_elapsed_us(s_time_t elapsed)
{
    return min(max(elapsed, MICROSECS(1)), MILLISECS(XENIO_WINDOW_MS)) /
           MICROSECS(1);
}
