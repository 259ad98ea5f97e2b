/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The traffic signal: who does I/O with whom.
 *
 * Only what a backend does is counted, so a guest cannot pass for an I/O guest
 * by sending events. Any domain can be a backend, but only on ports that it was
 * offered and pages that it was granted, and never to the hardware domain.
 *
 * This runs for each event and each batch of grant copies. It takes no lock,
 * and looks at a fixed number of slots. A signal that finds none is dropped.
 */

#include "xenio.h"

static bool listening(const struct domain *d)
{
    return d->xenio && d->xenio->backend &&
           (xenio_params.enabled[XENIO_cosched] ||
            xenio_params.enabled[XENIO_steal] ||
            xenio_params.enabled[XENIO_boost]);
}

static struct xenio_slot *find_slot(struct xenio_vcpu *target, uint32_t sender)
{
    struct xenio_slot *slot, *end = target->slots + XENIO_LINKS;

    for ( slot = target->slots; slot < end; slot++ )
        if ( ACCESS_ONCE(slot->sender) == sender )
            return slot;

    for ( slot = target->slots; slot < end; slot++ )
        if ( !ACCESS_ONCE(slot->sender) && !cmpxchg(&slot->sender, 0, sender) )
            return slot;

    return NULL;
}

static void count_signal(const struct vcpu *curr, struct xenio_domain *xd,
                         unsigned int vcpu_id)
{
    struct xenio_vcpu *self = xenio_vcpu(curr);
    struct xenio_slot *slot;

    slot = find_slot(&xd->vcpu[vcpu_id],
                     XENIO_KEY(curr->domain->domain_id, curr->vcpu_id));
    if ( slot )
        ACCESS_ONCE(slot->signals) = slot->signals + 1;
    ACCESS_ONCE(self->sent) = self->sent + 1;
}

static void signal_frontend(const struct vcpu *curr, struct xenio_domain *xd,
                            unsigned int vcpu_id)
{
    count_signal(curr, xd, vcpu_id);

    if ( unlikely(!xd->heard) )
        xenio_heard(xd);
    if ( unlikely(!curr->domain->xenio->heard) )
        xenio_heard(curr->domain->xenio);
}

static bool may_be_frontend(const struct domain *rd)
{
    return rd->xenio && rd->xenio->nr_vcpus && !is_hardware_domain(rd);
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
    const struct vcpu *curr = current;
    struct xenio_domain *xd = rd->xenio;

    /* Xen also sends events on behalf of domains that are not running. */
    if ( ld != curr->domain || !listening(ld) || !xd ||
         vcpu_id >= xd->nr_vcpus )
        return;

    if ( ld == rd )
    {
        if ( xd->tracked && vcpu_id != curr->vcpu_id )
            count_signal(curr, xd, vcpu_id);
    }
    else if ( may_be_frontend(rd) )
    {
        xenio_vcpu(curr)->last_target = XENIO_KEY(rd->domain_id, vcpu_id);
        if ( xd->last_signalled != vcpu_id )
            ACCESS_ONCE(xd->last_signalled) = vcpu_id;
        signal_frontend(curr, xd, vcpu_id);
    }
}

/*
 * The busiest rings send the fewest events, so grants count too. A grant names
 * no vCPU: take the one that this backend vCPU, or else any, signalled last.
 */
void xenio_grant_used(const struct domain *rd)
{
    const struct vcpu *curr = current;
    struct xenio_domain *xd = rd->xenio;
    uint32_t last;

    if ( rd == curr->domain || !listening(curr->domain) ||
         !may_be_frontend(rd) )
        return;

    /* The id may by now be that of a domain with fewer vCPUs. */
    last = xenio_vcpu(curr)->last_target;
    signal_frontend(curr, xd,
                    XENIO_KEY_DOMID(last) == rd->domain_id &&
                    XENIO_KEY_VCPU(last) < xd->nr_vcpus
                    ? XENIO_KEY_VCPU(last) : ACCESS_ONCE(xd->last_signalled));
}
