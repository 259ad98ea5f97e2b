// SPDX-License-Identifier: GPL-2.0-only
/*
 * Virtualization-aware DCA: into the core that the map gives for the packet's
 * domain.
 *
 * For a domain that is not running, the thesis picks a random core and has the
 * scheduler wake it there.  A model cannot move a vCPU, and all policies must
 * see the same accesses, so this takes the core where it last ran or will wake.
 */
#include "../engine/policy.h"

static int place(const struct packet *packet)
{
    if (packet->row.f.flags & XENIO_ROW_VALID) {
        return packet->row.f.cpu;
    }
    return packet->interrupt_core;
}

POLICY(.name = "aware", .place = place);
