/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * dom0's steering, with the rules and numbers of dom0-kernel/netback/xenio_steer.c and
 * xenio_load.c.  Wake-up hints and gathering are left out.
 */

#include "host.h"

#define PERIOD_US       100000
#define PATIENCE        5
#define LEAST_MBPS      20
#define LEAST_PACKET    256
#define FULL            (0.9 * XENIO_ONE_CPU)
#define SPARE           (0.6 * XENIO_ONE_CPU)

static bool is_bulk(double bytes, double packets, double seconds)
{
    return bytes * 8 > LEAST_MBPS * 1e6 * seconds && bytes >= LEAST_PACKET * packets;
}

/* The core map's XENIO_ROW_HOMED. */
static bool is_held(const struct vcpu *v)
{
    return v->node.served_at_home;
}

static bool is_near(const struct vcpu *backend, const struct vcpu *guest)
{
    return backend && backend->llc == guest->llc && (is_held(backend) || !is_held(guest));
}

static bool is_over_limit(const struct vcpu *backend, unsigned int others)
{
    return backend->queue_limit && others >= backend->queue_limit;
}

static struct vcpu *choose(struct queue *queue, struct vcpu *backend)
{
    if ( queue->chosen )
        queue->chosen->queues--;
    if ( backend )
        backend->queues++;

    return queue->chosen = backend;
}

static struct vcpu *choose_near(struct vcpu *guest)
{
    struct vcpu *old = guest->queue.chosen, *best = NULL;

    choose(&guest->queue, NULL);
    for_each_vcpu ( v, host.domains[0] )
        if ( is_near(v, guest) && !is_over_limit(v, v->queues) &&
             (!best || v->queues < best->queues + (v == old)) )
            best = v;

    return choose(&guest->queue, best);
}

void stop_steering(struct vcpu *guest)
{
    guest->queue.bound = choose(&guest->queue, NULL);
}

static void steer(struct vcpu *guest, double seconds)
{
    struct queue *queue = &guest->queue;

    if ( is_bulk(queue->bytes, queue->packets, seconds) )
        queue->score = min(queue->score + 1, 2U * PATIENCE);
    else if ( queue->score && !--queue->score )
        stop_steering(guest);
    queue->bytes = queue->packets = 0;
    queue->copying = queue->score >= PATIENCE || (queue->copying && queue->score);

    if ( queue->score < PATIENCE )
        return;

    if ( !is_held(guest) )
        queue->bound = choose_near(guest);
    else if ( queue->chosen && is_over_limit(queue->chosen, queue->chosen->queues - 1) )
        stop_steering(guest);
}

void steer_queues(void)
{
    static uint64_t last_us;

    if ( !host.steering || host.now_us - last_us < PERIOD_US )
        return;

    for_each_vcpu ( v, host.domains[0] )
        if ( v->wanted >= FULL )
            v->queue_limit = max(v->queues * 3 / 4, 1U);
        else if ( v->wanted < SPARE && v->queue_limit )
            v->queue_limit = v->queues < v->queue_limit ? 0 : v->queue_limit + 1;

    for_every_vcpu ( v )
        steer(v, (host.now_us - last_us) / 1e6);
    last_us = host.now_us;
}

struct vcpu *transmitter(const struct vcpu *guest, struct vcpu *usual)
{
    return guest->queue.bound ?: usual;
}

struct vcpu *copier(struct vcpu *guest, struct vcpu *here)
{
    const struct queue *queue = &guest->queue;

    if ( !queue->copying || here->llc == guest->llc )
        return here;

    return is_near(queue->chosen, guest) ? queue->chosen : choose_near(guest) ?: here;
}
