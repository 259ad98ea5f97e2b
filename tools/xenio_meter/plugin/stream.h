/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Recognises a streamed miss, most of whose cost a prefetcher would hide: it is
 * on the line after one of the CPU's last few misses, in the same page.
 */
#ifndef METER_STREAM_H
#define METER_STREAM_H

#include <stdbool.h>
#include <stdint.h>

#include "cache.h"

#define STREAM_MISSES     8
#define STREAM_PAGE_LINES (4096 >> CACHE_LINE_SHIFT)

struct stream {
    uint64_t next[STREAM_MISSES];   /* the line after each */
    unsigned oldest;
};

/* Notes a miss on this physical line, and returns whether it is streamed. */
static inline bool stream_miss(struct stream *stream, uint64_t line)
{
    bool streamed = false;

    for (unsigned i = 0; i < STREAM_MISSES; i++) {
        streamed |= stream->next[i] == line;
    }
    stream->next[stream->oldest++ % STREAM_MISSES] = line + 1;
    return streamed && line % STREAM_PAGE_LINES;
}

#endif
