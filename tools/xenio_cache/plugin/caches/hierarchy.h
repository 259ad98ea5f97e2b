/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A machine's data caches: for each core an L1 and perhaps an L2, and for each
 * group of cores an LLC.  They are write-back and write-invalidate, and no
 * level includes or excludes another.
 *
 * Several worlds see the same accesses, and differ in where a device's writes
 * go.  Only a core's own accesses put lines in its L1, so the L1s are the same
 * in every world, and are kept once.  A hit there costs one look-up.
 *
 * Any thread may call at any time, but only one for each core.
 */
#ifndef METER_HIERARCHY_H
#define METER_HIERARCHY_H

#include "level.h"

#define MAX_WORLDS 8
#define MAX_DEGREE 32      /* so that one access's events fit in a byte */
#define TO_MEMORY  (-1)

struct shape {
    unsigned cores, cores_per_llc;
    struct geometry l1, l2, llc;    /* l2.sets is zero if there is no L2 */
    unsigned prefetch_degree;       /* up to MAX_DEGREE; zero for none */
};

enum event {
    /* Where an access that missed L1 found its line. */
    FROM_L2,
    FROM_LLC,       /* or in the private cache of a core that shares the LLC */
    FROM_REMOTE,    /* in another LLC, or in a private cache under one */
    FROM_MEMORY,

    PREFETCHED,     /* a line was prefetched from either of the last two */
    WRITTEN_BACK,   /* a dirty line went to memory */
    NR_EVENTS
};

struct outcome {
    uint8_t events[MAX_WORLDS][NR_EVENTS];
};

struct hierarchy;

/* Returns NULL when out of memory. */
struct hierarchy *hierarchy_new(const struct shape *shape, unsigned worlds);

/* Forget every line and stream.  No other call may overlap this one. */
void hierarchy_empty(struct hierarchy *hierarchy);

/*
 * Returns false, and leaves @outcome alone, if the core's L1 needed no help: it
 * had the line, and for a store had it dirty.
 */
bool hierarchy_access(struct hierarchy *hierarchy, unsigned core, uint64_t line,
                      bool store, struct outcome *outcome);

/*
 * A device overwrites a line, and every copy goes.  @targets has, for each
 * world, TO_MEMORY or the core into whose L2 the line is injected; into its LLC
 * if it has no L2.
 */
void hierarchy_dma(struct hierarchy *hierarchy, uint64_t line,
                   const int *targets, struct outcome *outcome);

/*
 * The rest are for a replay, which has one world, one thread and a keeper.
 * They add to @outcome.
 */

/* Has a say in what the LLCs keep. */
struct keeper {
    struct ways (*ways)(unsigned llc, bool for_device);
    /* A line has had to go.  Returns whether it is written back. */
    bool (*evicted)(unsigned llc, struct victim victim);
};

void hierarchy_set_keeper(struct hierarchy *hierarchy, const struct keeper *keeper);

/* Overwrite a line in an LLC, in place if it is there.  Every other copy goes. */
void hierarchy_inject(struct hierarchy *hierarchy, unsigned llc, uint64_t line,
                      bool by_device, struct outcome *outcome);

/* Fetch a line as the core's prefetcher would. */
void hierarchy_prefetch(struct hierarchy *hierarchy, unsigned core, uint64_t line,
                        struct outcome *outcome);

/* Where an LLC would find a line: FROM_LLC, FROM_REMOTE or FROM_MEMORY. */
enum event hierarchy_find(struct hierarchy *hierarchy, unsigned llc, uint64_t line);

#endif
