/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The traffic signal: which events and grants count, as policy-signal.c credits
 * them.
 *
 * Only what a backend does is counted, so a guest cannot pass for an I/O guest
 * by sending events. Any domain can be a backend, but only on ports that it was
 * offered and pages that it was granted, and never to the hardware domain.
 *
 * This runs for each event, each map and each batch of copies. It takes no lock
 * unless it starts the planner, and looks at a fixed number of slots.
 */

#include "xenio.h"

static bool listening(const struct domain *d)
{
    return d->xenio && d->xenio->backend &&
           (xenio_params.enabled[XENIO_cosched] ||
            xenio_params.enabled[XENIO_steal] ||
            xenio_params.enabled[XENIO_boost]);
}

static bool may_be_frontend(const struct domain *rd)
{
    return rd->xenio && rd->xenio->nr_vcpus && !is_hardware_domain(rd);
}

/* A trickle, such as a LAN's broadcasts, does not get a domain tracked. */
static bool is_heard(const struct domain *rd)
{
    struct xenio_domain *xd = rd->xenio;
    s_time_t now, began;

    if ( likely(xenio_is_tracked(rd)) )
        return true;

    if ( ++ACCESS_ONCE(xd->clump) <= XENIO_CLUMP )
        return false;

    now = NOW();
    began = ACCESS_ONCE(xd->clump_began);
    ACCESS_ONCE(xd->clump) = 0;
    ACCESS_ONCE(xd->clump_began) = now;
    if ( now - began >= MILLISECS(XENIO_BRIEF_MS) )
        return false;

    xenio_track(rd);

    return true;
}

/* Returns the current vCPU's key. */
static uint32_t count_sent(unsigned int bytes)
{
    const struct vcpu *curr = current;

    ACCESS_ONCE(xenio_vcpu(curr)->sent_bytes) += bytes;

    return XENIO_KEY(curr->domain->domain_id, curr->vcpu_id);
}

void xenio_evtchn_bound(struct domain *ld, struct evtchn *lchn,
                        const struct domain *rd, struct evtchn *rchn)
{
    lchn->u.interdomain.backend = true;
    rchn->u.interdomain.backend = false;

    if ( ld != rd && ld->xenio && may_be_frontend(rd) )
        ld->xenio->backend = true;
}

void xenio_evtchn_sent(const struct domain *ld, const struct domain *rd,
                       unsigned int vcpu_id)
{
    struct xenio_domain *xd = rd->xenio;
    uint32_t sender;

    /* Xen also sends events on behalf of domains that are not running. */
    if ( ld != current->domain || !listening(ld) || !xd ||
         vcpu_id >= xd->nr_vcpus )
        return;

    if ( ld == rd )
    {
        if ( vcpu_id != current->vcpu_id && xenio_is_tracked(rd) )
            xenio_credit_event(xd->inboxes, NULL, count_sent(XENIO_EVENT_BYTES),
                               vcpu_id);
    }
    else if ( may_be_frontend(rd) )
    {
        sender = count_sent(XENIO_EVENT_BYTES);
        if ( is_heard(rd) )
            xenio_credit_event(xd->inboxes, &xd->routes[sender % XENIO_LINKS],
                               sender, vcpu_id);
    }
}

static void grant_used(const struct domain *rd, unsigned int bytes,
                       bool starts_batch)
{
    struct xenio_domain *xd = rd->xenio;
    uint32_t sender;

    if ( rd == current->domain || !listening(current->domain) ||
         !may_be_frontend(rd) )
        return;

    sender = count_sent(bytes);
    if ( is_heard(rd) )
        xenio_credit_grant(xd->inboxes, xd->nr_vcpus,
                           &xd->routes[sender % XENIO_LINKS], sender, bytes,
                           starts_batch);
}

void xenio_grant_mapped(const struct domain *rd)
{
    grant_used(rd, PAGE_SIZE, false);
}

/* From one guest to another, the copy touches the pages of both. */
void xenio_grants_copied(const struct domain *from, const struct domain *to,
                         unsigned int bytes)
{
    grant_used(from, bytes, true);
    if ( to != from )
        grant_used(to, bytes, true);
}
