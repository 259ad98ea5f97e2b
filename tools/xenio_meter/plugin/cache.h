/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A coherent model of the last-level caches: set-associative, LRU and
 * write-invalidate.  Any thread may use it at any time.
 */
#ifndef METER_CACHE_H
#define METER_CACHE_H

#include <stdbool.h>
#include <stdint.h>

#define CACHE_LINE_SHIFT 6

enum cache_result {
    CACHE_HIT,
    CACHE_MISS_MEMORY,  /* no LLC held the line */
    CACHE_MISS_REMOTE,  /* another LLC held it, clean or dirty */
};

struct cache;

/* @sets must be a power of two.  Returns NULL when out of memory. */
struct cache *cache_new(unsigned llcs, unsigned sets, unsigned ways);

/* @line is a physical address shifted right by CACHE_LINE_SHIFT. */
enum cache_result cache_access(struct cache *cache, unsigned llc,
                               uint64_t line, bool store);

#endif
