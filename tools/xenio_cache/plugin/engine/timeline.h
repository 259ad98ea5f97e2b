/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What ran where and where packets went, in order, for scoring the policies.
 * It owes nothing to the core map.  It prints these lines, in hexadecimal:
 *
 *   run CPU HADDR         the first code outside Xen since the CPU last switched
 *   switch CPU            Xen has taken that vCPU off the CPU
 *   packet DOMID CORE...  each policy's choice; either may be -1 for none
 *   overflow              alone, if there was no room for them all
 */
#ifndef METER_TIMELINE_H
#define METER_TIMELINE_H

#include <stdbool.h>
#include <stdio.h>

/* Returns false when out of memory. */
bool timeline_init(unsigned cpus, unsigned worlds);

/* These two need every vCPU to be paused.  It records from one to the other. */
void timeline_start(void);
void timeline_print(FILE *out);

/* Only @cpu's thread may call these two. */
void timeline_run(unsigned cpu, void *haddr);
void timeline_switch(unsigned cpu, void *unused);

void timeline_packet(int domid, const int *targets);

#endif
