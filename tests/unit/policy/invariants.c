/* SPDX-License-Identifier: GPL-2.0-only */
/* What must hold after every round, whatever the workload. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host.h"

#define REQUIRE(node, condition, rule) \
    do { if ( !(condition) ) broken(node, rule); } while ( 0 )

static void broken(const struct xenio_node *node, const char *rule)
{
    fprintf(stderr, "at %lu ms, d%uv%u with home %u breaks the rule: %s\n", host.now_us / 1000,
            XENIO_KEY_DOMID(node->key), XENIO_KEY_VCPU(node->key), node->home, rule);
    _Exit(1);
}

static bool has_served(uint32_t sender, const struct vcpu *v)
{
    for ( unsigned int i = 0; i < v->nr_senders; i++ )
        if ( v->senders[i] == sender )
            return true;

    return false;
}

static void check_links(const struct vcpu *v, const struct xenio_inbox *inbox)
{
    for ( unsigned int i = 0; i < XENIO_LINKS; i++ )
    {
        uint32_t sender = inbox->slots[i].sender;

        REQUIRE(&v->node, !sender || has_served(sender, v),
                "only vCPUs that have exchanged something are linked");
        REQUIRE(&v->node, v->node.links[i].quiet_us < XENIO_EXPIRY_MS * 1000,
                "a silent link expires");
    }
}

static void check_node(const struct vcpu *v, bool tracked)
{
    const struct xenio_node *node = &v->node;

    REQUIRE(node, node->io.on || !node->active, "only I/O vCPUs are active");
    REQUIRE(node, tracked || !node->io.on, "I/O vCPUs are tracked");
    REQUIRE(node, node->load <= XENIO_ONE_CPU, "a load is at most one CPU");
    REQUIRE(node, !node->paired || has_served(node->peer, v), "a peer has served its guest");

    if ( node->home == XENIO_NO_LLC )
    {
        REQUIRE(node, !node->paired && !node->served_at_home, "a pair has a home");
        return;
    }

    REQUIRE(node, node->home < host.plan.nr_llcs && (v->allowed & xenio_llc_bit(node->home)),
            "a home is an allowed LLC");
    REQUIRE(node, node->io.on, "only I/O vCPUs have homes");
    REQUIRE(node, host.plan.llcs[node->home].cores, "a home has a core online");
    REQUIRE(node, !(host.plan.saturated & xenio_llc_bit(node->home)),
            "a saturated node has no homes");
}

/* Each LLC's books must show its residents, and nobody else. */
static void check_claims(void)
{
    static struct xenio_llc sums[XENIO_PLAN_LLCS];
    unsigned int pairs = 0;

    memset(sums, 0, host.plan.nr_llcs * sizeof(sums[0]));
    for_every_vcpu ( v )
    {
        pairs += v->node.paired;
        if ( v->node.home != XENIO_NO_LLC )
            xenio_add_claim(&sums[v->node.home], &v->node.claim, true);
    }

    assert(pairs == host.plan.pairs);
    for ( unsigned int llc = 0; llc < host.plan.nr_llcs; llc++ )
    {
        const struct xenio_llc *books = &host.plan.llcs[llc], *sum = &sums[llc];

        assert(books->backends == sum->backends && books->steerers == sum->steerers);
        assert(books->steerer_load == sum->steerer_load);
        assert(!memcmp(&books->total, &sum->total, sizeof(sum->total)));
        assert(!memcmp(books->by_rank, sum->by_rank, sizeof(sum->by_rank)));
    }
}

void check_round(void)
{
    for_each_domain ( d )
        for_each_vcpu ( v, d )
        {
            check_node(v, d->tracked);
            check_links(v, &d->inboxes[v - d->vcpu]);
        }

    check_claims();
}
