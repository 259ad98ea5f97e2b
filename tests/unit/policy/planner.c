/* SPDX-License-Identifier: GPL-2.0-only */
/* Feeds the policy and obeys it, a step at a time, as the hypervisor's planner.c does. */

#include <time.h>

#include "host.h"

static unsigned int visits;     /* in this step */
static double *times, began;

bool hears(struct domain *d)
{
    if ( d->tracked || ++d->clump <= XENIO_CLUMP )
        return d->tracked;

    d->tracked = host.now_us - d->clump_us < XENIO_BRIEF_MS * 1000;
    d->clump = 0;
    d->clump_us = host.now_us;

    return d->tracked;
}

static struct domain *visited;

struct xenio_node *find_node(uint32_t key)
{
    struct vcpu *v = find_vcpu(key);

    if ( v && domain_of(key) != visited )
        domain_of(key)->tracked = domain_of(key)->needed = true;

    return v ? &v->node : NULL;
}

static double cpu_time_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);

    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

static void end_step(void)
{
    if ( times )
    {
        times[host.steps] = cpu_time_us() - began;
        began += times[host.steps];
    }

    host.steps++;
    visits = 0;
}

/* Returns whether that moved it. */
static bool obey(struct vcpu *v)
{
    const struct xenio_node *node = &v->node;
    bool moves = node->home != XENIO_NO_LLC && node->home != v->llc;

    v->count.io += node->io.on;
    v->count.changes += node->home != v->home;
    host.count.refusals[node->refusal] += node->refusal != v->refusal;
    v->refusal = node->refusal;
    v->home = node->home;

    if ( node->home != XENIO_NO_LLC )
    {
        v->count.switches += v->last_home != XENIO_NO_LLC && v->last_home != node->home;
        v->llc = v->last_home = node->home;
    }

    return moves;
}

static bool visit(struct domain *d, struct vcpu *v, unsigned int elapsed_us)
{
    struct xenio_node *node = &v->node;
    bool wanted;

    node->elapsed_us = elapsed_us;
    node->ran = v->ran;
    node->sent_bytes = v->sent_bytes;
    wanted = xenio_recognise(&host.plan, node, &d->inboxes[v - d->vcpu]);

    node->allowed = v->allowed;
    node->near_device = v->near_device;
    node->llc = v->llc;
    xenio_place(&host.plan, node);

    if ( obey(v) || ++visits == XENIO_STEP_VISITS )
        end_step();

    return wanted;
}

/* If asked, it gives the thread's CPU time for each step. */
void plan_round(unsigned int elapsed_us, double *step_us)
{
    unsigned int cpus = 0;

    /* The steps that survey the CPUs run none of the policy. */
    for ( unsigned int llc = 0; llc < host.plan.nr_llcs; llc++ )
        cpus += host.plan.llcs[llc].cpus;
    host.steps = cpus / XENIO_STEP_VISITS;
    visits = cpus % XENIO_STEP_VISITS;

    if ( (times = step_us) )
        began = cpu_time_us();

    xenio_survey(&host.plan, elapsed_us);

    for_each_domain ( d )
    {
        bool wanted = d->needed;

        if ( !d->tracked )
            continue;

        visited = d;
        for_each_vcpu ( v, d )
            wanted |= visit(d, v, elapsed_us);

        d->tracked = wanted;
        d->needed = false;
    }

    end_step();
}
