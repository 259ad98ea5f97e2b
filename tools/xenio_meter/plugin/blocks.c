// SPDX-License-Identifier: GPL-2.0-only
/*
 * Translated code holds block numbers and vCPUs hold pointers to counts, so
 * nothing here moves or is freed.  The arrays are reserved whole, and cost
 * memory only as they fill.  A block that is translated again keeps its number.
 */
#include <inttypes.h>
#include <pthread.h>
#include <string.h>

#include "blocks.h"
#include "reserve.h"

#define BUCKET_BITS 20

struct block {
    uint64_t vaddr;
    uintptr_t haddr;
    uint32_t next;      /* in the hash chain, which BLOCK_UNKNOWN ends */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t buckets[1u << BUCKET_BITS];
static struct block *blocks;
static uint32_t nr_blocks = BLOCK_UNKNOWN + 1;
static struct counts *counts;
static unsigned nr_cpus;

bool blocks_init(unsigned cpus)
{
    nr_cpus = cpus;
    blocks = reserve(sizeof(*blocks) * MAX_BLOCKS);
    counts = reserve(sizeof(*counts) * MAX_BLOCKS * cpus);
    return blocks && counts;
}

uint32_t blocks_intern(uint64_t vaddr, const void *haddr)
{
    uintptr_t host = (uintptr_t)haddr;
    uint64_t hash = ((vaddr << 20) + host) * UINT64_C(0x9e3779b97f4a7c15);
    uint32_t *bucket = &buckets[hash >> (64 - BUCKET_BITS)];
    uint32_t n;

    pthread_mutex_lock(&lock);
    for (n = *bucket; n != BLOCK_UNKNOWN; n = blocks[n].next) {
        if (blocks[n].vaddr == vaddr && blocks[n].haddr == host) {
            break;
        }
    }
    if (n == BLOCK_UNKNOWN && nr_blocks < MAX_BLOCKS) {
        n = nr_blocks++;
        blocks[n] = (struct block){ vaddr, host, *bucket };
        *bucket = n;
    }
    pthread_mutex_unlock(&lock);
    return n;
}

uint64_t blocks_vaddr(uint32_t n)
{
    return blocks[n].vaddr;
}

struct counts *blocks_counts(unsigned cpu)
{
    return counts + (size_t)cpu * MAX_BLOCKS;
}

void blocks_zero(void)
{
    for (unsigned cpu = 0; cpu < nr_cpus; cpu++) {
        memset(blocks_counts(cpu), 0, sizeof(*counts) * nr_blocks);
    }
}

uint32_t blocks_number(void)
{
    return nr_blocks;
}

void blocks_print_address(FILE *out, uint32_t n)
{
    fprintf(out, "%" PRIx64 " %" PRIxPTR, blocks[n].vaddr, blocks[n].haddr);
}

void blocks_print(FILE *out)
{
    for (uint32_t n = 0; n < nr_blocks; n++) {
        struct counts sum = { 0 };

        for (unsigned cpu = 0; cpu < nr_cpus; cpu++) {
            const struct counts *part = &blocks_counts(cpu)[n];

            sum.instructions += part->instructions;
            sum.spinning += part->spinning;
            sum.misses += part->misses;
            sum.cross_llc += part->cross_llc;
            sum.streamed += part->streamed;
            sum.exits += part->exits;
            sum.stalled += part->stalled;
            sum.entries += part->entries;
        }
        if (sum.instructions || sum.misses) {
            blocks_print_address(out, n);
            fprintf(out, " %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64
                    " %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 "\n",
                    sum.instructions, sum.spinning, sum.misses, sum.cross_llc,
                    sum.streamed, sum.exits, sum.stalled, sum.entries);
        }
    }
}
