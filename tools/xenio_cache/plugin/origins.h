/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The blocks of code that a capture's accesses came from.
 */
#ifndef METER_ORIGINS_H
#define METER_ORIGINS_H

#include <stdio.h>

#include "capture/spool.h"

/* Any vCPU's thread may call this. */
struct origin origins_note(uint32_t block, uint64_t instructions);

/*
 * Returns false for any command but these, whose numbers are hexadecimal.  The
 * machine must be paused.
 *
 *   copy START END   code at these virtual addresses may copy packets; up to 32
 *   origins          BLOCK VADDR HADDR for each block noted; then forget it all
 */
bool origins_command(const char *command, FILE *out);

#endif
