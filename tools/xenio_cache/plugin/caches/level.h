/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One level of the hierarchy: equal set-associative caches with LRU
 * replacement.  It knows nothing of coherence, and takes no lock.
 *
 * Entries never move, and their ages are kept apart from them.  So a cache's
 * owner can hit in it while another thread cleans or removes an entry.
 */
#ifndef METER_LEVEL_H
#define METER_LEVEL_H

#include <emmintrin.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LEVEL_MAX_WAYS 64
#define LEVEL_VECTOR   4        /* entries that one instruction compares */

/* An entry is zero when empty. */
#define ENTRY_VALID     1u
#define ENTRY_DIRTY     2u
#define ENTRY_TAG_SHIFT 2       /* leaves 30 bits: 4 TiB with 64 sets */

#define NO_VICTIM UINT64_MAX

struct geometry {
    unsigned sets;              /* a power of two */
    unsigned ways;
};

struct level {
    unsigned caches, ways, set_bits;
    uint32_t *entries;          /* by set, cache and way: a snoop is one sweep */
    uint32_t *times;            /* by cache and set: see level_times() */
};

/* Sets of ways, a bit for each. */
struct ways {
    uint64_t allowed;           /* where a new line may go; at least one */
    uint64_t fifo;              /* where a hit does not make a line newer */
};

#define ANY_WAY ((struct ways){ UINT64_MAX, 0 })

struct victim {
    uint64_t line;              /* or NO_VICTIM */
    bool dirty;
};

/* Returns false when out of memory. */
bool level_init(struct level *level, unsigned caches, struct geometry geometry);
void level_empty(struct level *level);

/*
 * Make @line the newest of its set, and dirty if @dirty.  Returns the dirty
 * line that had to go, or NO_VICTIM.
 */
uint64_t level_put(struct level *level, unsigned cache, uint64_t line,
                   bool dirty);

/* The same within @ways.  Returns the line that had to go, dirty or not. */
struct victim level_put_in(struct level *level, unsigned cache, uint64_t line,
                           bool dirty, struct ways ways);

/*
 * Clean or remove the copies of @line in caches @first up to @end.  Returns
 * zero if there were none, and has ENTRY_DIRTY set if one was dirty.
 */
unsigned level_snoop(struct level *level, unsigned first, unsigned end,
                     uint64_t line, bool remove);

static inline size_t level_index(const struct level *level, uint64_t line)
{
    return line & ((1u << level->set_bits) - 1);
}

static inline uint32_t level_key(const struct level *level, uint64_t line)
{
    return (line >> level->set_bits) << ENTRY_TAG_SHIFT | ENTRY_VALID;
}

static inline uint32_t *level_set(const struct level *level, unsigned cache,
                                  uint64_t line)
{
    return level->entries +
           (level_index(level, line) * level->caches + cache) * level->ways;
}

/* When each way was last used, and then the set's clock, which may wrap. */
static inline uint32_t *level_times(const struct level *level, unsigned cache,
                                    uint64_t line)
{
    size_t set = ((size_t)cache << level->set_bits) + level_index(level, line);

    return level->times + set * (level->ways + 1);
}

static inline void level_use(struct level *level, unsigned cache, uint64_t line,
                             unsigned way)
{
    uint32_t *times = level_times(level, cache, line);

    times[way] = ++times[level->ways];
}

/* A bit for each of the next LEVEL_VECTOR entries that has @key, dirty or not. */
static inline unsigned level_compare(const uint32_t *entries, uint32_t key)
{
    __m128i some = _mm_loadu_si128((const __m128i *)entries);
    __m128i equal = _mm_cmpeq_epi32(some | _mm_set1_epi32(ENTRY_DIRTY),
                                    _mm_set1_epi32(key | ENTRY_DIRTY));

    return _mm_movemask_ps(_mm_castsi128_ps(equal));
}

/* The first way that has @key, or level->ways.  No branch depends on which. */
static inline unsigned level_way(const struct level *level, const uint32_t *set,
                                 uint32_t key)
{
    uint64_t found = 0;
    unsigned way;

    for (way = 0; way < level->ways; way += LEVEL_VECTOR) {
        found |= (uint64_t)level_compare(set + way, key) << way;
    }
    way = found ? __builtin_ctzll(found) : LEVEL_MAX_WAYS;
    return way < level->ways ? way : level->ways;
}

/* The entry of @line, or zero.  With @use, a line that is found is the newest. */
static inline uint32_t level_find(struct level *level, unsigned cache,
                                  uint64_t line, bool use)
{
    const uint32_t *set = level_set(level, cache, line);
    unsigned way = level_way(level, set, level_key(level, line));

    if (way == level->ways) {
        return 0;
    }
    if (use) {
        level_use(level, cache, line, way);
    }
    return __atomic_load_n(&set[way], __ATOMIC_RELAXED);
}

#endif
