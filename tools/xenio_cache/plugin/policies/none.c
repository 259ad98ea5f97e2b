// SPDX-License-Identifier: GPL-2.0-only
/*
 * No DCA: the NIC writes to memory, and the caches lose those lines.
 */
#include "../engine/policy.h"

static int place(const struct packet *packet)
{
    (void)packet;
    return TO_MEMORY;
}

POLICY(.name = "none", .place = place);
