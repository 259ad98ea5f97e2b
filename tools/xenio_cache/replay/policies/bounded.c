// SPDX-License-Identifier: GPL-2.0-only
/*
 * Su et al. conclude that what DCA sends to the LLC should not exceed a quarter
 * of it (section IV.D).  They give no mechanism.  Here a packet's line goes to
 * memory while that share of the LLC holds lines that nobody has read yet.
 */
#include "../policy.h"

static unsigned percent = 25;
static uint64_t turned_away;

static bool admits(const struct nic_line *line)
{
    uint64_t room = (uint64_t)model.shape.llc.sets * model.shape.llc.ways * percent / 100;
    bool full = line->role != STATUS_LINE && model.unread[line->arrival->llc] >= room;

    turned_away += full;
    return !full;
}

REPLAY_POLICY(
    .name = "bounded",
    .summary = "Injects until unread lines fill a share of the LLC",
    PARAMETERS(NUMBER("percent", percent, 0, 100, "that share")),
    COUNTERS(COUNTER(turned_away)),
    .injects = true, .admits = admits);
