/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A virtio NIC's receive queue, a split ring, read over the driver's shoulder.
 * Its used entries say which bytes the NIC wrote.
 */
#ifndef METER_RING_H
#define METER_RING_H

#include <stdbool.h>
#include <stdint.h>

#define MAC_BYTES  6
#define MAX_PIECES 128

struct ring {
    uint64_t descriptors, used;     /* physical addresses */
    unsigned size;
    unsigned header_bytes;          /* before each frame */
    bool mergeable;                 /* a frame may take several entries */
    const uint16_t *index;          /* the NIC's count of used entries */
};

struct piece {
    uint64_t physical;
    uint32_t bytes;                 /* never zero */
};

struct frame {
    uint64_t destination;           /* a MAC, its first byte the highest */
    unsigned pieces;
    struct piece piece[MAX_PIECES]; /* all in RAM */
    struct piece descriptor[MAX_PIECES];    /* the one that names each */
};

/* Copy up to @wanted bytes, from @skip on.  Returns how many there were. */
unsigned frame_copy(const struct frame *frame, unsigned skip, uint8_t *to,
                    unsigned wanted);

/* Check the other fields, and set @index.  Returns NULL, or what is wrong. */
const char *ring_open(struct ring *ring);

static inline uint16_t ring_index(const struct ring *ring)
{
    return __atomic_load_n(ring->index, __ATOMIC_ACQUIRE);
}

/* Where the index is, and where used entry @n is. */
struct piece ring_index_piece(const struct ring *ring);
struct piece ring_entry_piece(const struct ring *ring, uint16_t n);

/*
 * Read the frame that begins at used entry @first, and ends before @end.
 * Returns how many entries it takes, or zero if they make no sense.
 */
unsigned ring_read(const struct ring *ring, uint16_t first, uint16_t end,
                   struct frame *frame);

#endif
