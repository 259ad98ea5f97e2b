// SPDX-License-Identifier: GPL-2.0-only
/*
 * The layouts are those of the virtio specification, little-endian as the host
 * is.  A driver may put anything in a ring, so each value is copied once and
 * then checked.
 */
#include <string.h>

#include "ram.h"
#include "ring.h"

#define MAX_RING_SIZE 32768

#define HAS_NEXT    1
#define IS_INDIRECT 4

#define USED_INDEX   2      /* offsets in the used ring */
#define USED_ENTRIES 4

#define MIN_HEADER     10
#define HEADER_BUFFERS 10   /* the offset of a mergeable frame's count */
#define MAX_HEADER     20

struct descriptor {
    uint64_t address;
    uint32_t bytes;
    uint16_t flags, next;
};

struct entry {
    uint32_t head, bytes;
};

const char *ring_open(struct ring *ring)
{
    if (!ring->size || ring->size > MAX_RING_SIZE ||
        ring->size & (ring->size - 1)) {
        return "a ring's size is a power of two up to 32768";
    }
    if (ring->header_bytes < MIN_HEADER + 2u * ring->mergeable ||
        ring->header_bytes > MAX_HEADER) {
        return "virtio has no header of that size";
    }
    if (!ram_at(ring->descriptors, ring->size * sizeof(struct descriptor)) ||
        !ram_at(ring->used, USED_ENTRIES + ring->size * sizeof(struct entry))) {
        return "the ring is not in RAM";
    }
    ring->index = ram_at(ring->used + USED_INDEX, sizeof(*ring->index));
    return NULL;
}

struct piece ring_index_piece(const struct ring *ring)
{
    return (struct piece){ ring->used + USED_INDEX, sizeof(*ring->index) };
}

struct piece ring_entry_piece(const struct ring *ring, uint16_t n)
{
    uint64_t offset = USED_ENTRIES + n % ring->size * sizeof(struct entry);

    return (struct piece){ ring->used + offset, sizeof(struct entry) };
}

static bool copy(void *to, uint64_t physical, uint64_t bytes)
{
    const void *from = ram_at(physical, bytes);

    return from && memcpy(to, from, bytes);
}

/* Add the written part of each buffer in the chain of used entry @n. */
static bool add_entry(const struct ring *ring, uint16_t n, struct frame *frame)
{
    uint64_t table = ring->descriptors;
    unsigned size = ring->size;
    struct descriptor d;
    struct entry entry;

    if (!copy(&entry, ring_entry_piece(ring, n).physical, sizeof(entry))) {
        return false;
    }
    for (unsigned steps = 0, at = entry.head; steps < MAX_PIECES; steps++) {
        uint32_t bytes;

        if (at >= size || !copy(&d, table + at * sizeof(d), sizeof(d))) {
            return false;
        }
        if (d.flags & IS_INDIRECT) {
            table = d.address;
            size = d.bytes / sizeof(d);
            at = 0;
            continue;
        }
        bytes = d.bytes < entry.bytes ? d.bytes : entry.bytes;
        if (!bytes || !ram_at(d.address, bytes) || frame->pieces == MAX_PIECES) {
            return false;
        }
        frame->descriptor[frame->pieces] =
            (struct piece){ table + at * sizeof(d), sizeof(d) };
        frame->piece[frame->pieces++] = (struct piece){ d.address, bytes };
        entry.bytes -= bytes;
        if (!entry.bytes || !(d.flags & HAS_NEXT)) {
            return !entry.bytes;
        }
        at = d.next;
    }
    return false;
}

unsigned frame_copy(const struct frame *frame, unsigned skip, uint8_t *to,
                    unsigned wanted)
{
    unsigned done = 0;

    for (unsigned i = 0; i < frame->pieces && done < wanted; i++) {
        struct piece piece = frame->piece[i];
        unsigned skipped = piece.bytes < skip ? piece.bytes : skip;
        unsigned bytes = piece.bytes - skipped;

        bytes = bytes < wanted - done ? bytes : wanted - done;
        copy(to + done, piece.physical + skipped, bytes);
        skip -= skipped;
        done += bytes;
    }
    return done;
}

static bool gather(const struct frame *frame, uint8_t *to, unsigned wanted)
{
    return frame_copy(frame, 0, to, wanted) == wanted;
}

unsigned ring_read(const struct ring *ring, uint16_t first, uint16_t end,
                   struct frame *frame)
{
    uint8_t start[MAX_HEADER + MAC_BYTES];
    uint16_t entries = 1;

    frame->pieces = 0;
    if (!add_entry(ring, first, frame) ||
        !gather(frame, start, ring->header_bytes)) {
        return 0;
    }
    if (ring->mergeable) {
        memcpy(&entries, start + HEADER_BUFFERS, sizeof(entries));
    }
    if (entries > (uint16_t)(end - first)) {
        return 0;
    }
    for (unsigned i = 1; i < entries; i++) {
        if (!add_entry(ring, first + i, frame)) {
            return 0;
        }
    }
    if (!gather(frame, start, ring->header_bytes + MAC_BYTES)) {
        return 0;
    }
    frame->destination = 0;
    for (unsigned i = 0; i < MAC_BYTES; i++) {
        frame->destination = frame->destination << 8 |
                             start[ring->header_bytes + i];
    }
    return entries;
}
