/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Crediting a backend's events and granted bytes to the vCPU that they are for.
 *
 * An event names its vCPU, but a grant names only a domain. A backend moves a
 * batch of data and then signals its ring, so bytes wait in the sender's route
 * for that event. A busy ring needs none: its batch is credited, when the next
 * begins, to the vCPU that this sender last signalled in this domain. That is a
 * guess, so it only adds to a link that an event has made.
 *
 * Senders race with each other and with the planner, and may share a route. A
 * count may then be lost, or go to another link of the same domain.
 */

#include <asm/system.h>

#include "policy.h"

/* Senders in one domain start at different slots, and so seldom search. */
static struct xenio_slot *find_slot(struct xenio_inbox *inbox, uint32_t sender,
                                    uint32_t holder)
{
    unsigned int i;

    for ( i = 0; i < XENIO_LINKS; i++ )
    {
        struct xenio_slot *slot = &inbox->slots[(sender + i) % XENIO_LINKS];

        if ( ACCESS_ONCE(slot->sender) == holder )
            return slot;
    }

    return NULL;
}

static void credit(struct xenio_inbox *inbox, uint32_t sender,
                   unsigned int signals, unsigned int bytes, bool certain)
{
    struct xenio_slot *slot = find_slot(inbox, sender, sender);

    if ( unlikely(!slot) )
    {
        if ( !certain )
            return;

        slot = find_slot(inbox, sender, 0);
        if ( !slot || cmpxchg(&slot->sender, 0, sender) )
        {
            ACCESS_ONCE(inbox->overflowed) = true;
            return;
        }
    }

    ACCESS_ONCE(slot->signals) += signals;
    ACCESS_ONCE(slot->bytes) += bytes;
}

/* With no route, the event is an IPI. */
void xenio_credit_event(struct xenio_inbox *inboxes, struct xenio_route *route,
                        uint32_t sender, unsigned int vcpu)
{
    unsigned int bytes = 0;

    if ( route )
    {
        bytes = ACCESS_ONCE(route->bytes);
        ACCESS_ONCE(route->bytes) = 0;
        ACCESS_ONCE(route->vcpu) = vcpu;
    }

    credit(&inboxes[vcpu], sender, bytes ? 2 : 1, bytes + XENIO_EVENT_BYTES,
           true);
}

/* Copies start a batch. Maps come a page at a time, and join the one before. */
void xenio_credit_grant(struct xenio_inbox *inboxes, unsigned int nr_vcpus,
                        struct xenio_route *route, uint32_t sender,
                        unsigned int bytes, bool starts_batch)
{
    unsigned int waiting = ACCESS_ONCE(route->bytes);

    if ( starts_batch && waiting )
    {
        unsigned int vcpu = ACCESS_ONCE(route->vcpu);

        ASSERT(vcpu < nr_vcpus);
        credit(&inboxes[vcpu], sender, 1, waiting, nr_vcpus == 1);
        waiting = 0;
    }

    ACCESS_ONCE(route->bytes) = waiting + bytes;
}
