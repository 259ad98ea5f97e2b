/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Turning the instrumentation on in a machine that is already running.
 */
#ifndef METER_ARM_H
#define METER_ARM_H

#include <qemu-plugin.h>

void arm_init(qemu_plugin_id_t id);

/* Arm when a vCPU next wakes, or meets new code.  Does nothing the second time. */
void arm_request(void);

bool arm_done(void);

#endif
