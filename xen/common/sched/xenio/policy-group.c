/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Forming groups of vCPUs that should share an LLC.
 *
 * Links are taken heaviest first, and each joins the groups at its ends unless
 * something forbids it. Groups are formed afresh each period. Three things
 * keep them steady: a link that was joined ranks as if twice as heavy; it may
 * fill an LLC further than a new one may; and a node whose home has just
 * changed can only stay where it is.
 */

#include <xen/bitops.h>
#include <xen/kernel.h>
#include <xen/lib.h>

#include "policy.h"

/* Two for each power of two in a weight: newcomers, and above them the rest. */
#define RANKS           48
#define CALM_MS         (4 * (XENIO_DWELL_MS << XENIO_MAX_STRIKES))

void xenio_refuse(const struct xenio_plan *plan, struct xenio_link *link,
                  enum xenio_refusal why)
{
    bool news = link->refusal != why;

    link->refusal = why;
    if ( news && why != XENIO_REFUSED_none )
        plan->refused(link);
}

static struct xenio_node *root_of(struct xenio_node *node)
{
    while ( node->parent != node )
        node = node->parent = node->parent->parent;

    return node;
}

static bool fits(const struct xenio_plan *plan, const struct xenio_group *group,
                 bool incumbent)
{
    unsigned int llc, cores = 0;

    for ( llc = 0; llc < plan->nr_llcs; llc++ )
        if ( group->reachable & xenio_llc_bit(llc) )
            cores = max(cores, plan->cores[llc]);

    return xenio_fits_alone(plan, group, cores, incumbent);
}

static enum xenio_refusal join(const struct xenio_plan *plan,
                               const struct xenio_link *link)
{
    struct xenio_node *sender = link->sender, *target = link->target;
    struct xenio_node *a = root_of(sender), *b = root_of(target);
    /*
     * A frontend follows every backend vCPU that it is joined to. Counting only
     * the first would free and fill places as noise reordered its links.
     */
    bool follows = xenio_crosses_domains(link);
    struct xenio_group both = {
        .load = a->group.load + b->group.load,
        .allowed = a->group.allowed & b->group.allowed,
        .reachable = a->group.reachable & b->group.reachable,
        .size = a->group.size + b->group.size,
        .frontends = a->group.frontends + b->group.frontends,
    };

    if ( !sender->allowed || !target->allowed )
        return XENIO_REFUSED_off;
    if ( !both.allowed )
        return XENIO_REFUSED_affinity;
    if ( !both.reachable )
        return XENIO_REFUSED_dwell;
    if ( follows && sender->followers >= plan->followers )
        return XENIO_REFUSED_followers;

    if ( a != b )
    {
        if ( !fits(plan, &both, link->joined) )
            return XENIO_REFUSED_capacity;

        if ( a->group.size < b->group.size )
            SWAP(a, b);
        b->parent = a;
        a->group = both;
    }

    if ( follows )
        sender->followers++;
    if ( !target->peer && (follows || !target->frontend) )
        target->peer = sender;
    if ( !sender->frontend && !sender->peer )
        sender->peer = target;

    return XENIO_REFUSED_none;
}

/* Start every node in a group of its own. */
static void separate(const struct xenio_plan *plan, bool relieved)
{
    struct xenio_node *node;
    bool changed = false;

    /* Once the administrator changes the rules, the past is no guide. */
    for_each_xenio_node ( node, plan )
    {
        changed |= node->io && node->allowed != node->was_allowed;
        node->was_allowed = node->allowed;
    }

    for_each_xenio_node ( node, plan )
    {
        uint64_t reachable = node->allowed;

        node->settled_ms = min_t(unsigned int, CALM_MS,
                                 node->settled_ms + plan->elapsed_ms);
        if ( changed || !node->io || node->settled_ms == CALM_MS )
        {
            node->settled_ms = CALM_MS;
            node->strikes = 0;
        }
        if ( changed && !(node->allowed & xenio_llc_bit(node->home)) )
            node->home = XENIO_NO_LLC;
        /* Or a guest could keep others homeless with rare bursts of work. */
        if ( relieved && node->home == XENIO_NO_LLC )
            node->strikes = min(node->strikes, 1U);
        if ( node->strikes &&
             node->settled_ms < (XENIO_DWELL_MS << (node->strikes - 1)) )
            reachable &= xenio_llc_bit(node->home);

        node->parent = node;
        node->peer = node->member = NULL;
        node->followers = 0;
        node->group = (struct xenio_group){
            .load = xenio_claim(plan, node),
            .allowed = node->allowed,
            .reachable = reachable,
            .size = 1,
            .frontends = node->frontend,
        };
    }
}

static bool wants_joining(const struct xenio_link *link)
{
    return link->recognised &&
           (xenio_crosses_domains(link) || link->sender->backend ||
            link->target->backend);
}

void xenio_form_groups(struct xenio_plan *plan)
{
    struct xenio_link *ranks[RANKS] = {}, *link;
    struct xenio_node *node;
    unsigned int rank;

    separate(plan, xenio_gauge_saturation(plan));

    for_each_xenio_node ( node, plan )
        for_each_xenio_link ( link, node )
        {
            /* With one LLC there is nothing to decide. */
            if ( plan->nr_llcs < 2 || !wants_joining(link) )
            {
                link->joined = false;
                link->refusal = XENIO_REFUSED_none;
                continue;
            }

            rank = 2 * fls(min(link->weight, XENIO_ONE_CPU)) +
                   (link->joined ? 3 : 0);
            ASSERT(rank < RANKS);
            link->next = ranks[rank];
            ranks[rank] = link;
        }

    for ( rank = RANKS; rank--; )
        for ( link = ranks[rank]; link; link = link->next )
        {
            enum xenio_refusal why = join(plan, link);

            link->joined = why == XENIO_REFUSED_none;
            if ( !link->joined )
                xenio_refuse(plan, link, why);
        }

    for_each_xenio_node ( node, plan )
    {
        struct xenio_node *root = node->parent = root_of(node);

        if ( root != node )
        {
            node->member = root->member;
            root->member = node;
        }
    }
}
