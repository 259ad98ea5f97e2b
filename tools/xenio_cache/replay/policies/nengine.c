// SPDX-License-Identifier: GPL-2.0-only
/*
 * Liao's NEngine (section 4.1.1) sits beside the LLC.  It injects each packet,
 * preloads its metadata, and moves its payload from line to line without a CPU
 * or an L1, dropping each source line once it is read.  The CPU waits for it.
 *
 * Under Xen it does both copies.  It takes one over from when that reads a line
 * which the NIC or the domain copy wrote, until it reads any other.
 *
 * The thesis's descriptors name an sk_buff and a struct page.  virtio_net has no
 * sk_buff until the frame has come.  So each frame earns that many lines, and
 * they are spent on the misses of the functions that set those structures up.
 * That is the most that a preload could do.
 *
 * A destination line is written without being fetched.  A source outside the LLC
 * is a stream: its first line is a miss, and the rest count as prefetched.
 * Programming the engine is free.  The latency is Table 4.1's, and the six lines
 * of metadata are section 4.1.1's four and two.
 */
#include <string.h>

#include "../policy.h"

#define RING_PACKETS 1024   /* Table 4.1 */

static unsigned latency = 10, metadata_lines = 4 + 2, copy = true, invalidate = true;
static uint64_t preloaded, lines_read, lines_written;

static const char *const metadata_functions[] = {
    "page_to_skb", "receive_mergeable", "receive_buf", "build_skb", "__build_skb",
    "__build_skb_around", "napi_build_skb", "__napi_build_skb", "__napi_alloc_skb", NULL
};

/* A CPU's store makes any line ordinary again. */
enum { ORDINARY, TO_BE_MOVED, MOVED };

static bool *sets_up_metadata;  /* by site */
static uint8_t *stages;         /* by line */
static unsigned earned;

static struct move {
    bool going;
    uint64_t source, destination;   /* the latest lines */
} moves[CAPTURE_MAX_CORES];

static const char *start(void)
{
    stages = allocate_by_line(sizeof(*stages));
    sets_up_metadata = allocate(capture.nr_sites, sizeof(*sets_up_metadata));
    for (unsigned i = 0; i < capture.nr_sites; i++) {
        const struct site *site = &capture.sites[i];

        for (const char *const *name = metadata_functions; *name; name++) {
            /* The compiler adds suffixes, such as .isra.0. */
            sets_up_metadata[i] |= !strcmp(site->owner, "dom0") &&
                                   strcspn(site->function, ".") == strlen(*name) &&
                                   !strncmp(site->function, *name, strlen(*name));
        }
    }
    return NULL;
}

static void arrives(const struct arrival *arrival)
{
    (void)arrival;
    earned += earned < RING_PACKETS * metadata_lines ? metadata_lines : 0;
}

static void wrote(const struct nic_line *line, bool injected)
{
    (void)injected;
    stages[line->line] = copy && line->role != STATUS_LINE ? TO_BE_MOVED : ORDINARY;
}

/* Into the LLC, at no cost but the write-backs. */
static void load(struct cpu_access *access)
{
    hierarchy_prefetch(model.caches, access->core, access->line, access->outcome);
    access->outcome->events[0][PREFETCHED] = 0;
}

static void preload(struct cpu_access *access)
{
    if (earned && sets_up_metadata[access->site - capture.sites] &&
        !model.lines[access->line].from_nic &&
        hierarchy_find(model.caches, access->llc, access->line) != FROM_LLC) {
        load(access);
        earned--;
        preloaded++;
    }
}

static void read_source(struct move *move, struct cpu_access *access)
{
    enum event place = hierarchy_find(model.caches, access->llc, access->line);

    if (invalidate) {
        hierarchy_dma(model.caches, access->line, &(int){ TO_MEMORY }, access->outcome);
    } else {
        load(access);
    }
    /* It knows the length, so it streams as a prefetcher does after the first line. */
    if (place != FROM_LLC) {
        bool streaming = move->going && access->line == move->source + 1;

        access->outcome->events[0][streaming ? PREFETCHED : place]++;
    }
    stages[access->line] = MOVED;
    move->source = access->line;
    access->cycles += latency;
    lines_read++;
}

static void write_destination(struct move *move, struct cpu_access *access)
{
    hierarchy_inject(model.caches, access->llc, access->line, false, access->outcome);
    stages[access->line] = access->site->part == DOMAIN_COPY ? TO_BE_MOVED : ORDINARY;
    move->destination = access->line;
    access->cycles += latency;
    lines_written++;
}

static bool moves_it(struct move *move, struct cpu_access *access)
{
    if (access->store) {
        if (move->going && access->line != move->destination) {
            write_destination(move, access);
        }
        return move->going;
    }
    if (!move->going) {
        move->destination = NO_VICTIM;
    }
    if (stages[access->line] == TO_BE_MOVED) {
        read_source(move, access);
    }
    /* A copy reads a line in several pieces, and the engine in one. */
    return access->line == move->source && stages[access->line] == MOVED;
}

static bool instead(struct cpu_access *access)
{
    struct move *move = &moves[access->core];
    bool was_going = move->going;

    move->going = access->site->part != OTHER_PART && moves_it(move, access);
    if (move->going) {
        access->instructions_saved = was_going ? access->instructions : 0;
        return true;
    }
    if (access->store && stages[access->line] != ORDINARY) {
        stages[access->line] = ORDINARY;
    }
    preload(access);
    return false;
}

REPLAY_POLICY(
    .name = "nengine",
    .summary = "Injects, preloads metadata, copies inside the LLC and drops the source",
    PARAMETERS(NUMBER("latency", latency, 0, 10000, "cycles to read or write a line"),
               NUMBER("metadata", metadata_lines, 0, 64, "lines preloaded for a packet"),
               SWITCH("copy", copy, "the engine moves payload"),
               SWITCH("invalidate", invalidate, "it drops the lines that it has read")),
    COUNTERS(COUNTER(preloaded), COUNTER(lines_read), COUNTER(lines_written)),
    .injects = true, .start = start, .arrives = arrives, .wrote = wrote, .instead = instead);
