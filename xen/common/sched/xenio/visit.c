/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A visit to one vCPU: telling the policy what it needs to know of it, and
 * carrying out what the policy decides.
 *
 * Locking: all is the planner's, inside the gate.
 */

#include "xenio.h"

static cpumask_t scratch;

static void sample(const struct vcpu *v, s_time_t now)
{
    struct xenio_vcpu *xv = xenio_vcpu(v);
    struct xenio_node *node = &xv->node;
    s_time_t counted_since = ACCESS_ONCE(v->domain->xenio->tracked_since);
    /* Queueing counts, or a crowded home would hide the need for more. */
    s_time_t demand = xenio_runstate_time(v, RUNSTATE_running, now) +
                      xenio_runstate_time(v, RUNSTATE_runnable, now);

    node->elapsed_us = xenio_elapsed_us(now - max(xv->visited, counted_since));
    node->ran = xenio_load(demand - xv->seen_demand, now - xv->visited);
    node->sent_bytes = ACCESS_ONCE(xv->sent_bytes) - xv->seen_sent_bytes;

    xv->seen_sent_bytes += node->sent_bytes;
    xv->seen_demand = demand;
    xv->visited = now;
}

/* Where it is, and where it may be. */
static void locate(const struct xenio_plan *plan, const struct vcpu *v)
{
    struct xenio_vcpu *xv = xenio_vcpu(v);
    struct xenio_node *node = &xv->node;
    unsigned int llc;

    node->allowed = node->near_device = 0;
    if ( !node->io.evidence_us || !xenio_enabled(v->domain, XENIO_cosched) )
        return;

    node->llc = xenio_cpu_llc(ACCESS_ONCE(v->processor));
    xenio_preferred_cpus(v, &scratch);
    xenio_survey_add(&scratch);

    for ( llc = 0; llc < plan->nr_llcs; llc++ )
        if ( cpumask_intersects(&scratch, xenio_llc_cpus(llc)) )
        {
            node->allowed |= xenio_llc_bit(llc);
            if ( plan->llcs[llc].node == xv->device_node )
                node->near_device |= xenio_llc_bit(llc);
        }
}

static void apply_boost(const struct vcpu *v)
{
    const struct domain *d = v->domain;
    struct xenio_vcpu *xv = xenio_vcpu(v);
    bool keeps = IS_ENABLED(CONFIG_SCHED_CREDIT) && xv->node.io.on &&
                 xenio_enabled(d, XENIO_boost) &&
                 d->cpupool->sched->sched_id == XEN_SCHEDULER_CREDIT;

    ACCESS_ONCE(xv->keeps_boost) = keeps;
    if ( keeps )
        csched_keep_solvent(v);
}

static void report(const struct vcpu *v, unsigned int old_home,
                   enum xenio_refusal old_refusal)
{
    static const uint8_t traced_as[XENIO_NR_REFUSALS] = {
        [XENIO_REFUSED_off] = 1,
        [XENIO_REFUSED_affinity] = 2,
        [XENIO_REFUSED_followers] = 4,
        [XENIO_REFUSED_capacity] = 5,
    };
    const struct xenio_node *node = &xenio_vcpu(v)->node;

    if ( node->home != old_home )
    {
        xenio_count(XENIO_COUNT_homes, node->home != XENIO_NO_LLC);
        TRACE_TIME(TRC_XENIO_HOME, v->domain->domain_id, v->vcpu_id, old_home,
                   node->home);
    }

    if ( node->refusal != old_refusal && node->refusal != XENIO_REFUSED_none )
    {
        xenio_count(XENIO_COUNT_refused + node->refusal - 1, 1);
        TRACE_TIME(TRC_XENIO_REFUSED, v->domain->domain_id, v->vcpu_id,
                   (XENIO_KEY_DOMID(node->server) << 16) |
                   XENIO_KEY_VCPU(node->server), traced_as[node->refusal]);
    }
}

/* Returns whether it moved the vCPU or its interrupts, which takes longer. */
bool xenio_visit(struct xenio_plan *plan, struct vcpu *v, s_time_t now)
{
    struct xenio_domain *xd = v->domain->xenio;
    struct xenio_vcpu *xv = xenio_vcpu(v);
    struct xenio_node *node = &xv->node;
    enum xenio_refusal old_refusal = node->refusal;
    unsigned int old_home = node->home;
    bool moved = false;

    ASSERT(xenio_in_gate());

    sample(v, now);
    xd->wanted |= xenio_recognise(plan, node, &xd->inboxes[v->vcpu_id]);
    locate(plan, v);
    xenio_place(plan, node);
    report(v, old_home, old_refusal);

    apply_boost(v);
    if ( node->home == XENIO_NO_LLC )
        xenio_unconfine(v);
    else
        moved = xenio_confine(v, node->home, node->served_at_home);
    xenio_watch(xv);

    return moved || xenio_check_irqs(v, node->allowed);
}
