// SPDX-License-Identifier: GPL-2.0-only
#include <ctype.h>
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <zstd.h>

#include "memory.h"
#include "reader.h"

#define MAX_ADDRESS (CAPTURE_MAX_LINES * LINE_BYTES)

struct capture capture;

static const char *name;
static FILE *file;
static ZSTD_DCtx *decompressor;
static char packed[1 << 17], plain[1 << 17];
static ZSTD_inBuffer in = { packed, 0, 0 };
static size_t taken, available;     /* of plain */
static bool frame_ended;

static void require(bool condition, const char *cause)
{
    if (!condition) {
        errx(1, "%s is corrupt: %s", name, cause);
    }
}

static size_t read_file(void *to, size_t bytes)
{
    size_t got = fread(to, 1, bytes, file);

    if (ferror(file)) {
        err(1, "cannot read %s", name);
    }
    return got;
}

static void truncated(void)
{
    errx(1, "%s is truncated: it ends before the capture does", name);
}

/* Returns false at the end of the frame, whose checksum was then right. */
static bool refill(void)
{
    ZSTD_outBuffer out = { plain, sizeof(plain), 0 };

    while (!out.pos && !frame_ended) {
        size_t wanted;

        if (in.pos == in.size) {
            in = (ZSTD_inBuffer){ packed, read_file(packed, sizeof(packed)), 0 };
        }
        wanted = ZSTD_decompressStream(decompressor, &out, &in);
        require(!ZSTD_isError(wanted), ZSTD_getErrorName(wanted));
        frame_ended = !wanted;
        if (!in.size && !out.pos && !frame_ended) {
            truncated();
        }
    }
    taken = 0;
    available = out.pos;
    return available;
}

static void take_across(char *to, size_t bytes)
{
    while (bytes) {
        size_t some;

        require(taken < available || refill(), "it has no last record");
        some = bytes < available - taken ? bytes : available - taken;
        memcpy(to, plain + taken, some);
        taken += some;
        to += some;
        bytes -= some;
    }
}

static inline void take(void *to, size_t bytes)
{
    if (bytes <= available - taken) {
        memcpy(to, plain + taken, bytes);
        taken += bytes;
    } else {
        take_across(to, bytes);
    }
}

/* Without control characters, which would break the lines of the results. */
static const char *take_text(size_t bytes)
{
    char *text = allocate(bytes + 1, 1);

    take(text, bytes);
    for (size_t i = 0; i < bytes; i++) {
        text[i] = iscntrl((unsigned char)text[i]) ? ' ' : text[i];
    }
    return text;
}

static void check_label(void)
{
    struct capture_label label;
    size_t got = read_file(&label, sizeof(label));
    size_t magic = got < sizeof(label.magic) ? got : sizeof(label.magic);

    if (!got || memcmp(label.magic, CAPTURE_MAGIC, magic)) {
        errx(1, "%s is %s", name, got ? "not a capture of the meter's" : "empty");
    }
    if (got < sizeof(label)) {
        truncated();
    }
    if (label.version != CAPTURE_VERSION) {
        errx(1, "%s is a capture of version %u, and this meter reads version %d",
             name, label.version, CAPTURE_VERSION);
    }
}

void reader_open(const char *path)
{
    struct capture_header header;
    struct site *sites;

    name = path;
    if (!(file = fopen(path, "r"))) {
        err(1, "cannot read %s", name);
    }
    check_label();
    if (!(decompressor = ZSTD_createDCtx())) {
        errx(1, "out of memory");
    }
    ZSTD_DCtx_setParameter(decompressor, ZSTD_d_windowLogMax, CAPTURE_WINDOW_LOG);

    take(&header, sizeof(header));
    require(header.cores && header.cores <= CAPTURE_MAX_CORES &&
            header.sites <= CAPTURE_MAX_SITES && header.note_bytes <= CAPTURE_MAX_BYTES,
            "its header is out of range");
    sites = allocate(header.sites, sizeof(*sites));
    capture = (struct capture){ header.cores, header.sites, sites,
                                take_text(header.note_bytes) };
    for (struct site *site = sites; site < sites + header.sites; site++) {
        struct capture_site stored;

        take(&stored, sizeof(stored));
        require(stored.part < NR_PARTS, "a site is of an unknown part");
        site->part = stored.part;
        site->instructions = stored.instructions;
        site->owner = take_text(stored.owner_bytes);
        site->function = take_text(stored.function_bytes);
    }
}

static void take_dma(struct dma *dma)
{
    take(&dma->is, sizeof(dma->is));
    require(dma->is.interrupt_core < capture.cores &&
            dma->is.transfers <= CAPTURE_MAX_TRANSFERS &&
            dma->is.prefix_bytes <= CAPTURE_MAX_BYTES &&
            dma->is.head_bytes <= CAPTURE_HEAD, "a frame is out of range");
    for (unsigned i = 0; i < dma->is.transfers; i++) {
        struct capture_transfer *t = &dma->transfers[i];

        take(t, sizeof(*t));
        require(t->kind < NR_TRANSFER_KINDS && t->bytes && t->bytes <= CAPTURE_MAX_BYTES &&
                t->address <= MAX_ADDRESS - t->bytes && t->physical <= MAX_ADDRESS,
                "a transfer of the NIC's is out of range");
    }
}

struct capture_record reader_next(struct dma *dma)
{
    struct capture_record record;

    take(&record, sizeof(record));
    if (record.kind <= CAPTURE_STORE) {
        require(record.core < capture.cores && record.site < capture.nr_sites &&
                record.line < CAPTURE_MAX_LINES, "an access is out of range");
    } else if (record.kind == CAPTURE_DMA) {
        take_dma(dma);
    } else if (record.kind == CAPTURE_END) {
        require(taken == available && !refill() && in.pos == in.size &&
                !read_file(packed, 1), "there is more after its last record");
    } else {
        require(record.kind == CAPTURE_MARK, "a record is of an unknown kind");
    }
    return record;
}
