// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "format.h"
#include "spool.h"

_Static_assert(3 * MAX_PIECES + 1 <= CAPTURE_MAX_TRANSFERS, "a frame must fit");

bool spool_is_open;
static FILE *file;
static int first_error;
static uint64_t began;
static uint64_t written[CAPTURE_MAX_CORES];     /* of each core's instructions */
static _Atomic uint64_t packets;

static uint64_t now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

static void put(const void *data, size_t bytes)
{
    if (!first_error && fwrite_unlocked(data, 1, bytes, file) != bytes) {
        first_error = errno;
    }
}

static void put_kind(enum capture_kind kind)
{
    put(&(struct capture_record){ .kind = kind }, sizeof(struct capture_record));
}

const char *spool_open(const char *path)
{
    static char buffer[1 << 18];

    if (spool_is_open) {
        return "a capture is being taken already";
    }
    if (!(file = fopen(path, "we"))) {
        return strerror(errno);
    }
    setvbuf(file, buffer, _IOFBF, sizeof(buffer));
    memset(written, 0, sizeof(written));
    first_error = packets = 0;
    began = now();
    spool_is_open = true;
    return NULL;
}

const char *spool_close(void)
{
    if (!spool_is_open) {
        return "no capture is being taken";
    }
    spool_is_open = false;
    put_kind(CAPTURE_END);
    if (fclose(file) && !first_error) {
        first_error = errno;
    }
    return first_error ? strerror(first_error) : NULL;
}

void spool_access(unsigned core, uint64_t line, bool store,
                  const struct origin *origin)
{
    struct capture_record record = {
        store ? CAPTURE_STORE : CAPTURE_LOAD, core, 0, origin->block, line
    };
    uint64_t owed;

    if (!written[core]) {
        written[core] = origin->instructions;
    }
    /* What does not fit goes into the core's next records. */
    owed = origin->instructions - written[core];
    record.instructions = owed < UINT16_MAX ? owed : UINT16_MAX;
    written[core] += record.instructions;
    put(&record, sizeof(record));
}

void spool_mark(void)
{
    put_kind(CAPTURE_MARK);
    packets = 0;
}

static void put_transfer(struct piece piece, enum transfer_kind kind)
{
    struct capture_transfer transfer = {
        piece.physical, piece.physical, piece.bytes, kind
    };

    put(&transfer, sizeof(transfer));
}

void spool_dma(const struct packet *packet, int domid, const struct ring *ring,
               uint16_t first, unsigned entries)
{
    struct capture_dma dma = {
        .nanoseconds = now() - began, .domid = domid, .transfers = entries + 1
    };
    const struct frame *frame = packet ? packet->frame : NULL;

    if (frame) {
        dma.row = packet->row.word;
        dma.interrupt_core = packet->interrupt_core;
        dma.transfers += 2 * frame->pieces;
        dma.prefix_bytes = ring->header_bytes;
        dma.head_bytes = frame_copy(frame, dma.prefix_bytes, dma.head, CAPTURE_HEAD);
        packets++;
    }
    put_kind(CAPTURE_DMA);
    put(&dma, sizeof(dma));
    for (unsigned i = 0; frame && i < frame->pieces; i++) {
        put_transfer(frame->descriptor[i], READ_DESCRIPTOR);
        put_transfer(frame->piece[i], WRITE_DATA);
    }
    while (entries--) {
        put_transfer(ring_entry_piece(ring, first++), WRITE_STATUS);
    }
    put_transfer(ring_index_piece(ring), WRITE_STATUS);
}

uint64_t spool_packets(void)
{
    return packets;
}
