/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Recognising I/O, and weighing it.
 *
 * A link weighs its bytes. Whether a vCPU does I/O is judged on all its links
 * together, as RSS may divide its traffic among every backend vCPU:
 *  - A frontend's does if its signals are more than a trickle, and take a
 *    little of a CPU at both ends. That holds at any speed: a slower machine
 *    signals less often, and takes longer over each signal.
 *  - A backend's does if it sends more than a trickle to such frontends.
 *  - So does one that exchanges IPIs with that one, as it may take the NIC's
 *    interrupts and signal no frontend itself.
 */

#include "policy.h"

#define ONE_SIGNAL  1000000U

void xenio_node_init(struct xenio_node *node, uint32_t key, bool steers)
{
    *node = (struct xenio_node){
        .key = key,
        .steers = steers,
        .home = XENIO_NO_LLC,
    };
}

static unsigned int as_traffic(const struct xenio_node *node, uint64_t bytes)
{
    return min_t(uint64_t, UINT32_MAX / XENIO_LINKS,
                 bytes * (1000000ULL / XENIO_LINE_BYTES) / node->elapsed_us);
}

/* A young average is the plain mean so far, so it is of use from the start. */
static unsigned int average(const struct xenio_node *node, unsigned int old,
                            unsigned int sample)
{
    return xenio_average(old, sample, node->elapsed_us, node->age_us);
}

static void drop_link(struct xenio_link *link, struct xenio_slot *slot)
{
    ACCESS_ONCE(slot->sender) = 0;
    *link = (struct xenio_link){
        .seen_signals = ACCESS_ONCE(slot->signals),
        .seen_bytes = ACCESS_ONCE(slot->bytes),
    };
}

static void read_link(const struct xenio_plan *plan,
                      const struct xenio_node *node, struct xenio_link *link,
                      struct xenio_slot *slot)
{
    uint32_t key = ACCESS_ONCE(slot->sender), signals, bytes;

    link->sender = NULL;
    if ( !key )
        return;

    signals = ACCESS_ONCE(slot->signals) - link->seen_signals;
    bytes = ACCESS_ONCE(slot->bytes) - link->seen_bytes;
    link->seen_signals += signals;
    link->seen_bytes += bytes;

    /* The counts step back if a slot's last sender races with its next. */
    if ( signals > INT32_MAX )
        signals = bytes = 0;

    link->signals = signals;
    link->latest = as_traffic(node, bytes);
    link->traffic = average(node, link->traffic, link->latest);
    link->quiet_us = link->signals ? 0 : link->quiet_us + node->elapsed_us;

    if ( link->quiet_us < XENIO_EXPIRY_MS * 1000 )
        link->sender = plan->find(key);
    if ( !link->sender )
        drop_link(link, slot);
}

/* A new link has had no time to raise its average. */
static unsigned int promise(const struct xenio_link *link)
{
    return max(link->traffic, link->latest);
}

/* A heavy sender signals often, so it is the likeliest to get a freed slot. */
static void free_a_slot(struct xenio_node *node, struct xenio_inbox *inbox)
{
    struct xenio_link *link, *lightest = NULL;

    for_each_xenio_link ( link, node )
        if ( !lightest || promise(link) < promise(lightest) )
            lightest = link;

    if ( lightest )
        drop_link(lightest, &inbox->slots[lightest - node->links]);
    ACCESS_ONCE(inbox->overflowed) = false;
}

/* A leaky bucket. Unlike a short average, it is not fooled by clumps. */
static bool over_a_trickle(struct xenio_node *node, uint64_t signals)
{
    uint64_t level = node->surplus + signals * ONE_SIGNAL;

    level -= min(level, (uint64_t)node->elapsed_us * XENIO_MIN_RATE);
    node->surplus = min_t(uint64_t, level, 2 * XENIO_CLUMP * ONE_SIGNAL);

    return signals && node->surplus > XENIO_CLUMP * ONE_SIGNAL;
}

/*
 * A backend's time is divided by its bytes. That time may have gone on other
 * work, such as QEMU's, so the frontend must have been as busy itself.
 */
static unsigned int share_of(const struct xenio_node *node)
{
    const struct xenio_link *link;
    unsigned int share = 0;

    for_each_xenio_link ( link, node )
        if ( link->latest && !xenio_same_domain(link->sender, node) )
            share += (uint64_t)link->sender->ran * link->latest /
                     max(link->sender->sent, link->latest);

    return min(share, node->ran);
}

static bool meets_rule(const struct xenio_plan *plan,
                       const struct xenio_node *node, uint64_t signals,
                       bool lively)
{
    uint64_t have, need;

    if ( plan->rule == XENIO_RULE_events )
    {
        have = signals * XENIO_PERIOD_MS * 1000 / node->elapsed_us;
        need = plan->events;
    }
    else
    {
        have = lively ? share_of(node) : 0;
        need = XENIO_MIN_SHARE;
    }

    return (node->frontend ? xenio_with_margin(have) : have) >= need;
}

bool xenio_recognise(const struct xenio_plan *plan, struct xenio_node *node,
                     struct xenio_inbox *inbox)
{
    uint64_t received = 0, traffic = 0, ipis = node->demand.ipis;
    struct xenio_link *link;
    bool lively, served;
    unsigned int i;

    ASSERT(node->elapsed_us && node->ran <= XENIO_ONE_CPU);

    /* The averages start with the traffic, as what came before is no guide. */
    node->age_us = min_t(uint64_t, XENIO_WINDOW_MS * 1000,
                         (node->io.evidence_us ? node->age_us : 0ULL) +
                         node->elapsed_us);
    node->load = average(node, node->load, node->ran);
    node->sent = as_traffic(node, node->sent_bytes);

    for ( i = 0; i < XENIO_LINKS; i++ )
        read_link(plan, node, &node->links[i], &inbox->slots[i]);
    if ( ACCESS_ONCE(inbox->overflowed) )
        free_a_slot(node, inbox);

    for_each_xenio_link ( link, node )
    {
        if ( !xenio_same_domain(link->sender, node) )
        {
            received += link->signals;
            traffic += link->latest;
        }
        else if ( link->sender->serving )
            ipis += link->signals;
    }

    lively = over_a_trickle(node, received + node->demand.signals + ipis);
    served = meets_rule(plan, node, received, lively);
    node->serving = lively && node->demand.signals;
    xenio_latch_update(&node->io, served || node->serving || (lively && ipis),
                       node->elapsed_us);

    if ( served )
        node->bulk = traffic > as_traffic(node, received * XENIO_EVENT_BYTES);
    node->active = node->io.on && node->io.quiet_us < XENIO_BRIEF_MS * 1000;
    node->frontend = node->io.on && (node->frontend || served);
    node->backend = node->io.on && (node->backend || node->serving);
    node->demand.signals = node->demand.ipis = 0;

    for_each_xenio_link ( link, node )
    {
        if ( xenio_same_domain(link->sender, node) )
            link->sender->demand.ipis += node->serving ? link->signals : 0;
        else if ( served )
            link->sender->demand.signals += link->signals;
    }

    return node->io.evidence_us || node->surplus;
}
