/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Streams a capture, and checks every value that it hands on.  If the file is
 * wrong, the program ends with the cause.  Some damage shows only in the
 * checksum, so print nothing until CAPTURE_END has been read.
 */
#ifndef REPLAY_READER_H
#define REPLAY_READER_H

#include "../plugin/capture/format.h"

struct site {
    const char *owner, *function;
    enum part part;
    uint64_t instructions;
};

struct dma {
    struct capture_dma is;
    struct capture_transfer transfers[CAPTURE_MAX_TRANSFERS];
};

extern struct capture {
    unsigned cores, nr_sites;
    const struct site *sites;
    const char *note;
} capture;

/* Fills in @capture. */
void reader_open(const char *path);

/* For CAPTURE_DMA, fills in @dma too. */
struct capture_record reader_next(struct dma *dma);

#endif
