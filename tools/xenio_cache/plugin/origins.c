// SPDX-License-Identifier: GPL-2.0-only
#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>

#include "blocks.h"
#include "origins.h"

#define MAX_COPIES 32

enum { UNSEEN, PLAIN, COPYING };

static struct range {
    uint64_t start, end;
} copies[MAX_COPIES];
static unsigned nr_copies;
static _Atomic uint8_t kinds[MAX_BLOCKS];

static uint8_t kind_of(uint64_t vaddr)
{
    for (const struct range *r = copies; r < copies + nr_copies; r++) {
        if (vaddr >= r->start && vaddr < r->end) {
            return COPYING;
        }
    }
    return PLAIN;
}

struct origin origins_note(uint32_t block, uint64_t instructions)
{
    if (kinds[block] == UNSEEN) {
        kinds[block] = kind_of(blocks_vaddr(block));
    }
    return (struct origin){ block, instructions, kinds[block] == COPYING };
}

bool origins_command(const char *command, FILE *out)
{
    struct range range;

    if (nr_copies < MAX_COPIES &&
        sscanf(command, "copy %" SCNx64 " %" SCNx64, &range.start, &range.end) == 2) {
        copies[nr_copies++] = range;
        return true;
    }
    if (strcmp(command, "origins\n")) {
        return false;
    }
    for (uint32_t block = 0; block < blocks_number(); block++) {
        if (atomic_exchange(&kinds[block], UNSEEN) != UNSEEN) {
            fprintf(out, "%" PRIx32 " ", block);
            blocks_print_address(out, block);
            fputc('\n', out);
        }
    }
    nr_copies = 0;
    return true;
}
