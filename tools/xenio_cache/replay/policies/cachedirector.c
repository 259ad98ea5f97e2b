// SPDX-License-Identifier: GPL-2.0-only
/*
 * Farshin's CacheDirector (section 2.2).  The LLC is in slices on a ring, a hash
 * of the address picks a line's slice, and a hit costs more for each hop.  The
 * driver places each buffer so that its first line is in the consumer's slice.
 *
 * A capture's addresses cannot move, so this overrides the hash for that line.
 * Slices differ only in their cost, whose mean is the machine's for the LLC.
 * With lines=0 the LLC is sliced and nothing is placed, which is the baseline.
 *
 * It brings ddio with it, unless that would clash with another policy.
 */
#include "../policy.h"

enum { DRIVER, GUEST };

/* The Xeon E5-2667 v3 of section 2.1.2. */
static unsigned slices = 8, spread = 20, nr_lines = 1, consumer;
static uint64_t header_hits, header_cycles;

#define MAX_SLICES 64

static uint8_t *placed;                 /* by line: its slice plus one, or zero */
static int extra_cycles[MAX_SLICES];    /* by how far round the ring a slice is */

static const char *start(void)
{
    unsigned sum = 0;

    for (unsigned n = 0; n < slices; n++) {
        unsigned hops = n < slices - n ? n : slices - n;

        sum += extra_cycles[n] = spread * hops / (slices / 2);
    }
    for (unsigned n = 0; n < slices; n++) {
        extra_cycles[n] -= (sum + slices / 2) / slices;
    }
    placed = allocate_by_line(sizeof(*placed));
    if ((int)model.cycles.llc + extra_cycles[0] < (int)model.cycles.l1) {
        return "with that spread=, the nearest slice would be quicker than L1";
    }
    return NULL;
}

static unsigned slice_at(unsigned core)
{
    return core % model.shape.cores_per_llc * slices / model.shape.cores_per_llc;
}

/* Intel's hash is not published.  Like it, this sends neighbours far apart. */
static unsigned slice_of(uint64_t line)
{
    uint64_t hash = line * UINT64_C(0x9e3779b97f4a7c15) >> 32;

    return placed[line] ? placed[line] - 1u : hash * slices >> 32;
}

static void wrote(const struct nic_line *line, bool injected)
{
    static unsigned so_far;     /* of the frame's lines */
    const struct arrival *arrival = line->arrival;
    bool for_guest = consumer == GUEST && arrival->guest_core >= 0;
    unsigned core = for_guest ? (unsigned)arrival->guest_core : arrival->interrupt_core;

    (void)injected;
    if (line->role != STATUS_LINE) {
        so_far = line->role == HEADER_LINE && !line->index ? 0 : so_far + 1;
        placed[line->line] = so_far < nr_lines ? slice_at(core) + 1 : 0;
    }
}

static void missed_l1(struct cpu_access *access)
{
    const struct line_state *state = &model.lines[access->line];
    int extra;

    if (!access->outcome->events[0][FROM_LLC]) {
        return;
    }
    extra = extra_cycles[(slice_of(access->line) + slices - slice_at(access->core)) % slices];
    access->cycles += extra;
    if (state->from_nic && !state->payload) {
        header_hits++;
        header_cycles += model.cycles.llc + extra;
    }
}

REPLAY_POLICY(
    .name = "cachedirector",
    .summary = "Slices the LLC, and puts a frame's first line in its consumer's slice",
    PARAMETERS(NUMBER("slices", slices, 2, MAX_SLICES, "in each LLC"),
               NUMBER("spread", spread, 0, 1000, "cycles from the nearest to the furthest"),
               NUMBER("lines", nr_lines, 0, 1024, "of each frame that are placed"),
               WORD("consumer", consumer, "whose slice they go to", "driver", "guest")),
    COUNTERS(COUNTER(header_hits), COUNTER(header_cycles)),
    .injects = true, .builds_on = "ddio", .start = start, .wrote = wrote,
    .missed_l1 = missed_l1);
