// SPDX-License-Identifier: GPL-2.0-only
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "coremap.h"
#include "ram.h"

struct map {
    const uint8_t *base;            /* NULL if there is none */
    uint64_t bytes;
    struct xenio_map_header header; /* a copy, which has been checked */
};

static struct map live, frozen;

const char *coremap_open(uint64_t physical, uint64_t bytes)
{
    struct map map = { ram_at(physical, bytes), bytes, { 0 } };
    const struct xenio_map_header *h = &map.header;

    if (!map.base || bytes < sizeof(*h)) {
        return "the core map is not in RAM";
    }
    memcpy(&map.header, map.base, sizeof(*h));
    if (h->magic != XENIO_MAP_MAGIC) {
        return "there is no core map at that address";
    }
    if (h->version != XENIO_MAP_VERSION) {
        return "the core map is of a version that this meter does not know";
    }
    if (h->row_size < sizeof(union xenio_map_row) ||
        h->index_offset + h->nr_domids * (uint64_t)sizeof(uint16_t) > bytes ||
        h->rows_offset + (uint64_t)h->nr_rows * h->row_size > bytes) {
        return "the core map's index or rows do not fit in it";
    }
    live = map;
    return NULL;
}

void coremap_forget(void)
{
    live.base = NULL;
}

const char *coremap_freeze(void)
{
    void *copy;

    if (!live.base) {
        return "there is no core map to freeze";
    }
    if (!(copy = malloc(live.bytes))) {
        return "out of memory";
    }
    coremap_thaw();
    frozen = live;
    frozen.base = memcpy(copy, live.base, live.bytes);
    return NULL;
}

void coremap_thaw(void)
{
    free((void *)frozen.base);
    frozen.base = NULL;
}

static union xenio_map_row row_of(const struct map *map, unsigned domid,
                                  unsigned vcpu)
{
    const struct xenio_map_header *h = &map->header;
    const uint16_t *index = (const void *)(map->base + h->index_offset);
    uint64_t n = __atomic_load_n(&index[domid], __ATOMIC_RELAXED) + (uint64_t)vcpu;
    union xenio_map_row row = { 0 };

    if (n < h->nr_rows) {
        const void *word = map->base + h->rows_offset + n * h->row_size;

        row.word = __atomic_load_n((const uint64_t *)word, __ATOMIC_RELAXED);
    }
    if (!(row.f.flags & XENIO_ROW_VALID) || row.f.domid != domid ||
        row.f.vcpu != vcpu) {
        row.word = 0;
    }
    return row;
}

union xenio_map_row coremap_row(int domid)
{
    const struct map *map = frozen.base ? &frozen : &live;
    union xenio_map_row first = { 0 }, row;

    if (!map->base || domid < 0 || (unsigned)domid >= map->header.nr_domids) {
        return first;
    }
    row = first = row_of(map, domid, 0);
    for (unsigned vcpu = 1; row.word; row = row_of(map, domid, vcpu++)) {
        if (row.f.flags & XENIO_ROW_RUNNING) {
            return row;
        }
    }
    return first;
}
