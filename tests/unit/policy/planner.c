/* SPDX-License-Identifier: GPL-2.0-only */
/* Feeds the policy and obeys it, as the hypervisor's planner.c does. */

#include "host.h"

#define MAX_MOVES 32

static bool follow(struct domain *d)
{
    if ( d->heard )
        d->last_heard_us = host.now_us;
    else if ( !d->tracked )
        return false;

    d->heard = false;
    d->tracked = host.now_us - d->last_heard_us < XENIO_EXPIRY_MS * 1000;
    for_each_vcpu ( v, d )
        d->tracked |= v->node.io;

    return d->tracked;
}

static void sample_nodes(void)
{
    struct xenio_node **tail = &host.plan.nodes;

    for_each_domain ( d, id )
    {
        if ( !follow(d) )
            continue;

        for_each_vcpu ( v, d )
        {
            v->node.domid = id;
            v->node.vcpu = v - d->vcpu;
            v->node.llc = v->llc;
            v->node.allowed = v->allowed;
            v->node.sent = v->sent;
            v->sent = 0;
            *tail = &v->node;
            tail = &v->node.next;
        }
    }
    *tail = NULL;
}

static void sample_links(struct vcpu *v)
{
    for ( unsigned int i = 0; i < XENIO_LINKS; i++ )
    {
        struct xenio_link *link = &v->node.links[i];
        struct slot *slot = &v->slots[i];
        struct vcpu *sender = find_vcpu(slot->sender);

        if ( sender && host.domains[KEY_DOMID(slot->sender)]->tracked )
        {
            link->sender = &sender->node;
            link->signals = slot->signals;
            slot->signals = 0;
        }
        else if ( slot->sender )
        {
            *link = (struct xenio_link){};
            slot->sender = 0;
        }
    }
}

static void apply(struct vcpu *v, unsigned int *moves)
{
    unsigned int home = v->node.home;

    for ( unsigned int i = 0; i < XENIO_LINKS; i++ )
        if ( !v->node.links[i].sender )
            v->slots[i].sender = 0;

    v->count.io += v->node.io;
    v->count.changes += home != v->home;
    v->home = home;
    if ( home == XENIO_NO_LLC )
        return;

    v->count.switches += v->last_home != XENIO_NO_LLC && v->last_home != home;
    v->last_home = home;
    if ( v->llc != home && *moves < MAX_MOVES )
    {
        v->llc = home;
        ++*moves;
    }
}

void plan_period(unsigned int elapsed_us)
{
    struct xenio_plan *plan = &host.plan;
    struct xenio_node *node;
    unsigned int moves = 0;

    plan->elapsed_ms = min(max(elapsed_us / 1000, 1U), 1000U);
    host.planner_ms += plan->elapsed_ms;

    sample_nodes();
    for_each_xenio_node ( node, plan )
        sample_links(vcpu_of(node));

    xenio_recognise(plan);
    xenio_form_groups(plan);
    xenio_place_groups(plan);

    check_period();
    for_each_xenio_node ( node, plan )
        apply(vcpu_of(node), &moves);
}
