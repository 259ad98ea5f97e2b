/* SPDX-License-Identifier: GPL-2.0-only */
/* What the vCPUs do between two rounds.  Each batch goes through the real policy-signal.c. */

#include <stdlib.h>

#include "host.h"

/* A flow's batches in this round, and who handles them. */
struct path {
    const struct flow *flow;
    struct vcpu *first, *last, *target, *source;
};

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

static struct xenio_route *route_of(struct domain *d, const struct vcpu *sender)
{
    return &d->routes[sender->node.key % XENIO_LINKS];
}

static void event(struct vcpu *sender, const struct vcpu *target)
{
    struct domain *d = domain_of(target->node.key);
    bool ipi = d == domain_of(sender->node.key);

    sender->sent_bytes += XENIO_EVENT_BYTES;
    if ( ipi ? d->tracked : hears(d) )
        xenio_credit_event(d->inboxes, ipi ? NULL : route_of(d, sender), sender->node.key,
                           target - d->vcpu);
}

static void grant(struct vcpu *sender, const struct vcpu *target, unsigned int bytes)
{
    struct domain *d = domain_of(target->node.key);

    sender->sent_bytes += bytes;
    if ( bytes && hears(d) )
        xenio_credit_grant(d->inboxes, d->nr_vcpus, route_of(d, sender), sender->node.key, bytes,
                           true);
}

static void send_batch(const struct path *path)
{
    unsigned int bytes = path->flow->bytes;
    bool signalled = below(100) < path->flow->signalled;

    if ( path->source )
        grant(path->first, path->source, bytes);
    if ( path->last != path->first )
        event(path->first, path->last);

    grant(path->last, path->target, bytes);
    if ( path->source )
        grant(path->last, path->source, bytes);

    if ( signalled )
        event(path->last, path->target);
    if ( signalled && path->source )
        event(path->last, path->source);
}

static void note_exchange(const struct vcpu *sender, struct vcpu *target)
{
    for ( unsigned int i = 0; i < target->nr_senders; i++ )
        if ( target->senders[i] == sender->node.key )
            return;

    assert(target->nr_senders < MAX_SENDERS);
    target->senders[target->nr_senders++] = sender->node.key;
}

/* One end of a flow: a guest, and the backend that touches its bytes. */
static void serve(const struct flow *flow, struct vcpu *backend, struct vcpu *guest,
                  unsigned int batches, double effort)
{
    double bytes = (double)batches * flow->bytes;

    guest->wanted += flow->target_load * effort;
    if ( !batches )
        return;

    note_exchange(backend, guest);
    if ( flow->kind != PLAIN )
    {
        guest->queue.bytes += bytes;
        guest->queue.packets += (double)batches * flow->packets;
    }

    guest->count.bytes += bytes;
    guest->count.steerable += bytes * guest->queue.copying;
    host.count.bytes += bytes;
    host.count.local += bytes * (guest->llc == backend->llc);
    host.count.kept += bytes * (guest->home == backend->home && guest->home != XENIO_NO_LLC);
}

/* Returns how many batches it has in this round. */
static unsigned int run_flow(struct flow *flow, struct path *path, unsigned int elapsed_us)
{
    double on_us = noise() * (time_on(flow, host.now_us) -
                              time_on(flow, host.now_us - elapsed_us));
    double effort = on_us / elapsed_us;
    unsigned int batches = flow->owed += flow->rate * on_us / 1e6;

    flow->owed -= batches;

    *path = (struct path){ flow, find_vcpu(flow->sender), NULL, find_vcpu(flow->target),
                           find_vcpu(flow->source) };
    if ( flow->kind == TRANSMIT || flow->kind == FORWARD )
        path->first = transmitter(path->source ?: path->target, path->first);
    path->last = flow->kind == RECEIVE || flow->kind == FORWARD
                 ? copier(path->target, path->first) : path->first;

    path->first->wanted += flow->sender_load * effort;
    if ( path->last->llc != path->target->llc )
        effort *= 1 + host.apart / 100.0;
    path->last->wanted += flow->copy_load * effort;

    serve(flow, path->last, path->target, batches, effort);
    if ( path->source )
        serve(flow, path->last, path->source, batches, effort);
    if ( batches && path->source )
        note_exchange(path->first, path->source);
    if ( batches && path->first != path->last )
        note_exchange(path->first, path->last);

    return batches;
}

/* All flows' batches are shuffled together, so a backend jumps between guests and queues. */
static void run_flows(unsigned int elapsed_us)
{
    static struct path paths[MAX_FLOWS];
    static uint16_t *order;
    static size_t size;
    size_t count = 0;

    for_each_flow ( flow )
    {
        unsigned int batches = run_flow(flow, &paths[flow - host.flows], elapsed_us);

        if ( count + batches > size )
            order = realloc(order, (size = 2 * (count + batches)) * sizeof(*order));
        while ( batches-- )
            order[count++] = flow - host.flows;
    }

    while ( count )
    {
        unsigned int pick = below(count);

        send_batch(&paths[order[pick]]);
        order[pick] = order[--count];
    }
}

unsigned int run_workload(void)
{
    unsigned int elapsed_us = max(host.period_us, host.steps * XENIO_STEP_GAP_MS * 1000) +
                              below(host.jitter_us + 1);

    host.now_us += elapsed_us;
    steer_queues();

    for_every_vcpu ( v )
    {
        v->wanted = v->own_load * noise();
        v->sent_bytes = 0;
    }

    run_flows(elapsed_us);
    run_scheduler();

    return elapsed_us;
}
