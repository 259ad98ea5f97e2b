// SPDX-License-Identifier: GPL-2.0-only
/*
 * An IOMMU's translation cache (Farshin, chapter 4), fully associative and LRU.
 * Each page of each transfer is looked up, at the address that the NIC used.
 * Mappings are never removed, as with a page pool.  A miss reads each level of
 * the page table from memory, so its cost is the most that it could be.
 *
 * The two sizes of mapping are those of sections 4.1.2.3 and 4.3.2.
 */
#include <string.h>

#include "../policy.h"

#define MAX_ENTRIES 4096

static const struct { unsigned shift, levels; } sizes[] = { { 12, 4 }, { 21, 3 } };

static unsigned entries = 64;   /* appendix B.1 */
static unsigned size;
static uint64_t lookups, misses;

static uint64_t pages[MAX_ENTRIES];     /* each plus one; the newest first */

static void translate(uint64_t page)
{
    unsigned age = 0;

    while (age < entries - 1 && pages[age] != page + 1) {
        age++;
    }
    lookups++;
    if (pages[age] != page + 1) {
        misses++;
        nic_stalls(sizes[size].levels * model.cycles.memory);
    }
    memmove(pages + 1, pages, age * sizeof(*pages));
    pages[0] = page + 1;
}

static void arrives(const struct arrival *arrival)
{
    for (unsigned i = 0; i < arrival->dma->is.transfers; i++) {
        const struct capture_transfer *t = &arrival->dma->transfers[i];
        uint64_t last = (t->physical + t->bytes - 1) >> sizes[size].shift;

        for (uint64_t page = t->physical >> sizes[size].shift; page <= last; page++) {
            translate(page);
        }
    }
}

REPLAY_POLICY(
    .name = "iotlb",
    .summary = "Translates the NIC's addresses through an IOMMU's cache",
    PARAMETERS(NUMBER("entries", entries, 1, MAX_ENTRIES, "in the IOTLB"),
               WORD("page", size, "the size of a mapping", "4KiB", "2MiB")),
    COUNTERS(COUNTER(lookups), COUNTER(misses)),
    .arrives = arrives);
