// SPDX-License-Identifier: GPL-2.0-only
/*
 * A set is an array of entries, the most recently used first.  An entry is
 * zero when empty, and empty entries come last.
 *
 * A line has the same set index in every LLC, so one lock, chosen by that
 * index, covers all its copies.  The locks sleep: the host may well have fewer
 * cores than there are vCPU threads.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "cache.h"

#define HOST_LINE 64
#define LOCKS     1024

#define VALID     1u
#define EXCLUSIVE 2u    /* no other LLC has a copy */
#define TAG_SHIFT 2     /* leaves 30 bits: 256 TiB with 4,096 sets */

struct cache {
    unsigned llcs, ways, set_bits;
    uint32_t *entries;
    struct {
        pthread_mutex_t mutex;
    } __attribute__((aligned(HOST_LINE))) locks[LOCKS];
};

static void *alloc_lines(size_t size)
{
    void *p;

    return posix_memalign(&p, HOST_LINE, size) ? NULL : memset(p, 0, size);
}

struct cache *cache_new(unsigned llcs, unsigned sets, unsigned ways)
{
    struct cache *cache = alloc_lines(sizeof(*cache));

    if (!cache) {
        return NULL;
    }
    cache->entries = alloc_lines(sizeof(uint32_t) * llcs * sets * ways);
    if (!cache->entries) {
        free(cache);
        return NULL;
    }
    cache->llcs = llcs;
    cache->ways = ways;
    cache->set_bits = __builtin_ctz(sets);
    for (unsigned i = 0; i < LOCKS; i++) {
        pthread_mutex_init(&cache->locks[i].mutex, NULL);
    }
    return cache;
}

static uint32_t *set_of(const struct cache *cache, unsigned llc, size_t index)
{
    return cache->entries +
           (((size_t)llc << cache->set_bits) + index) * cache->ways;
}

/* The fast path reads a set's first entry without the lock. */
static void put(uint32_t *slot, uint32_t entry)
{
    __atomic_store_n(slot, entry, __ATOMIC_RELAXED);
}

static int find(const struct cache *cache, const uint32_t *set, uint32_t key)
{
    for (unsigned way = 0; way < cache->ways && set[way]; way++) {
        if ((set[way] & ~EXCLUSIVE) == key) {
            return way;
        }
    }
    return -1;
}

/* Overwrite @way by ageing the entries before it, and put @entry first. */
static void promote(uint32_t *set, unsigned way, uint32_t entry)
{
    for (; way > 0; way--) {
        set[way] = set[way - 1];
    }
    put(&set[0], entry);
}

static void invalidate(const struct cache *cache, uint32_t *set, unsigned way)
{
    for (; way + 1 < cache->ways; way++) {
        put(&set[way], set[way + 1]);
    }
    put(&set[way], 0);
}

/* Share or invalidate the other LLCs' copies.  Returns whether any had one. */
static bool snoop(const struct cache *cache, unsigned llc, size_t index,
                  uint32_t key, bool store)
{
    bool found = false;

    for (unsigned other = 0; other < cache->llcs; other++) {
        uint32_t *set = set_of(cache, other, index);
        int way = other == llc ? -1 : find(cache, set, key);

        if (way < 0) {
            continue;
        }
        found = true;
        if (store) {
            invalidate(cache, set, way);
        } else {
            put(&set[way], key);
        }
    }
    return found;
}

static __attribute__((noinline)) enum cache_result
access_slow(struct cache *cache, unsigned llc, size_t index, uint32_t key,
            bool store)
{
    pthread_mutex_t *lock = &cache->locks[index % LOCKS].mutex;
    uint32_t *set = set_of(cache, llc, index);
    enum cache_result result = CACHE_HIT;
    int way;

    pthread_mutex_lock(lock);
    way = find(cache, set, key);
    if (way < 0) {
        bool remote = snoop(cache, llc, index, key, store);

        promote(set, cache->ways - 1, remote && !store ? key : key | EXCLUSIVE);
        result = remote ? CACHE_MISS_REMOTE : CACHE_MISS_MEMORY;
    } else if (store && !(set[way] & EXCLUSIVE)) {
        snoop(cache, llc, index, key, true);
        promote(set, way, key | EXCLUSIVE);
    } else {
        promote(set, way, set[way]);
    }
    pthread_mutex_unlock(lock);
    return result;
}

enum cache_result cache_access(struct cache *cache, unsigned llc,
                               uint64_t line, bool store)
{
    size_t index = line & ((1u << cache->set_bits) - 1);
    uint32_t key = (line >> cache->set_bits) << TAG_SHIFT | VALID;
    uint32_t newest = __atomic_load_n(set_of(cache, llc, index),
                                      __ATOMIC_RELAXED);

    /* These hits change nothing, so they can be ordered before any racer. */
    if (newest == (key | EXCLUSIVE) || (newest == key && !store)) {
        return CACHE_HIT;
    }
    return access_slow(cache, llc, index, key, store);
}
