/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The NIC's side of a replay: where its lines go, and what becomes of them.
 */
#ifndef REPLAY_NIC_H
#define REPLAY_NIC_H

#include "policy.h"

extern const struct counter nic_counters[];

void nic_start(void);
void nic_receive(const struct dma *dma);

/* A CPU, or something in its place, has reached past L1 for a line. */
void nic_line_touched(uint64_t line, bool store);

#endif
