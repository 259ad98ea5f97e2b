// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "../caches/prefetch.h"
#include "filter.h"
#include "format.h"

#define PAGE_SLOTS 65536    /* pages that share one only keep more accesses */

enum { VALID = 1, STORED = 2, COPYING = 4, LINE_SHIFT = 3 };

static struct slot {
    _Atomic uint64_t key;
    uint64_t turn;          /* its page's, when it was stored to */
} slots[CAPTURE_MAX_CORES][CAPTURE_L1_SETS];

static struct page {
    _Atomic uint64_t turn;  /* goes up when another core comes to the page */
    unsigned core;
} pages[PAGE_SLOTS];

static unsigned nr_cores;

void filter_reset(unsigned cores)
{
    nr_cores = cores;
    memset(slots, 0, sizeof(slots));
}

static uint64_t key_of(uint64_t line, bool store, bool copying)
{
    return line << LINE_SHIFT | VALID | store * STORED | copying * COPYING;
}

static struct page *page_of(uint64_t line)
{
    return &pages[line / PAGE_LINES % PAGE_SLOTS];
}

bool filter_drops(unsigned core, uint64_t line, bool store, bool copying)
{
    const struct slot *slot = &slots[core][line % CAPTURE_L1_SETS];
    uint64_t held = slot->key, key = key_of(line, store, copying);

    if (store) {
        return held == key && slot->turn == page_of(line)->turn;
    }
    return held == key || (!copying && held == (key | STORED));
}

void filter_remove(uint64_t line)
{
    for (unsigned core = 0; core < nr_cores; core++) {
        struct slot *slot = &slots[core][line % CAPTURE_L1_SETS];

        if (slot->key >> LINE_SHIFT == line) {
            slot->key = 0;
        }
    }
}

void filter_keep(unsigned core, uint64_t line, bool store, bool copying)
{
    struct slot *slot = &slots[core][line % CAPTURE_L1_SETS];
    struct page *page = page_of(line);

    if (store || copying) {
        filter_remove(line);
    }
    if (page->core != core) {
        page->core = core;
        page->turn++;
    }
    slot->turn = page->turn;
    slot->key = key_of(line, store, copying);
}
