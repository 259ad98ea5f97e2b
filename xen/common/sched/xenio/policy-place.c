/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Giving each group an LLC.
 *
 * A group stays where most of it is at home for as long as it fits there.
 * Any other goes to the LLC that is least taken up by groups, and among equals
 * to where its backend is. One that fits nowhere is left to the scheduler.
 */

#include <xen/kernel.h>
#include <xen/lib.h>

#include "policy.h"

#define for_each_member(node, root) \
    for ( (node) = (root); (node); (node) = (node)->member )

static bool is_group(const struct xenio_node *node)
{
    return node->parent == node && node->group.size > 1 &&
           node->group.frontends;
}

/* A group was sized to fit an LLC on its own, though perhaps a larger one. */
static bool has_room(const struct xenio_plan *plan, const uint64_t *taken,
                     const struct xenio_group *group, unsigned int llc,
                     bool incumbent)
{
    if ( !(group->reachable & xenio_llc_bit(llc)) || !plan->cores[llc] )
        return false;

    if ( !taken[llc] )
        return xenio_fits_alone(plan, group, plan->cores[llc], true);

    return taken[llc] + group->load <=
           xenio_capacity(plan, plan->cores[llc], incumbent);
}

static unsigned int present_home(const struct xenio_node *root)
{
    uint32_t votes[XENIO_PLAN_LLCS + 1] = {};
    const struct xenio_node *node;
    unsigned int best = XENIO_NO_LLC;

    for_each_member ( node, root )
    {
        if ( !(root->group.reachable & xenio_llc_bit(node->home)) )
            continue;

        votes[node->home] += node->frontend ? 2 : 3;
        if ( votes[node->home] > votes[best] )
            best = node->home;
    }

    return best;
}

static unsigned int new_home(const struct xenio_plan *plan,
                             const uint64_t *taken,
                             const struct xenio_node *root)
{
    uint32_t votes[XENIO_PLAN_LLCS + 1] = {};
    const struct xenio_node *node;
    unsigned int llc, best = XENIO_NO_LLC;
    uint64_t best_cost = ~0ULL;

    /* Moving a backend also moves its interrupts, so frontends move first. */
    for_each_member ( node, root )
        votes[node->llc] += node->frontend ? 1 : 0x10000;

    for ( llc = 0; llc < plan->nr_llcs; llc++ )
    {
        uint64_t cost;

        if ( !has_room(plan, taken, &root->group, llc, false) )
            continue;

        /* How full it is, or failing that, how far the group overfills it. */
        cost = taken[llc] / plan->cores[llc] + !!taken[llc] +
               root->group.load -
               min_t(uint64_t, root->group.load,
                     (uint64_t)plan->cores[llc] * XENIO_ONE_CPU);
        if ( cost < best_cost ||
             (cost == best_cost && votes[llc] > votes[best]) )
        {
            best = llc;
            best_cost = cost;
        }
    }

    return best;
}

static void take(uint64_t *taken, struct xenio_group *group, unsigned int llc)
{
    group->home = llc;
    if ( llc != XENIO_NO_LLC )
        taken[llc] += max_t(uint64_t, group->load, 1);
}

static void settle(struct xenio_plan *plan, struct xenio_node *node)
{
    const struct xenio_node *root = node->parent;
    unsigned int home = is_group(root) ? root->group.home : XENIO_NO_LLC;
    struct xenio_link *link;

    if ( home != node->home )
    {
        node->home = home;
        node->settled_ms = 0;
        if ( node->strikes <= XENIO_MAX_STRIKES )
            node->strikes++;
    }

    if ( home == XENIO_NO_LLC )
        node->peer = NULL;
    else if ( node->frontend && node->peer )
        plan->pairs++;

    for_each_xenio_link ( link, node )
    {
        if ( link->joined )
            xenio_refuse(plan, link,
                         is_group(root) && home == XENIO_NO_LLC
                         ? XENIO_REFUSED_capacity : XENIO_REFUSED_none);
    }
}

void xenio_place_groups(struct xenio_plan *plan)
{
    uint64_t taken[XENIO_PLAN_LLCS] = {};
    struct xenio_node *node;

    for_each_xenio_node ( node, plan )
        if ( is_group(node) )
        {
            unsigned int llc = present_home(node);

            take(taken, &node->group,
                 has_room(plan, taken, &node->group, llc, true)
                 ? llc : XENIO_NO_LLC);
        }

    for_each_xenio_node ( node, plan )
        if ( is_group(node) && node->group.home == XENIO_NO_LLC )
            take(taken, &node->group, new_home(plan, taken, node));

    plan->pairs = 0;
    for_each_xenio_node ( node, plan )
        settle(plan, node);
}
