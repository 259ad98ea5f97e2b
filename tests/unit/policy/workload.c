/* SPDX-License-Identifier: GPL-2.0-only */
/* What the vCPUs do between two runs of the planner: signal, run and drift. */

#include "host.h"

static unsigned int below(unsigned int limit)
{
    host.seed = host.seed * 6364136223846793005ULL + 1442695040888963407ULL;

    return (host.seed >> 32) * limit >> 32;
}

static double noise(void)
{
    return (100 - host.noise + below(2 * host.noise + 1)) / 100.0;
}

/* For how long a flow has been on by a given time. */
static uint64_t time_on(const struct flow *flow, uint64_t now)
{
    uint64_t cycle = flow->on_us + flow->off_us;
    uint64_t age = now - min(now, flow->start_us);

    return age / cycle * flow->on_us + min(age % cycle, flow->on_us);
}

static struct slot *find_slot(struct vcpu *target, uint32_t sender)
{
    struct slot *spare = NULL;

    for ( struct slot *slot = target->slots; slot < target->slots + XENIO_LINKS; slot++ )
    {
        if ( slot->sender == sender )
            return slot;
        if ( !slot->sender && !spare )
            spare = slot;
    }

    if ( spare )
        *spare = (struct slot){ .sender = sender };

    return spare;
}

static void run_flow(struct flow *flow, unsigned int elapsed_us)
{
    struct vcpu *sender = find_vcpu(flow->sender), *target = find_vcpu(flow->target);
    struct domain *from = host.domains[KEY_DOMID(flow->sender)];
    struct domain *to = host.domains[KEY_DOMID(flow->target)];
    double on_us = noise() * (time_on(flow, host.now_us) -
                              time_on(flow, host.now_us - elapsed_us));
    double effort = on_us / elapsed_us * (sender->llc == target->llc ? 100 : 100 + host.apart);
    struct slot *slot;
    uint64_t signals;

    sender->demand += flow->sender_load * effort / 100;
    target->demand += flow->target_load * effort / 100;

    flow->owed += flow->rate * on_us / 1e6;
    signals = flow->owed;
    flow->owed -= signals;

    /* IPIs count only in a domain that the planner follows. */
    if ( !signals || (from == to && !from->tracked) )
        return;
    if ( from != to )
        from->heard = to->heard = true;

    sender->sent += signals;
    if ( (slot = find_slot(target, flow->sender)) )
    {
        slot->signals += signals;
        slot->last_us = host.now_us;
    }
}

static void drift(struct vcpu *v)
{
    if ( !v->allowed || ((v->allowed & xenio_llc_bit(v->llc)) &&
                         (v->home != XENIO_NO_LLC || below(100) >= host.drift)) )
        return;

    do
        v->llc = below(host.plan.nr_llcs);
    while ( !(v->allowed & xenio_llc_bit(v->llc)) );
}

unsigned int run_workload(void)
{
    unsigned int elapsed_us = host.period_us + below(host.jitter_us + 1);
    double demand = 1, granted;

    host.now_us += elapsed_us;

    for_each_domain ( d, id )
        for_each_vcpu ( v, d )
        {
            drift(v);
            v->demand = v->own_load * noise();
        }

    for ( unsigned int i = 0; i < host.nr_flows; i++ )
        if ( host.flows[i].sender )
            run_flow(&host.flows[i], elapsed_us);

    for_each_domain ( d, id )
        for_each_vcpu ( v, d )
            demand += v->demand = min_t(double, v->demand, XENIO_ONE_CPU);

    /* No CPU idles while a vCPU waits, so only the host as a whole runs short. */
    granted = min(1.0, (double)host.cpus * XENIO_ONE_CPU / demand);
    host.plan.idle = max(0.0, (double)host.cpus * XENIO_ONE_CPU - demand);
    for_each_domain ( d, id )
        for_each_vcpu ( v, d )
            v->node.ran = v->demand * granted;

    return elapsed_us;
}
