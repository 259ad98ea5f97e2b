/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Credit stealing: a domain's idle vCPUs lend to its I/O vCPUs.
 *
 * The planner says who is which. steal-credit.h and steal-credit2.h move what
 * their scheduler deals in, and only ever within the domain.
 */

#include "xenio.h"

static enum xenio_role role_of(const struct vcpu *v)
{
    const struct xenio_node *node = &xenio_vcpu(v)->node;

    /* An offline vCPU could not be busy, so it has no share to lend. */
    if ( !is_vcpu_online(v) )
        return XENIO_ROLE_none;

    if ( node->ran < XENIO_DONOR_LOAD * (XENIO_ONE_CPU / 100) )
        return XENIO_ROLE_donor;

    return node->active ? XENIO_ROLE_receiver : XENIO_ROLE_none;
}

/* Called by the planner, once it has visited the domain's vCPUs. */
void xenio_assign_roles(struct domain *d)
{
    struct xenio_domain *xd = d->xenio;
    bool enabled = xenio_enabled(d, XENIO_steal);
    bool donors = false, receivers = false;
    const struct vcpu *v;

    for_each_vcpu ( d, v )
    {
        enum xenio_role role = enabled ? role_of(v) : XENIO_ROLE_none;

        ACCESS_ONCE(xenio_vcpu(v)->role) = role;
        donors |= role == XENIO_ROLE_donor;
        receivers |= role == XENIO_ROLE_receiver;
    }

    if ( xd->lending != (donors && receivers) )
        ACCESS_ONCE(xd->lending) = donors && receivers;

    /* Credit lends when it next does its accounts. */
    if ( IS_ENABLED(CONFIG_SCHED_CREDIT2) &&
         d->cpupool->sched->sched_id == XEN_SCHEDULER_CREDIT2 &&
         (xd->lending || xd->weights_lent) )
    {
        csched2_lend_weight(d);
        xd->weights_lent = xd->lending;
    }
}

/*
 * Set each vCPU's `loan` to what it gains, or to minus what it gives. They sum
 * to zero. Returns the total that changes hands.
 *
 * Roles and balances may change meanwhile, so each is read once. The planner
 * may call this for credit2 and the accounting timer for credit, but a domain
 * is under one scheduler at a time.
 */
unsigned int xenio_work_out_loans(const struct domain *d,
                                  int (*balance)(const struct vcpu *v),
                                  unsigned int (*need)(const struct vcpu *v))
{
    unsigned int offered = 0, receivers = 0, total = 0, owed;
    const struct vcpu *v;

    for_each_vcpu ( d, v )
    {
        struct xenio_vcpu *xv = xenio_vcpu(v);
        enum xenio_role role = ACCESS_ONCE(xv->role);

        xv->loan = role == XENIO_ROLE_receiver;
        receivers += xv->loan;
        if ( role == XENIO_ROLE_donor )
        {
            unsigned int offer = xenio_offer(balance(v));

            xv->loan = -offer;
            offered += offer;
        }
    }

    for_each_vcpu ( d, v )
    {
        struct xenio_vcpu *xv = xenio_vcpu(v);

        if ( xv->loan > 0 )
        {
            xv->loan = xenio_share(offered, receivers, need(v));
            total += xv->loan;
        }
    }

    owed = total;
    for_each_vcpu ( d, v )
    {
        struct xenio_vcpu *xv = xenio_vcpu(v);

        if ( xv->loan < 0 )
            xv->loan = -xenio_debit(-xv->loan, &offered, &owed);
    }
    ASSERT(!owed);

    return total;
}

/* Record the loans that were just made. */
void xenio_book_loans(const struct domain *d, unsigned int counter)
{
    const struct vcpu *v;

    for_each_vcpu ( d, v )
    {
        struct xenio_vcpu *xv = xenio_vcpu(v);

        if ( xv->loan > 0 )
        {
            xv->borrowed += xv->loan;
            xenio_count(counter, xv->loan);
        }
        else
            xv->lent += -xv->loan;

        if ( xv->loan )
            TRACE_TIME(TRC_XENIO_LOAN, d->domain_id, v->vcpu_id, xv->loan, 0);
    }
}
