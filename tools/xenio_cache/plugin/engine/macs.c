// SPDX-License-Identifier: GPL-2.0-only
/*
 * Open addressing.  The table stays half empty, so every search ends.
 */
#include <stdbool.h>
#include <string.h>

#include "macs.h"

#define SLOT_BITS 13
#define SLOTS     (1u << SLOT_BITS)

static struct slot {
    uint64_t mac;
    uint16_t domid;
    bool used;
} slots[SLOTS];
static unsigned nr_macs;

static struct slot *slot_of(uint64_t mac)
{
    unsigned n = mac * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS);

    while (slots[n].used && slots[n].mac != mac) {
        n = (n + 1) % SLOTS;
    }
    return &slots[n];
}

const char *macs_add(uint64_t mac, uint64_t domid)
{
    struct slot *slot = slot_of(mac);

    if (mac >> 48 || domid > UINT16_MAX) {
        return "a MAC has 48 bits, and a domain id 16";
    }
    if (slot->used) {
        return slot->domid == domid ? NULL : "another domain has that MAC";
    }
    if (nr_macs == SLOTS / 2) {
        return "the table of 4096 MACs is full";
    }
    *slot = (struct slot){ mac, domid, true };
    nr_macs++;
    return NULL;
}

void macs_forget(void)
{
    memset(slots, 0, sizeof(slots));
    nr_macs = 0;
}

int macs_domain(uint64_t mac)
{
    const struct slot *slot = slot_of(mac);

    return slot->used ? slot->domid : NO_DOMAIN;
}
