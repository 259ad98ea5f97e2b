// SPDX-License-Identifier: GPL-2.0-only
#include <stddef.h>
#include <sys/mman.h>

#include "ram.h"

#define MAX_REGIONS 32

static struct region regions[MAX_REGIONS];
static unsigned nr_regions;

const char *ram_add(struct region region)
{
    if (nr_regions == MAX_REGIONS) {
        return "the RAM is in too many pieces";
    }
    /* This does nothing, but fails for memory that the process does not have. */
    if (msync((void *)region.host, region.size, MS_ASYNC)) {
        return "that is not whole pages of QEMU's memory";
    }
    regions[nr_regions++] = region;
    return NULL;
}

void ram_forget(void)
{
    nr_regions = 0;
}

const void *ram_at(uint64_t physical, uint64_t size)
{
    for (const struct region *r = regions; r < regions + nr_regions; r++) {
        uint64_t offset = physical - r->physical;

        if (offset < r->size && size <= r->size - offset) {
            return r->host + offset;
        }
    }
    return NULL;
}
