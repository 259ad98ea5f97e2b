/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Joins the full model to QEMU, and keeps its events by block of code.
 */
#ifndef METER_FULL_H
#define METER_FULL_H

#include <stdio.h>

#include <qemu-plugin.h>

#include "caches/hierarchy.h"

/* Virtual addresses: all that is Xen's, and its context_switch(). */
struct hypervisor {
    uint64_t start, end, context_switch;
};

extern bool full_enabled;

/* Returns NULL, or what is wrong.  The rest are for when it has succeeded. */
const char *full_init(const struct shape *shape, struct hypervisor xen);

void full_instrument(struct qemu_plugin_tb *tb);
/* @instructions are all that the CPU has begun. */
void full_access(unsigned cpu, uint32_t block, uint64_t instructions,
                 uint64_t line, bool store);

/* These two need every vCPU to be paused. */
void full_start(void);

/*
 * As engine_command(), with origins_command() and one more, in hexadecimal:
 *
 *   events   VADDR HADDR POLICY KIND and a count for each enum event, wherever
 *            a block's accesses of one enum access_kind got past L1
 */
const char *full_command(const char *command, FILE *out);

#endif
