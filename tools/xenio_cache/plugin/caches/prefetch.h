/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A core's stream prefetcher.  It remembers the last L1 miss in each of a few
 * pages.  A miss next to that one is a stream, up or down, and the prefetcher
 * keeps a fixed number of lines ahead of it, as far as the edge of the page.
 */
#ifndef METER_PREFETCH_H
#define METER_PREFETCH_H

#include <stdint.h>

#define PREFETCH_STREAMS 16
#define PAGE_LINES       64

struct prefetcher {
    struct stream {
        uint64_t page;          /* plus one, so that zero is no page */
        int last;               /* the line in the page that missed last */
        int step;               /* 1 or -1; 0 until there is a stream */
    } streams[PREFETCH_STREAMS];    /* the most recently used first */
};

struct prefetch {
    uint64_t line;
    int step;
    unsigned count;
};

/* Learn from a miss, and say which lines to fetch. */
struct prefetch prefetch_after(struct prefetcher *prefetcher, uint64_t line,
                               unsigned degree);

#endif
