/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The control socket.  A command is a line; its reply is any number of lines
 * and then "ok", or the one line "error: CAUSE".
 *
 *   start   zero the counts, and ask to arm: see arm.h
 *   status  "armed" or "unarmed"
 *   read    for each block that ran, in hexadecimal:
 *           VADDR HADDR INSTRUCTIONS SPINNING MISSES CROSS_LLC ENTRIES
 *
 * The full model adds more: see full.h.
 *
 * The client must pause the machine around "start" and "read".  That is what
 * lets the vCPUs count without locks or atomic operations.
 */
#ifndef METER_CONTROL_H
#define METER_CONTROL_H

/* Serve one client at a time from a new thread.  Returns 0 or an errno. */
int control_start(const char *path);

#endif
