/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The emulated machine's RAM, as a device sees it.  The plugin lives in QEMU's
 * process, so it reads the RAM where QEMU keeps it.
 */
#ifndef METER_RAM_H
#define METER_RAM_H

#include <stdint.h>

struct region {
    uint64_t physical, size;
    const uint8_t *host;
};

/* Returns NULL, or what is wrong. */
const char *ram_add(struct region region);
void ram_forget(void);

/* NULL unless all of those bytes are in one region. */
const void *ram_at(uint64_t physical, uint64_t size);

#endif
