/* SPDX-License-Identifier: GPL-2.0-only */
/* Uses the lending arithmetic in the order that the hypervisor's steal.c does. */

#include <stdio.h>

#include "host.h"

/* Reads DONORS BALANCE... RECEIVERS NEED..., and prints the debits and the shares. */
void work_out_loans(void)
{
    unsigned int offers[128], donors = argument(), receivers, offered = 0, owed = 0;

    for ( unsigned int i = 0; i < donors; i++ )
        offered += offers[i] = xenio_offer(argument());

    printf("{\"shares\": [");
    receivers = argument();
    for ( unsigned int i = 0; i < receivers; i++ )
    {
        unsigned int share = xenio_share(offered, receivers, argument());

        owed += share;
        printf("%s%u", i ? "," : "", share);
    }

    printf("], \"debits\": [");
    for ( unsigned int i = 0; i < donors; i++ )
        printf("%s%u", i ? "," : "", xenio_debit(offers[i], &offered, &owed));
    puts("]}");

    assert(!offered && !owed);
}
