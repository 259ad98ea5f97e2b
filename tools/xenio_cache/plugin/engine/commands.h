/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The engine's part of the control socket: what a driver would program.
 * Numbers are hexadecimal, and the machine must be paused.
 *
 *   forget                            all that the next four have said
 *   ram PHYSICAL SIZE HOST            a struct region
 *   ring DESCRIPTORS USED SIZE HEADER_BYTES MERGEABLE
 *   mac MAC DOMID
 *   map PHYSICAL SIZE                 where Xen's core map is
 *   freeze, thaw                      the core map
 *   packets                           see engine_print()
 *   capture PATH, finish              open the spool, and close it
 *   progress                          spool_packets(); the machine may run
 */
#ifndef METER_COMMANDS_H
#define METER_COMMANDS_H

#include <stdio.h>

/* Returns NULL, or what is wrong. */
const char *engine_command(const char *command, FILE *out);

#endif
