/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Zeroed memory that lasts as long as the program, which ends if there is none.
 */
#ifndef REPLAY_MEMORY_H
#define REPLAY_MEMORY_H

#include <err.h>
#include <stdlib.h>

#include "../plugin/capture/format.h"
#include "reserve.h"

#define LINE_BYTES 64

static inline void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);

    if (!memory) {
        errx(1, "out of memory");
    }
    return memory;
}

/* An array by line.  Only what is written costs memory, so the host's RAM bounds it. */
static inline void *allocate_by_line(size_t size)
{
    void *memory = reserve(size * CAPTURE_MAX_LINES);

    if (!memory) {
        err(1, "cannot reserve addresses for a table of lines");
    }
    return memory;
}

#endif
