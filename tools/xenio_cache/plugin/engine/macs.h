/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The hash table that leads from a destination MAC to a domain.
 */
#ifndef METER_MACS_H
#define METER_MACS_H

#include <stdint.h>

#define NO_DOMAIN (-1)

/* Returns NULL, or what is wrong. */
const char *macs_add(uint64_t mac, uint64_t domid);
void macs_forget(void);

int macs_domain(uint64_t mac);

#endif
