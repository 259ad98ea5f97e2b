/* SPDX-License-Identifier: GPL-2.0-only */
/* The parts of LLC detection that touch neither hardware nor Xen's state. */

#ifndef __X86_XENIO_LLC_PRIVATE_H__
#define __X86_XENIO_LLC_PRIVATE_H__

#include <xen/types.h>

enum llc_source {
    LLC_SOCKET,
    LLC_CPUID,
    LLC_LIST,
};

/* Two CPUs share an LLC exactly when their keys are equal. */
struct llc_key {
    enum llc_source source;
    unsigned int socket; /* 0 for LLC_LIST, whose groups may span sockets */
    unsigned int level;  /* hybrid parts have cores that lack the L3 */
    unsigned int id;
};

/* Real parts list at most five caches. */
#define LLC_MAX_CACHES 8
#define LLC_NO_NODE    (~0U)

/* What one CPU says about itself.  None of it is trusted. */
struct llc_cpu {
    bool amd;            /* or Hygon */
    bool virtualised;    /* Xen is itself a guest */
    unsigned int family, model;
    unsigned int apicid, socket;
    unsigned int node;   /* AMD's northbridge, or LLC_NO_NODE */
    /* EAX of each sub-leaf of 4, or of 0x8000001D.  0 if there is none. */
    uint32_t caches[LLC_MAX_CACHES];
};

struct llc_key xenio_llc_decode(const struct llc_cpu *cpu);

/*
 * Parse the value of "xenio-llc=".  For LLC_LIST, group[cpu] becomes the
 * position of the CPU's list, from 1, or 0 if no list names it.
 *
 * Returns NULL, or else the reason why the value is bad.  *source is then
 * unchanged, and group[] means nothing.
 */
const char *xenio_llc_parse(const char *s, unsigned int nr_cpus,
                            enum llc_source *source, uint8_t *group);

#endif /* __X86_XENIO_LLC_PRIVATE_H__ */
