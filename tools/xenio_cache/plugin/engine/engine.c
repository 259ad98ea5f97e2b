// SPDX-License-Identifier: GPL-2.0-only
/*
 * The first CPU to see new entries handles them under the lock, and only then
 * marks them seen.  So any other CPU waits too, and none runs ahead of a packet.
 *
 * During a capture, accesses take that lock too.  The spool then has the very
 * order that the caches saw.
 */
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>

#include "../capture/filter.h"
#include "../capture/format.h"
#include "cache.h"
#include "engine.h"
#include "macs.h"
#include "policy.h"
#include "reserve.h"
#include "timeline.h"

#define MAX_QUEUES 64
#define MAX_LINES  CAPTURE_MAX_LINES

struct queue {
    struct ring ring;
    uint64_t index_line;
    _Atomic uint16_t seen;
    _Atomic int core;       /* the last to fetch index_line, as its handler does */
};

static struct hierarchy *caches;
static unsigned nr_cores, l1_sets;
static struct queue queues[MAX_QUEUES];
static unsigned nr_queues;
static _Atomic bool *from_nic;          /* by line: no CPU has written it since */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct totals {
    uint64_t lines, unreadable, written_back[MAX_WORLDS];
} totals;

const char *engine_init(const struct shape *shape)
{
    if (NR_POLICIES > MAX_WORLDS) {
        return "there are more policies than MAX_WORLDS";
    }
    nr_cores = shape->cores;
    l1_sets = shape->l1.sets;
    caches = hierarchy_new(shape, NR_POLICIES);
    from_nic = reserve(sizeof(*from_nic) * MAX_LINES);
    if (!caches || !from_nic || !timeline_init(shape->cores, NR_POLICIES)) {
        return "out of memory";
    }
    return NULL;
}

static void mark(uint64_t line, bool value)
{
    atomic_store_explicit(&from_nic[line % MAX_LINES], value,
                          memory_order_relaxed);
}

static void write_piece(struct piece piece, const int *targets, bool is_packet)
{
    uint64_t first = piece.physical >> CACHE_LINE_SHIFT;
    uint64_t last = (piece.physical + piece.bytes - 1) >> CACHE_LINE_SHIFT;
    struct outcome outcome;

    for (uint64_t line = first; line <= last; line++) {
        hierarchy_dma(caches, line, targets, &outcome);
        mark(line, is_packet);
        if (spool_is_open) {
            filter_remove(line);
        }
        totals.lines += is_packet;
        for (unsigned w = 0; w < NR_POLICIES; w++) {
            totals.written_back[w] += outcome.events[w][WRITTEN_BACK];
        }
    }
}

/* Policies place packets.  The ring's own lines go to memory under them all. */
static void write_ring(struct piece piece)
{
    static const int nowhere[] = { [0 ... MAX_WORLDS - 1] = TO_MEMORY };

    write_piece(piece, nowhere, false);
}

static void deliver(const struct queue *queue, const struct frame *frame,
                    uint16_t first, unsigned entries)
{
    int domid = macs_domain(frame->destination);
    struct packet packet = { frame, queue->core, coremap_row(domid) };
    int targets[MAX_WORLDS];

    for (unsigned w = 0; w < NR_POLICIES; w++) {
        int core = POLICIES[w].place(&packet);

        targets[w] = (unsigned)core < nr_cores ? core : TO_MEMORY;
    }
    timeline_packet(domid, targets);
    if (spool_is_open) {
        spool_dma(&packet, domid, &queue->ring, first, entries);
    }
    for (unsigned i = 0; i < frame->pieces; i++) {
        write_piece(frame->piece[i], targets, true);
    }
}

static __attribute__((noinline)) void receive(struct queue *queue)
{
    struct frame frame;
    uint16_t next, end;

    pthread_mutex_lock(&lock);
    next = queue->seen;
    end = ring_index(&queue->ring);
    if ((uint16_t)(end - next) > queue->ring.size) {
        /* The driver has reset the NIC, or given the ring's memory up. */
        totals.unreadable++;
        next = end;
    }
    while (next != end) {
        unsigned entries = ring_read(&queue->ring, next, end, &frame);

        if (entries) {
            deliver(queue, &frame, next, entries);
        } else {
            totals.unreadable += entries = 1;
            if (spool_is_open) {
                spool_dma(NULL, NO_DOMAIN, &queue->ring, next, entries);
            }
        }
        while (entries--) {
            write_ring(ring_entry_piece(&queue->ring, next++));
        }
        write_ring(ring_index_piece(&queue->ring));
    }
    queue->seen = end;
    pthread_mutex_unlock(&lock);
}

static inline void catch_up(void)
{
    for (struct queue *queue = queues; queue < queues + nr_queues; queue++) {
        if (ring_index(&queue->ring) != queue->seen) {
            receive(queue);
        }
    }
}

static inline bool model(unsigned core, uint64_t line, bool store,
                         struct access *access)
{
    if (!hierarchy_access(caches, core, line, store, &access->outcome)) {
        return false;
    }
    /* DMA empties L1 of a line, so the next store to it always comes this way. */
    access->kind = store ? WRITE :
                   from_nic[line % MAX_LINES] ? NIC_READ : OTHER_READ;
    if (store && from_nic[line % MAX_LINES]) {
        mark(line, false);
    }
    for (struct queue *queue = queues; queue < queues + nr_queues; queue++) {
        if (line == queue->index_line) {
            queue->core = core;
        }
    }
    return true;
}

bool engine_access(unsigned core, uint64_t line, bool store,
                   struct access *access)
{
    catch_up();
    return model(core, line, store, access);
}

bool engine_capture_access(unsigned core, uint64_t line, bool store,
                           const struct origin *origin, struct access *access)
{
    bool missed;

    catch_up();
    if (filter_drops(core, line, store, origin->copying)) {
        return false;
    }
    pthread_mutex_lock(&lock);
    filter_keep(core, line, store, origin->copying);
    spool_access(core, line, store, origin);
    missed = model(core, line, store, access);
    pthread_mutex_unlock(&lock);
    return missed;
}

const char *engine_begin_capture(const char *path)
{
    const char *error;

    if (l1_sets < CAPTURE_L1_SETS) {
        return "a capture needs an L1 of 64 sets or more";
    }
    catch_up();
    if (!(error = spool_open(path))) {
        filter_reset(nr_cores);
        hierarchy_empty(caches);
        madvise(from_nic, sizeof(*from_nic) * MAX_LINES, MADV_DONTNEED);
    }
    return error;
}

const char *engine_end_capture(void)
{
    catch_up();
    return spool_close();
}

const char *engine_add_ring(struct ring ring)
{
    const char *error = ring_open(&ring);

    if (error || nr_queues == MAX_QUEUES) {
        return error ? error : "there are over 64 receive queues";
    }
    /* The core stays as it was, for a ring that is only being named again. */
    queues[nr_queues].ring = ring;
    queues[nr_queues].index_line = ring_index_piece(&ring).physical >> CACHE_LINE_SHIFT;
    queues[nr_queues++].seen = ring_index(&ring);
    return NULL;
}

void engine_forget_rings(void)
{
    catch_up();
    nr_queues = 0;
}

void engine_start(void)
{
    catch_up();
    totals = (struct totals){ 0 };
    timeline_start();
    if (spool_is_open) {
        spool_mark();
    }
}

void engine_print(FILE *out)
{
    catch_up();
    for (unsigned w = 0; w < NR_POLICIES; w++) {
        fprintf(out, "policy %s %" PRIx64 "\n", POLICIES[w].name,
                totals.written_back[w]);
    }
    fprintf(out, "nic %" PRIx64 " %" PRIx64 "\n", totals.lines,
            totals.unreadable);
    timeline_print(out);
}
