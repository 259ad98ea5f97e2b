// SPDX-License-Identifier: GPL-2.0-only
/*
 * Coherence.  A store removes every copy that is not on the way from its core
 * to memory.  A load cleans them: a neighbour's dirty line passes to the LLC
 * that they share, and one from further away is written back.
 *
 * A line and whatever it evicts, at any level, agree in the bits that index the
 * smallest level.  Those bits choose the lock.  The locks sleep, as the host may
 * have fewer cores than there are vCPU threads.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "hierarchy.h"
#include "prefetch.h"

#define MAX_LOCKS 256u

struct world {
    struct level l2, llc;
    const struct keeper *keeper;    /* may be NULL */
};

struct hierarchy {
    struct shape shape;
    unsigned nr_worlds, lock_mask;
    struct level l1;
    struct world worlds[MAX_WORLDS];
    struct prefetcher *prefetchers;
    struct {
        pthread_mutex_t mutex;
    } __attribute__((aligned(64))) locks[MAX_LOCKS];
};

struct request {
    unsigned core, llc;
    uint64_t line;
    bool store;
};

/* What level_snoop() found under the core's own LLC, and under the others. */
struct copies {
    unsigned near, far;
};

struct hierarchy *hierarchy_new(const struct shape *shape, unsigned worlds)
{
    struct hierarchy *h = aligned_alloc(_Alignof(struct hierarchy), sizeof(*h));
    unsigned llcs = shape->cores / shape->cores_per_llc;
    bool made;

    if (!h) {
        return NULL;
    }
    *h = (struct hierarchy){ .shape = *shape, .nr_worlds = worlds };
    /* An L2 of no sets gives a mask of all ones. */
    h->lock_mask = (MAX_LOCKS - 1) & (shape->l1.sets - 1) &
                   (shape->l2.sets - 1) & (shape->llc.sets - 1);
    for (unsigned i = 0; i < MAX_LOCKS; i++) {
        pthread_mutex_init(&h->locks[i].mutex, NULL);
    }
    h->prefetchers = calloc(shape->cores, sizeof(*h->prefetchers));
    made = h->prefetchers && level_init(&h->l1, shape->cores, shape->l1);
    for (struct world *w = h->worlds; made && w < h->worlds + worlds; w++) {
        made = level_init(&w->llc, llcs, shape->llc) &&
               (!shape->l2.sets || level_init(&w->l2, shape->cores, shape->l2));
    }
    /* QEMU ends if this fails, so the parts need not be freed. */
    return made ? h : NULL;
}

void hierarchy_empty(struct hierarchy *h)
{
    memset(h->prefetchers, 0, h->shape.cores * sizeof(*h->prefetchers));
    level_empty(&h->l1);
    for (struct world *w = h->worlds; w < h->worlds + h->nr_worlds; w++) {
        level_empty(&w->llc);
        if (h->shape.l2.sets) {
            level_empty(&w->l2);
        }
    }
}

static pthread_mutex_t *lock_of(struct hierarchy *h, uint64_t line)
{
    return &h->locks[line & h->lock_mask].mutex;
}

/* Snoop all of a level's caches but the core's own. */
static void snoop(const struct hierarchy *h, struct level *level,
                  const struct request *r, struct copies *copies)
{
    unsigned group = level->caches == h->shape.cores ? h->shape.cores_per_llc : 1;
    unsigned own = group == 1 ? r->llc : r->core;
    unsigned first = r->llc * group, end = first + group;

    copies->near |= level_snoop(level, first, own, r->line, r->store) |
                    level_snoop(level, own + 1, end, r->line, r->store);
    copies->far |= level_snoop(level, 0, first, r->line, r->store) |
                   level_snoop(level, end, level->caches, r->line, r->store);
}

static void snoop_world(const struct hierarchy *h, struct world *world,
                        const struct request *r, struct copies *copies)
{
    if (h->shape.l2.sets) {
        snoop(h, &world->l2, r, copies);
    }
    snoop(h, &world->llc, r, copies);
}

static bool put_for_keeper(struct world *world, unsigned llc, uint64_t line,
                           bool dirty, bool by_device)
{
    struct victim victim = level_put_in(&world->llc, llc, line, dirty,
                                        world->keeper->ways(llc, by_device));

    return victim.line != NO_VICTIM && world->keeper->evicted(llc, victim);
}

static void put_in_llc(struct world *world, unsigned llc, uint64_t line,
                       bool dirty, uint8_t *events)
{
    events[WRITTEN_BACK] +=
        world->keeper ? put_for_keeper(world, llc, line, dirty, false) :
                        level_put(&world->llc, llc, line, dirty) != NO_VICTIM;
}

/* Put a line in the cache next to the core's L1. */
static void put_behind_l1(const struct hierarchy *h, struct world *world,
                          unsigned core, uint64_t line, bool dirty,
                          uint8_t *events)
{
    if (h->shape.l2.sets) {
        line = level_put(&world->l2, core, line, dirty);
        dirty = true;
    }
    if (line != NO_VICTIM) {
        put_in_llc(world, core / h->shape.cores_per_llc, line, dirty, events);
    }
}

/* Bring a line as far as L1's door.  @copies is what the other L1s held. */
static enum event fetch(const struct hierarchy *h, struct world *world,
                        const struct request *r, struct copies copies,
                        uint8_t *events)
{
    bool in_llc;

    if (h->shape.l2.sets && level_find(&world->l2, r->core, r->line, true)) {
        if (r->store) {
            snoop_world(h, world, r, &copies);
        }
        return FROM_L2;
    }
    in_llc = level_find(&world->llc, r->llc, r->line, false);
    /* While this LLC has the line, no other has it dirty. */
    if (r->store || !in_llc) {
        snoop_world(h, world, r, &copies);
    } else if (h->shape.l2.sets) {
        snoop(h, &world->l2, r, &copies);
    }
    /* A store takes dirty data with it, into its own L1. */
    events[WRITTEN_BACK] += !r->store && copies.far & ENTRY_DIRTY;
    put_in_llc(world, r->llc, r->line, !r->store && copies.near & ENTRY_DIRTY,
               events);
    if (h->shape.l2.sets) {
        put_behind_l1(h, world, r->core, r->line, false, events);
    }
    return in_llc || copies.near ? FROM_LLC :
           copies.far ? FROM_REMOTE : FROM_MEMORY;
}

/* Returns whether the line was missing from L1, rather than just clean. */
static bool demand(struct hierarchy *h, const struct request *r,
                   struct outcome *outcome)
{
    struct copies copies = { 0 };
    uint64_t victim;
    bool missing;

    pthread_mutex_lock(lock_of(h, r->line));
    missing = !level_find(&h->l1, r->core, r->line, false);
    snoop(h, &h->l1, r, &copies);
    victim = level_put(&h->l1, r->core, r->line, r->store);
    for (unsigned w = 0; w < h->nr_worlds; w++) {
        uint8_t *events = outcome->events[w];

        if (missing) {
            events[fetch(h, &h->worlds[w], r, copies, events)]++;
        } else {
            snoop_world(h, &h->worlds[w], r, &(struct copies){ 0 });
        }
        if (victim != NO_VICTIM) {
            put_behind_l1(h, &h->worlds[w], r->core, victim, true, events);
        }
    }
    pthread_mutex_unlock(lock_of(h, r->line));
    return missing;
}

static void prefetch(struct hierarchy *h, const struct request *r,
                     struct outcome *outcome)
{
    struct copies copies = { 0 };

    pthread_mutex_lock(lock_of(h, r->line));
    if (!level_find(&h->l1, r->core, r->line, false)) {
        snoop(h, &h->l1, r, &copies);
        for (unsigned w = 0; w < h->nr_worlds; w++) {
            uint8_t *events = outcome->events[w];
            enum event source = fetch(h, &h->worlds[w], r, copies, events);

            events[PREFETCHED] += source >= FROM_REMOTE;
        }
    }
    pthread_mutex_unlock(lock_of(h, r->line));
}

static __attribute__((noinline)) void
access_slow(struct hierarchy *h, unsigned core, uint64_t line, bool store,
            struct outcome *outcome)
{
    struct request r = { core, core / h->shape.cores_per_llc, line, store };
    struct prefetch ahead;

    memset(outcome, 0, sizeof(*outcome));
    if (!demand(h, &r, outcome) || !h->shape.prefetch_degree) {
        return;
    }
    ahead = prefetch_after(&h->prefetchers[core], line, h->shape.prefetch_degree);
    r.store = false;
    for (r.line = ahead.line; ahead.count--; r.line += ahead.step) {
        prefetch(h, &r, outcome);
    }
}

bool hierarchy_access(struct hierarchy *h, unsigned core, uint64_t line,
                      bool store, struct outcome *outcome)
{
    /* A hit changes only this core's ages, so it can go before any racer. */
    if (level_find(&h->l1, core, line, true) &
        (store ? ENTRY_DIRTY : ENTRY_VALID)) {
        return false;
    }
    access_slow(h, core, line, store, outcome);
    return true;
}

void hierarchy_dma(struct hierarchy *h, uint64_t line, const int *targets,
                   struct outcome *outcome)
{
    memset(outcome, 0, sizeof(*outcome));
    pthread_mutex_lock(lock_of(h, line));
    level_snoop(&h->l1, 0, h->l1.caches, line, true);
    for (unsigned w = 0; w < h->nr_worlds; w++) {
        struct world *world = &h->worlds[w];

        if (h->shape.l2.sets) {
            level_snoop(&world->l2, 0, world->l2.caches, line, true);
        }
        level_snoop(&world->llc, 0, world->llc.caches, line, true);
        if (targets[w] != TO_MEMORY) {
            put_behind_l1(h, world, targets[w], line, true, outcome->events[w]);
        }
    }
    pthread_mutex_unlock(lock_of(h, line));
}

void hierarchy_set_keeper(struct hierarchy *h, const struct keeper *keeper)
{
    h->worlds->keeper = keeper;
}

void hierarchy_inject(struct hierarchy *h, unsigned llc, uint64_t line,
                      bool by_device, struct outcome *outcome)
{
    struct world *world = h->worlds;

    level_snoop(&h->l1, 0, h->l1.caches, line, true);
    if (h->shape.l2.sets) {
        level_snoop(&world->l2, 0, world->l2.caches, line, true);
    }
    level_snoop(&world->llc, 0, llc, line, true);
    level_snoop(&world->llc, llc + 1, world->llc.caches, line, true);
    outcome->events[0][WRITTEN_BACK] +=
        put_for_keeper(world, llc, line, true, by_device);
}

void hierarchy_prefetch(struct hierarchy *h, unsigned core, uint64_t line,
                        struct outcome *outcome)
{
    struct request r = { core, core / h->shape.cores_per_llc, line, false };

    prefetch(h, &r, outcome);
}

enum event hierarchy_find(struct hierarchy *h, unsigned llc, uint64_t line)
{
    enum event nearest = FROM_MEMORY;

    for (unsigned core = 0; core < h->shape.cores; core++) {
        unsigned its = core / h->shape.cores_per_llc;

        if (level_find(&h->worlds->llc, its, line, false) ||
            level_find(&h->l1, core, line, false) ||
            (h->shape.l2.sets && level_find(&h->worlds->l2, core, line, false))) {
            if (its == llc) {
                return FROM_LLC;
            }
            nearest = FROM_REMOTE;
        }
    }
    return nearest;
}
