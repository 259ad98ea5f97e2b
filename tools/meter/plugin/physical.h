/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A quick qemu_plugin_hwaddr_phys_addr(), for RAM.  That function takes two
 * memory fences, which cost more than the full model's own work.  RAM never
 * moves, so each CPU remembers the answers, by where QEMU keeps the page.
 *
 * The API hides that place.  QEMU 7.2 has it in the handle's second word.
 */
#ifndef METER_PHYSICAL_H
#define METER_PHYSICAL_H

#include <string.h>

#include <qemu-plugin.h>

#define PHYSICAL_PAGE  4096
#define PHYSICAL_SLOTS 1024

struct physical {
    struct known_page {
        uintptr_t page;     /* of QEMU's; zero in an empty slot */
        uint64_t offset;    /* from an address of QEMU's to the physical one */
    } slots[PHYSICAL_SLOTS];
};

static inline uint64_t physical_address(struct physical *memo,
                                        const struct qemu_plugin_hwaddr *where)
{
    struct known_page *slot;
    uintptr_t host, page;

    memcpy(&host, (const char *)where + sizeof(host), sizeof(host));
    page = host / PHYSICAL_PAGE;
    slot = &memo->slots[(page ^ page / PHYSICAL_SLOTS) % PHYSICAL_SLOTS];
    if (slot->page != page) {
        slot->page = page;
        slot->offset = qemu_plugin_hwaddr_phys_addr(where) - host;
    }
    return host + slot->offset;
}

#endif
