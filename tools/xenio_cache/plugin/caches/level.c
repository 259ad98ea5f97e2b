// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>

#include "level.h"

bool level_init(struct level *level, unsigned caches, struct geometry geometry)
{
    size_t sets = (size_t)caches * geometry.sets;

    level->caches = caches;
    level->ways = geometry.ways;
    level->set_bits = __builtin_ctz(geometry.sets);
    /* A comparison may read past the last entry. */
    level->entries = calloc(sets * geometry.ways + LEVEL_VECTOR, sizeof(uint32_t));
    level->times = calloc(sets * (geometry.ways + 1), sizeof(uint32_t));
    return level->entries && level->times;
}

void level_empty(struct level *level)
{
    size_t sets = (size_t)level->caches << level->set_bits;

    memset(level->entries, 0, sets * level->ways * sizeof(uint32_t));
}

/* Of the @allowed ways, the first that is empty, or else the oldest. */
static unsigned way_to_fill(const uint32_t *set, const uint32_t *times,
                            unsigned ways, uint64_t allowed)
{
    uint64_t oldest = 0;    /* an age, and below it its way */

    for (unsigned way = 0; way < ways; way++) {
        uint64_t each = (uint64_t)(times[ways] - times[way]) * LEVEL_MAX_WAYS + way;

        if (allowed >> way & 1) {
            if (!set[way]) {
                return way;
            }
            oldest = each > oldest ? each : oldest;
        }
    }
    return oldest % LEVEL_MAX_WAYS;
}

struct victim level_put_in(struct level *level, unsigned cache, uint64_t line,
                           bool dirty, struct ways ways)
{
    uint32_t *set = level_set(level, cache, line);
    uint32_t key = level_key(level, line);
    unsigned way = level_way(level, set, key);
    struct victim victim = { NO_VICTIM, false };
    bool hit = way < level->ways;

    if (hit) {
        key = set[way];
    } else {
        way = way_to_fill(set, level_times(level, cache, line), level->ways,
                          ways.allowed);
        if (set[way]) {
            victim.line = (uint64_t)(set[way] >> ENTRY_TAG_SHIFT) << level->set_bits |
                          level_index(level, line);
            victim.dirty = set[way] & ENTRY_DIRTY;
        }
    }
    __atomic_store_n(&set[way], dirty ? key | ENTRY_DIRTY : key, __ATOMIC_RELAXED);
    if (!hit || !(ways.fifo >> way & 1)) {
        level_use(level, cache, line, way);
    }
    return victim;
}

uint64_t level_put(struct level *level, unsigned cache, uint64_t line,
                   bool dirty)
{
    struct victim victim = level_put_in(level, cache, line, dirty, ANY_WAY);

    return victim.dirty ? victim.line : NO_VICTIM;
}

unsigned level_snoop(struct level *level, unsigned first, unsigned end,
                     uint64_t line, bool remove)
{
    uint32_t *entries = level_set(level, first, line);
    uint32_t key = level_key(level, line);
    unsigned count = (end - first) * level->ways, found = 0;

    for (unsigned base = 0; base < count; base += LEVEL_VECTOR) {
        unsigned matches = level_compare(entries + base, key);

        for (unsigned i = base; matches && i < count; i++, matches >>= 1) {
            if (matches & 1) {
                found |= entries[i] & (ENTRY_VALID | ENTRY_DIRTY);
                __atomic_store_n(&entries[i], remove ? 0 : key, __ATOMIC_RELAXED);
            }
        }
    }
    return found;
}
