/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Which CPUs share a last-level cache (LLC).
 *
 * A CPU is given its LLC just before it first comes online, and keeps it.
 * Until then it reads as LLC 0, which is the boot CPU's.  Everything here may
 * be called at any time, from any context, with no lock.
 */

#ifndef __XEN_XENIO_LLC_H__
#define __XEN_XENIO_LLC_H__

#include <xen/cpumask.h>

/* On a larger machine, several caches share one index. */
#define XENIO_MAX_LLCS 64

/* A dense index, below the value of any later xenio_nr_llcs(). */
unsigned int xenio_cpu_llc(unsigned int cpu);

/* At least 1.  It grows as CPUs come up, and never shrinks. */
unsigned int xenio_nr_llcs(void);

/* Every CPU ever seen in an LLC, online or not.  Empty for an unused index. */
const cpumask_t *xenio_llc_cpus(unsigned int llc);

/* How the CPUs were grouped: "cpuid", "socket", "list" or "mixed". */
const char *xenio_llc_source(void);

#endif /* __XEN_XENIO_LLC_H__ */
