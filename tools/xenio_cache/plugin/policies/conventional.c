// SPDX-License-Identifier: GPL-2.0-only
/*
 * Conventional DCA: into the core that takes the queue's interrupts.
 */
#include "../engine/policy.h"

static int place(const struct packet *packet)
{
    return packet->interrupt_core;
}

POLICY(.name = "conventional", .place = place);
