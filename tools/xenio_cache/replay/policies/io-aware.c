// SPDX-License-Identifier: GPL-2.0-only
/*
 * Liao's I/O-aware LLC (section 5.2.3).  The first ways are the NIC's alone, and
 * FIFO.  Each period, they gain a way if too many of their lines were replaced
 * unread, or lose one if the NIC wrote too few.  A payload line that has been
 * read is dead, and is replaced without a write-back.
 *
 * The period is ten interrupts, of 64 packets each in Table 5.4.  A capture has
 * no interrupts, so this counts packets.
 *
 * The first quota is section 5.2.4's, and the thresholds are section 5.2.3's.  A
 * line that is in the CPUs' ways already is updated there (Table 5.3).  The thesis
 * also gives the driver one contiguous pool of buffers; a capture keeps Linux's.
 */
#include "../policy.h"

static unsigned least_ways = 1, period = 640, grow = 50, shrink = 50, discard = true;
static uint64_t grown, shrunk, discarded, replaced_unread, way_packets;

static struct partition {
    unsigned ways, packets;
    uint64_t written, replaced_unread;
} partitions[CAPTURE_MAX_CORES];    /* by LLC */

static const char *start(void)
{
    for (unsigned llc = 0; llc < model.llcs; llc++) {
        partitions[llc].ways = least_ways;
    }
    return least_ways < model.shape.llc.ways ? NULL : "ways= must leave the CPUs one";
}

static struct ways ways(unsigned llc, bool for_nic)
{
    uint64_t io = FIRST_WAYS(partitions[llc].ways);

    return (struct ways){ for_nic ? io : ~io, io };
}

static void end_period(struct partition *p)
{
    uint64_t quota = (uint64_t)p->ways * model.shape.llc.sets;

    if (p->replaced_unread * 100 > quota * grow) {
        if (p->ways + 1 < model.shape.llc.ways) {
            p->ways++;
            grown++;
        }
    } else if (p->written * 100 < quota * shrink && p->ways > least_ways) {
        p->ways--;
        shrunk++;
    }
    *p = (struct partition){ .ways = p->ways };
}

static void arrives(const struct arrival *arrival)
{
    if (arrival->llc != TO_MEMORY) {
        struct partition *p = &partitions[arrival->llc];

        if (p->packets == period) {
            end_period(p);
        }
        p->packets++;
        way_packets += p->ways;
    }
}

static void wrote(const struct nic_line *line, bool injected)
{
    if (injected) {
        partitions[line->arrival->llc].written++;
    }
}

static bool evicts(const struct eviction *eviction)
{
    const struct line_state *state = eviction->state;
    bool of_packet = eviction->by_nic && state->from_nic;
    bool dead = discard && of_packet && state->payload && !state->unread && eviction->dirty;

    partitions[eviction->llc].replaced_unread += of_packet && state->unread;
    replaced_unread += of_packet && state->unread;
    discarded += dead;
    return dead;
}

REPLAY_POLICY(
    .name = "io-aware",
    .summary = "Keeps a FIFO partition of the LLC for the NIC, with a quota that adapts",
    PARAMETERS(
        NUMBER("ways", least_ways, 1, LEVEL_MAX_WAYS - 1, "the quota at first, and at least"),
        NUMBER("period", period, 1, 1000000, "packets between changes of the quota"),
        NUMBER("grow", grow, 0, 1000, "percent of the quota replaced unread, to gain a way"),
        NUMBER("shrink", shrink, 0, 1000, "percent of the quota written, to keep its ways"),
        SWITCH("discard", discard, "payload that has been read is not written back")),
    COUNTERS(COUNTER(grown), COUNTER(shrunk), COUNTER(discarded), COUNTER(replaced_unread),
             COUNTER(way_packets)),
    .injects = true, .start = start, .ways = ways, .arrives = arrives, .wrote = wrote,
    .evicts = evicts);
