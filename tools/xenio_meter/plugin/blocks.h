/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The blocks of code seen so far, and what each CPU has counted in them.
 */
#ifndef METER_BLOCKS_H
#define METER_BLOCKS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Has no address.  Takes what belongs to no block, or to one too many. */
#define BLOCK_UNKNOWN 0
#define MAX_BLOCKS    (1u << 23)

struct counts {
    uint64_t instructions;
    uint64_t spinning;
    uint64_t misses;
    uint64_t cross_llc;
    uint64_t streamed;
    uint64_t exits;
    uint64_t stalled;
    uint64_t entries;
};

/* Returns false when out of memory. */
bool blocks_init(unsigned cpus);

/* The number of the block that starts here.  Any thread may ask. */
uint32_t blocks_intern(uint64_t vaddr, const void *haddr);

uint64_t blocks_vaddr(uint32_t block);

/* An array by block number, which only @cpu's thread may write. */
struct counts *blocks_counts(unsigned cpu);

/* These need every vCPU to be paused. */
uint32_t blocks_number(void);
void blocks_print_address(FILE *out, uint32_t block);
void blocks_zero(void);
void blocks_print(FILE *out);

#endif
