/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A capture, little-endian and without padding:
 *
 *   struct capture_label
 *   one zstd frame, with a checksum, of:
 *       struct capture_header, and its note
 *       for each site a struct capture_site, its owner and its function
 *       records, the last of which is CAPTURE_END
 *
 * The plugin writes only records, to a spool, with block numbers for sites.
 * Who owns a block is known at the stop mark, and the spool is packed then.
 */
#ifndef METER_CAPTURE_FORMAT_H
#define METER_CAPTURE_FORMAT_H

#include <stdint.h>

#define CAPTURE_MAGIC   "XENIOCAP"
#define CAPTURE_VERSION 1

#define CAPTURE_MAX_CORES     256
#define CAPTURE_MAX_SITES     (1u << 20)
#define CAPTURE_MAX_LINES     (UINT64_C(1) << 34)   /* 1 TiB */
#define CAPTURE_MAX_TRANSFERS 512
#define CAPTURE_MAX_BYTES     (1u << 20)            /* of a transfer, or the note */
#define CAPTURE_WINDOW_LOG    23                    /* zstd's, at most */
#define CAPTURE_HEAD          128
#define CAPTURE_L1_SETS       64                    /* the fewest: see filter.h */

struct capture_label {
    char magic[8];
    uint32_t version;
};

struct capture_header {
    uint32_t cores, sites, note_bytes;
};

enum part { DOMAIN_COPY, USER_COPY, OTHER_PART, NR_PARTS };

/* One function of one owner. */
struct capture_site {
    uint64_t instructions;      /* since the last mark, without spinning */
    uint32_t part;
    uint16_t owner_bytes, function_bytes;
};

enum capture_kind {
    CAPTURE_LOAD,
    CAPTURE_STORE,
    CAPTURE_DMA,    /* a struct capture_dma follows, and then its transfers */
    CAPTURE_MARK,   /* all before this was warm-up */
    CAPTURE_END,
};

/* The last three kinds leave the other fields zero. */
struct capture_record {
    uint8_t kind, core;
    uint16_t instructions;      /* the core's, since its last record */
    uint32_t site;
    uint64_t line;
};

/* The NIC's work for one frame; or with no data, for an entry that was skipped. */
struct capture_dma {
    uint64_t nanoseconds;       /* since the capture began, under emulation */
    uint64_t row;               /* the destination's in the core map, or zero */
    int32_t domid;              /* negative for an unknown MAC */
    uint16_t interrupt_core;
    uint16_t transfers;
    uint32_t prefix_bytes;      /* virtio's header, which is before the frame */
    uint32_t head_bytes;
    uint8_t head[CAPTURE_HEAD]; /* the start of the frame */
};

enum transfer_kind {
    READ_DESCRIPTOR,
    WRITE_DATA,
    WRITE_STATUS,               /* a used entry, or the ring's index */
    NR_TRANSFER_KINDS
};

struct capture_transfer {
    uint64_t physical;          /* as the NIC gives it */
    uint64_t address;           /* as lines are numbered, which may differ */
    uint32_t bytes, kind;
};

#endif
