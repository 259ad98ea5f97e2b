/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The arithmetic of lending: each I/O vCPU of a domain may have
 *
 *     what the idle vCPUs offer / number of I/O vCPUs
 *
 * and the idle vCPUs pay exactly what was taken, in proportion to their means.
 */

#include "policy.h"

/* The most that a donor with this balance gives. */
unsigned int xenio_offer(int balance)
{
    return (uint64_t)max(balance, 0) * XENIO_OFFER / 100;
}

/* What one receiver gets of the sum of all offers. */
unsigned int xenio_share(unsigned int offered, unsigned int receivers,
                         unsigned int need)
{
    return min(offered / receivers, need);
}

/*
 * What one donor pays. *offered and *owed start as the sums of all offers and
 * of all shares. Both are zero once every donor has paid.
 */
unsigned int xenio_debit(unsigned int offer, unsigned int *offered,
                         unsigned int *owed)
{
    unsigned int debit;

    ASSERT(offer <= *offered && *owed <= *offered);
    if ( !offer )
        return 0;

    debit = DIV_ROUND_UP((uint64_t)*owed * offer, *offered);
    *offered -= offer;
    *owed -= debit;

    return debit;
}
