/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Recognising I/O.
 *
 * A backend vCPU's run time is divided among those it signals, in proportion
 * to the signals. A link carries I/O while its part is worth a little of a
 * CPU. That holds at any speed: a slower machine signals less often, and takes
 * longer over each signal. A floor on the rate keeps a trickle from being
 * charged with whatever else the backend is doing.
 */

#include <xen/kernel.h>
#include <xen/lib.h>

#include "policy.h"

#define MIN_SHARE       (XENIO_ONE_CPU / 100)
#define MIN_RATE        30
/* The most signals that a trickle has in one clump. */
#define MAX_CLUMP       8
#define MAX_RATE        100000000U
/* Longer than a burst of xenstore or console traffic. */
#define EVIDENCE_MS     240
#define ACTIVE_MS       300

void xenio_node_init(struct xenio_node *node)
{
    *node = (struct xenio_node){ .home = XENIO_NO_LLC };
}

/*
 * Quick to rise and slow to fall, so that it is steady under bursts. It holds
 * while I/O is paused, or rivals would win a place in one gap, and lose it in
 * the next burst.
 */
static unsigned int envelope(unsigned int old, unsigned int sample, bool paused)
{
    if ( sample > old )
        return xenio_average(old, sample, 3);

    return paused ? old : xenio_average(old, sample, 6);
}

static unsigned int rate_of(const struct xenio_plan *plan, unsigned int signals)
{
    return min_t(uint64_t, signals * 1000ULL / plan->elapsed_ms, MAX_RATE);
}

/* Staying recognised takes half as much as becoming so. */
static unsigned int ease_of(const struct xenio_link *link)
{
    return link->recognised ? 2 : 1;
}

/* A leaky bucket. Unlike a short average, it is not fooled by clumps. */
static unsigned int surplus_of(const struct xenio_plan *plan,
                               const struct xenio_link *link)
{
    uint64_t level = link->surplus + link->signals * 1000ULL;
    uint64_t leak = plan->elapsed_ms * MIN_RATE / ease_of(link);

    return min_t(uint64_t, level - min(level, leak), 2 * MAX_CLUMP * 1000);
}

static bool meets_rule(const struct xenio_plan *plan,
                       const struct xenio_link *link, unsigned int share)
{
    unsigned int ease = ease_of(link);

    if ( !link->signals )
        return false;

    if ( plan->rule == XENIO_RULE_events )
        return link->rate * ease >= plan->events * 1000 / 30;

    return link->surplus > MAX_CLUMP * 1000 && share * ease >= MIN_SHARE;
}

static void update_link(const struct xenio_plan *plan, struct xenio_link *link)
{
    const struct xenio_node *sender = link->sender;
    unsigned int share = 0;

    link->rate = xenio_average(link->rate, rate_of(plan, link->signals), 2);
    link->surplus = surplus_of(plan, link);
    if ( link->rate )
        share = (uint64_t)sender->busy * link->rate /
                max(sender->sent_rate, link->rate);
    link->weight = envelope(link->weight, share,
                            link->recognised && !link->signals);

    if ( meets_rule(plan, link, share) )
    {
        link->quiet_ms = 0;
        link->evidence_ms += min_t(unsigned int, plan->elapsed_ms,
                                   2 * XENIO_PERIOD_MS);
        if ( link->evidence_ms >= EVIDENCE_MS )
        {
            link->evidence_ms = EVIDENCE_MS;
            link->recognised = true;
        }
    }
    else
    {
        link->quiet_ms = min_t(unsigned int, link->quiet_ms + plan->elapsed_ms,
                               XENIO_EXPIRY_MS);
        link->evidence_ms -= min(link->evidence_ms, plan->elapsed_ms / 8 + 1);
        if ( link->quiet_ms == XENIO_EXPIRY_MS )
        {
            link->recognised = false;
            link->evidence_ms = 0;
        }
    }
}

/*
 * How readily a link gives up its slot: first those that have long failed the
 * rule, then I/O that has paused, and only then a newcomer that meets the rule.
 * Weights are no guide, since a newcomer has had no time to gain any.
 */
static unsigned int staleness(const struct xenio_link *link)
{
    return link->recognised ? 1 : 2 * link->quiet_ms;
}

static bool weaker(const struct xenio_link *a, const struct xenio_link *b)
{
    return staleness(a) != staleness(b) ? staleness(a) > staleness(b)
                                        : a->weight < b->weight;
}

static void update_links(const struct xenio_plan *plan, struct xenio_node *node)
{
    struct xenio_link *link, *weakest = NULL;
    unsigned int used = 0;

    for_each_xenio_link ( link, node )
    {
        link->target = node;
        update_link(plan, link);

        if ( !link->recognised && !link->evidence_ms && !link->rate )
        {
            *link = (struct xenio_link){};
            continue;
        }

        used++;
        if ( (!link->recognised || link->quiet_ms >= ACTIVE_MS) &&
             (!weakest || weaker(link, weakest)) )
            weakest = link;
    }

    /* Keep a slot free, or a new sender could never be heard. */
    if ( used == XENIO_LINKS && weakest )
        *weakest = (struct xenio_link){};
}

static void mark_io(const struct xenio_link *link)
{
    link->sender->io = link->target->io = true;
    if ( link->quiet_ms < ACTIVE_MS )
        link->sender->active = link->target->active = true;
}

void xenio_recognise(struct xenio_plan *plan)
{
    struct xenio_node *node;
    struct xenio_link *link;

    for_each_xenio_node ( node, plan )
    {
        node->busy = xenio_average(node->busy, node->ran, 2);
        node->load = envelope(node->load, node->ran, node->io && !node->active);
        node->sent_rate = xenio_average(node->sent_rate,
                                        rate_of(plan, node->sent), 2);
        node->io = node->active = node->frontend = node->backend = false;
    }

    for_each_xenio_node ( node, plan )
    {
        update_links(plan, node);

        for_each_xenio_link ( link, node )
        {
            if ( link->recognised && xenio_crosses_domains(link) )
            {
                node->frontend = link->sender->backend = true;
                mark_io(link);
            }
        }
    }

    /*
     * A backend's vCPU that never signals a frontend may still handle its
     * packets: the one that takes the NIC's interrupt does. IPIs give it away.
     */
    for_each_xenio_node ( node, plan )
        for_each_xenio_link ( link, node )
        {
            if ( link->recognised && !xenio_crosses_domains(link) &&
                 (node->backend || link->sender->backend) )
                mark_io(link);
        }
}
