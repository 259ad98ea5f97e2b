// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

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

static unsigned oldest_way(const uint32_t *times, unsigned ways)
{
    uint64_t oldest = 0;    /* an age, and below it its way */

    for (unsigned way = 0; way < ways; way++) {
        uint64_t each = (uint64_t)(times[ways] - times[way]) * LEVEL_MAX_WAYS + way;

        oldest = each > oldest ? each : oldest;
    }
    return oldest % LEVEL_MAX_WAYS;
}

uint64_t level_put(struct level *level, unsigned cache, uint64_t line,
                   bool dirty)
{
    uint32_t *set = level_set(level, cache, line);
    uint32_t key = level_key(level, line);
    unsigned way = level_way(level, set, key);
    uint64_t victim = NO_VICTIM;

    /* Its own entry; or else an empty one; or else the oldest. */
    if (way < level->ways) {
        key = set[way];
    } else if ((way = level_way(level, set, 0)) == level->ways) {
        way = oldest_way(level_times(level, cache, line), level->ways);
        if (set[way] & ENTRY_DIRTY) {
            victim = (uint64_t)(set[way] >> ENTRY_TAG_SHIFT) << level->set_bits |
                     level_index(level, line);
        }
    }
    __atomic_store_n(&set[way], dirty ? key | ENTRY_DIRTY : key, __ATOMIC_RELAXED);
    level_use(level, cache, line, way);
    return victim;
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
