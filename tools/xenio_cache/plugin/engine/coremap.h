/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Reads the core map where the running Xen publishes it.
 */
#ifndef METER_COREMAP_H
#define METER_COREMAP_H

#include <stdint.h>

#include <xenio-map.h>

/* These two return NULL, or what is wrong. */
const char *coremap_open(uint64_t physical, uint64_t bytes);
/* Until the thaw, read a copy of the map as it is now. */
const char *coremap_freeze(void);

void coremap_thaw(void);

/* A frozen copy outlasts this, and serves the next map that is opened. */
void coremap_forget(void);

/*
 * The row of the domain's first running vCPU, or else of its vCPU 0.  It is
 * zero, and so not valid, if the map lacks the domain.
 */
union xenio_map_row coremap_row(int domid);

#endif
