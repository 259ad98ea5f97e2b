// SPDX-License-Identifier: GPL-2.0-only
/*
 * xenio-pack SPOOL: writes the plugin's spool as a capture, to standard output.
 *
 * Standard input has a count of blocks and each one's site, all of 32 bits, and
 * then what the capture is to have before its records.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <zstd.h>

#include "../plugin/capture/format.h"

#define LEVEL 3

static ZSTD_CCtx *compressor;
static _Alignas(uint64_t) char waiting[1 << 17];
static size_t nr_waiting;

static void write_out(const void *data, size_t bytes)
{
    if (fwrite(data, 1, bytes, stdout) != bytes || fflush(stdout)) {
        err(1, "cannot write the capture");
    }
}

static void compress(ZSTD_EndDirective directive)
{
    static char packed[1 << 17];
    ZSTD_inBuffer in = { waiting, nr_waiting, 0 };
    size_t left;

    do {
        ZSTD_outBuffer out = { packed, sizeof(packed), 0 };

        left = ZSTD_compressStream2(compressor, &out, &in, directive);
        if (ZSTD_isError(left)) {
            errx(1, "cannot compress: %s", ZSTD_getErrorName(left));
        }
        write_out(packed, out.pos);
    } while (directive == ZSTD_e_end ? left : in.pos < in.size);
    nr_waiting = 0;
}

static void read_in(FILE *from, void *to, size_t bytes)
{
    if (fread_unlocked(to, 1, bytes, from) != bytes) {
        errx(1, "the %s is cut short", from == stdin ? "table of sites" : "spool");
    }
}

/* Queue bytes for the compressor.  They may be changed until the next call. */
static void *take(FILE *from, size_t bytes)
{
    if (nr_waiting + bytes > sizeof(waiting)) {
        compress(ZSTD_e_continue);
    }
    read_in(from, waiting + nr_waiting, bytes);
    nr_waiting += bytes;
    return waiting + nr_waiting - bytes;
}

static void pack_records(FILE *spool, const uint32_t *sites, uint32_t blocks)
{
    for (;;) {
        struct capture_record *record = take(spool, sizeof(*record));

        if (record->kind == CAPTURE_END) {
            return;
        } else if (record->kind == CAPTURE_DMA) {
            const struct capture_dma *dma = take(spool, sizeof(*dma));

            for (unsigned left = dma->transfers; left; left--) {
                take(spool, sizeof(struct capture_transfer));
            }
        } else if (record->kind != CAPTURE_MARK) {
            if (record->site >= blocks) {
                errx(1, "block %u has no site", record->site);
            }
            record->site = sites[record->site];
        }
    }
}

int main(int argc, char **argv)
{
    const struct capture_label label = { CAPTURE_MAGIC, CAPTURE_VERSION };
    uint32_t blocks, *sites;
    FILE *spool;

    if (argc != 2) {
        errx(2, "usage: xenio-pack SPOOL <TABLE >CAPTURE");
    }
    if (!(spool = fopen(argv[1], "r"))) {
        err(1, "cannot read %s", argv[1]);
    }
    read_in(stdin, &blocks, sizeof(blocks));
    sites = calloc(blocks + (size_t)1, sizeof(*sites));
    if (!sites || !(compressor = ZSTD_createCCtx())) {
        errx(1, "out of memory");
    }
    read_in(stdin, sites, blocks * sizeof(*sites));
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_windowLog, CAPTURE_WINDOW_LOG);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1);

    write_out(&label, sizeof(label));
    while ((nr_waiting = fread(waiting, 1, sizeof(waiting), stdin))) {
        compress(ZSTD_e_continue);
    }
    pack_records(spool, sites, blocks);
    compress(ZSTD_e_end);
    return 0;
}
