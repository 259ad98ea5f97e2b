/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The instrumentation: what runs with every instruction and memory access.
 */
#ifndef METER_COUNT_H
#define METER_COUNT_H

#include <stdio.h>

#include <qemu-plugin.h>

#include "cache.h"

#define MAX_CPUS 256

/* @model may be NULL.  Returns false when out of memory. */
bool count_init(unsigned cpus, const unsigned *llc_of_cpu, struct cache *model);

/* Call this once, on a vCPU's thread while none runs, and then... */
void count_arm(qemu_plugin_id_t id);

/* ...this for each block that QEMU translates. */
void count_instrument(struct qemu_plugin_tb *tb);

/* These two need every vCPU to be paused. */
void count_zero(void);
void count_print(FILE *out);

#endif
