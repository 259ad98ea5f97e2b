/* SPDX-License-Identifier: GPL-2.0-only */
/* What must hold after every period, whatever the workload. */

#include <stdio.h>
#include <stdlib.h>

#include "host.h"

#define REQUIRE(node, condition, rule) \
    do { if ( !(condition) ) broken(node, rule); } while ( 0 )

static void broken(const struct xenio_node *node, const char *rule)
{
    fprintf(stderr, "at %lu ms, d%uv%u with home %u breaks the rule: %s\n",
            host.now_us / 1000, node->domid, node->vcpu, node->home, rule);
    _Exit(1);
}

static struct slot *slot_of(const struct xenio_link *link)
{
    return &vcpu_of(link->target)->slots[link - link->target->links];
}

void check_refusal(const struct xenio_link *link)
{
    struct slot *slot = slot_of(link);

    REQUIRE(link->target, link->refusal && link->refusal != slot->reported,
            "a refusal is reported once");
    slot->reported = link->refusal;
    host.refusals[link->refusal]++;
}

static void check_links(const struct xenio_node *node)
{
    const struct xenio_link *link;

    for_each_xenio_link ( link, node )
    {
        struct slot *slot = slot_of(link);

        REQUIRE(node, link->weight <= XENIO_ONE_CPU, "a weight is at most one CPU");
        /* elapsed_ms is rounded down, which loses up to a thirtieth. */
        REQUIRE(node, !link->recognised ||
                host.now_us - slot->last_us <= XENIO_EXPIRY_MS * 1000 / 30 * 31,
                "a silent link expires");
        REQUIRE(node, !link->joined || link->sender->home == node->home,
                "joined vCPUs share a home");
        REQUIRE(node, !link->refusal || link->refusal == slot->reported,
                "every refusal is reported");
        REQUIRE(node, host.plan.nr_llcs < 2 || !link->recognised ||
                link->sender->domid == node->domid || link->refusal ||
                (node->home != XENIO_NO_LLC && node->home == link->sender->home),
                "an I/O link is given a home or a reason");
        slot->reported = link->refusal;
    }
}

static void check_dwell(const struct xenio_node *node)
{
    struct vcpu *v = vcpu_of(node);

    if ( node->home != v->home )
    {
        REQUIRE(node, node->home == XENIO_NO_LLC || host.planner_ms >= v->dwell_until_ms ||
                host.rules_changed_ms + XENIO_DWELL_MS >= v->dwell_until_ms,
                "a vCPU dwells before it gets another home");
        v->dwell_until_ms = host.planner_ms + XENIO_DWELL_MS;
    }

    /* To lose a home by the administrator's doing is not held against it. */
    if ( !node->io || (v->home != XENIO_NO_LLC && !(v->allowed >> v->home & 1)) )
        v->dwell_until_ms = 0;
}

/*
 * Those at home in an LLC may load it to 115% of its cores. If they are one
 * frontend's path, and it has several cores, the limit is 1.5 cores more. On a
 * saturated host they must be fewer than its cores.
 */
static void check_capacity(void)
{
    uint64_t load[XENIO_PLAN_LLCS] = {};
    unsigned int frontends[XENIO_PLAN_LLCS] = {}, vcpus[XENIO_PLAN_LLCS] = {};
    const struct xenio_node *node;

    for_each_xenio_node ( node, &host.plan )
        if ( node->home != XENIO_NO_LLC )
        {
            load[node->home] += node->load;
            frontends[node->home] += node->frontend;
            vcpus[node->home]++;
        }

    for_each_xenio_node ( node, &host.plan )
        if ( node->home != XENIO_NO_LLC )
        {
            uint64_t cores = host.plan.cores[node->home], percent = cores * 115;

            if ( frontends[node->home] == 1 && cores > 1 )
                percent = max(percent, cores * 100 + 150);
            REQUIRE(node, cores, "a home has a core online");
            REQUIRE(node, frontends[node->home], "a home has a frontend");
            REQUIRE(node, load[node->home] <= percent * (XENIO_ONE_CPU / 100),
                    "an LLC is not overfilled");
            REQUIRE(node, !host.plan.saturated || vcpus[node->home] < cores,
                    "on a saturated host, a home has a core for each vCPU");
        }
}

static void check_pairs(void)
{
    static unsigned int followers[MAX_DOMAINS][64];
    const struct xenio_node *node;
    unsigned int pairs = 0;

    for_each_xenio_node ( node, &host.plan )
        followers[node->domid][node->vcpu] = 0;

    for_each_xenio_node ( node, &host.plan )
    {
        const struct xenio_node *peer = node->peer;
        const struct xenio_link *link;

        for_each_xenio_link ( link, node )
        {
            const struct xenio_node *anchor = link->sender;

            if ( link->joined && anchor->domid != node->domid )
                REQUIRE(anchor, ++followers[anchor->domid][anchor->vcpu] <= host.plan.followers,
                        "an anchor has no more followers than the limit");
        }

        REQUIRE(node, !peer || (node->home != XENIO_NO_LLC && peer->home == node->home),
                "paired vCPUs share a home");
        if ( !peer || !node->frontend )
            continue;

        pairs++;
        REQUIRE(node, peer->backend && peer->domid != node->domid,
                "an anchor is a backend in another domain");
    }

    assert(pairs == host.plan.pairs);
}

void check_period(void)
{
    const struct xenio_node *node;

    for_each_xenio_node ( node, &host.plan )
    {
        if ( node->home != XENIO_NO_LLC )
        {
            REQUIRE(node, node->home < host.plan.nr_llcs &&
                    (vcpu_of(node)->allowed >> node->home & 1), "a home is an allowed LLC");
            REQUIRE(node, node->io, "only I/O vCPUs have homes");
        }
        REQUIRE(node, node->io || !node->active, "only I/O vCPUs are active");
        REQUIRE(node, node->load <= XENIO_ONE_CPU, "a load is at most one CPU");
        check_links(node);
        check_dwell(node);
    }

    check_capacity();
    check_pairs();
}
