/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The data-movement engine, and the caches that it feeds: one world for each
 * policy.  It needs nothing of QEMU but the machine's RAM.
 *
 * Plugins are not told of DMA.  So before each access of a CPU, the engine
 * looks for new entries in the NIC's receive rings.  A driver must read a ring
 * before it reads a packet or reuses a descriptor, so the engine is never late.
 */
#ifndef METER_ENGINE_H
#define METER_ENGINE_H

#include <stdio.h>

#include "../caches/hierarchy.h"
#include "../capture/spool.h"
#include "ring.h"

enum access_kind {
    NIC_READ,       /* a load of a packet's line that the NIC wrote last */
    OTHER_READ,
    WRITE,
    NR_KINDS
};

struct access {
    struct outcome outcome;
    enum access_kind kind;
};

/* Returns NULL, or what is wrong. */
const char *engine_init(const struct shape *shape);

/* As hierarchy_access(). */
bool engine_access(unsigned core, uint64_t line, bool store,
                   struct access *access);

/* The same, for when the spool is open. */
bool engine_capture_access(unsigned core, uint64_t line, bool store,
                           const struct origin *origin, struct access *access);

/* The rest need every vCPU to be paused. */

/* Watch a ring from now on.  Returns NULL, or what is wrong. */
const char *engine_add_ring(struct ring ring);
void engine_forget_rings(void);

void engine_start(void);

/*
 * Open the spool, and empty the caches, so that a replay begins as they do.
 * These two return NULL, or what is wrong.
 */
const char *engine_begin_capture(const char *path);
const char *engine_end_capture(void);

/*
 * In hexadecimal, and then the timeline:
 *
 *   policy NAME WRITTEN_BACK   for each world: what its injections evicted
 *   nic LINES UNREADABLE       lines of packets; used entries that were skipped
 */
void engine_print(FILE *out);

#endif
