/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Writes a capture's records.  It does not compress them, as the vCPUs wait for
 * it.  Calls must not overlap.
 */
#ifndef METER_CAPTURE_SPOOL_H
#define METER_CAPTURE_SPOOL_H

#include "../engine/policy.h"

/* The code behind an access. */
struct origin {
    uint32_t block;
    uint64_t instructions;  /* that its core has ever begun */
    bool copying;           /* it is in a function that may copy a packet */
};

extern bool spool_is_open;

/* These two return NULL, or what is wrong. */
const char *spool_open(const char *path);
const char *spool_close(void);

void spool_access(unsigned core, uint64_t line, bool store,
                  const struct origin *origin);
void spool_mark(void);

/* A frame in @entries used entries from @first.  @packet is NULL if skipped. */
void spool_dma(const struct packet *packet, int domid, const struct ring *ring,
               uint16_t first, unsigned entries);

/* The frames since the last mark.  Any thread may ask at any time. */
uint64_t spool_packets(void);

#endif
