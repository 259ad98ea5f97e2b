// SPDX-License-Identifier: GPL-2.0-only
#include <emmintrin.h>
#include <stdlib.h>

#include "level.h"

#define VECTOR 4    /* entries that one instruction compares */

bool level_init(struct level *level, unsigned caches, struct geometry geometry)
{
    size_t size = (size_t)caches * geometry.sets * geometry.ways;

    level->caches = caches;
    level->ways = geometry.ways;
    level->set_bits = __builtin_ctz(geometry.sets);
    level->entries = calloc(size + VECTOR, sizeof(*level->entries));
    level->order = malloc(size);
    if (!level->entries || !level->order) {
        return false;
    }
    for (size_t i = 0; i < size; i++) {
        level->order[i] = i % geometry.ways;
    }
    return true;
}

/* Most snoops find nothing, and this says so quickly.  It may read too far. */
static bool may_hold(const struct level *level, unsigned first, unsigned end,
                     uint64_t line)
{
    const uint32_t *entries = level_set(level, first, line);
    __m128i wanted = _mm_set1_epi32(level_key(level, line) | ENTRY_DIRTY);
    __m128i dirty = _mm_set1_epi32(ENTRY_DIRTY), found = _mm_setzero_si128();

    for (unsigned i = 0; i < (end - first) * level->ways; i += VECTOR) {
        __m128i some = _mm_loadu_si128((const __m128i *)&entries[i]);

        found |= _mm_cmpeq_epi32(some | dirty, wanted);
    }
    return _mm_movemask_epi8(found);
}

uint64_t level_put(struct level *level, unsigned cache, uint64_t line,
                   bool dirty)
{
    uint32_t *set = level_set(level, cache, line);
    uint8_t *order = level_order(level, cache, line);
    uint32_t key = level_key(level, line), old;
    unsigned chosen = level->ways - 1;
    uint64_t victim = NO_VICTIM;

    /* Its own entry; or else an empty one; or else the oldest. */
    for (unsigned age = 0; age < level->ways; age++) {
        uint32_t entry = set[order[age]];

        if ((entry & ~ENTRY_DIRTY) == key) {
            chosen = age;
            break;
        }
        if (!entry) {
            chosen = age;
        }
    }
    old = set[order[chosen]];
    if ((old & ~ENTRY_DIRTY) == key) {
        key = old;
    } else if (old & ENTRY_DIRTY) {
        victim = (uint64_t)(old >> ENTRY_TAG_SHIFT) << level->set_bits |
                 level_index(level, line);
    }
    __atomic_store_n(&set[order[chosen]], dirty ? key | ENTRY_DIRTY : key,
                     __ATOMIC_RELAXED);
    level_promote(order, chosen);
    return victim;
}

unsigned level_snoop(struct level *level, unsigned first, unsigned end,
                     uint64_t line, bool remove)
{
    uint32_t *entries = level_set(level, first, line);
    uint32_t key = level_key(level, line);
    unsigned count = (end - first) * level->ways, found = 0;

    if (!may_hold(level, first, end, line)) {
        return 0;
    }
    for (unsigned i = 0; i < count; i++) {
        if ((entries[i] & ~ENTRY_DIRTY) == key) {
            found |= entries[i] & (ENTRY_VALID | ENTRY_DIRTY);
            __atomic_store_n(&entries[i], remove ? 0 : key, __ATOMIC_RELAXED);
        }
    }
    return found;
}
