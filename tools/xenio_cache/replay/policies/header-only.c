// SPDX-License-Identifier: GPL-2.0-only
/*
 * Su et al.'s choice for a small cache (section III.B): descriptors and headers
 * are injected, and the payload goes to memory.
 *
 * The headers are virtio's, Ethernet and VLAN, IPv4 or IPv6, and TCP or UDP.
 */
#include "../policy.h"

static unsigned payload_lines;

static bool admits(const struct nic_line *line)
{
    return line->role != PAYLOAD_LINE || line->index < payload_lines;
}

REPLAY_POLICY(
    .name = "header-only",
    .summary = "Injects descriptors and headers alone",
    PARAMETERS(NUMBER("payload", payload_lines, 0, 1024, "lines of it to inject as well")),
    .injects = true, .admits = admits);
