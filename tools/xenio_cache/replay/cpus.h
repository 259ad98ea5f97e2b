/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The CPUs' side of a replay: their accesses, and what those cost by site.
 */
#ifndef REPLAY_CPUS_H
#define REPLAY_CPUS_H

#include "policy.h"

void cpus_start(void);
void cpus_access(struct capture_record record);
void cpus_zero(void);

/*
 * With tabs between, and an event's count for each enum access_kind and event:
 *
 *   site OWNER FUNCTION PART INSTRUCTIONS INSTRUCTIONS_SAVED CYCLES EVENTS...
 */
void cpus_print(void);

#endif
