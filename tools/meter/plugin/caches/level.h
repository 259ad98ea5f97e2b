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

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LEVEL_MAX_WAYS 64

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
    uint8_t *order;             /* by cache and set: ways, the newest first */
};

/* Returns false when out of memory. */
bool level_init(struct level *level, unsigned caches, struct geometry geometry);

/*
 * Make @line the newest of its set, and dirty if @dirty.  Returns the dirty
 * line that had to go, or NO_VICTIM.
 */
uint64_t level_put(struct level *level, unsigned cache, uint64_t line,
                   bool dirty);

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

static inline uint8_t *level_order(const struct level *level, unsigned cache,
                                   uint64_t line)
{
    size_t set = ((size_t)cache << level->set_bits) + level_index(level, line);

    return level->order + set * level->ways;
}

static inline void level_promote(uint8_t *order, unsigned age)
{
    uint8_t moved = order[age];

    for (unsigned i = 0; i <= age; i++) {
        uint8_t next = order[i];

        order[i] = moved;
        moved = next;
    }
}

/* The entry of @line, or zero.  With @use, a line that is found is the newest. */
static inline uint32_t level_find(struct level *level, unsigned cache,
                                  uint64_t line, bool use)
{
    const uint32_t *set = level_set(level, cache, line);
    uint8_t *order = level_order(level, cache, line);
    uint32_t key = level_key(level, line);

    for (unsigned age = 0; age < level->ways; age++) {
        uint32_t entry = __atomic_load_n(&set[order[age]], __ATOMIC_RELAXED);

        if ((entry & ~ENTRY_DIRTY) == key) {
            if (use && age) {
                level_promote(order, age);
            }
            return entry;
        }
    }
    return 0;
}

#endif
