/* SPDX-License-Identifier: GPL-2.0-only */
/* The settings that params.c changes, and the counters that status.c shows. */

#include "xenio.h"

struct xenio_params __read_mostly xenio_params = {
    .enabled = {
        [XENIO_cosched] = true, [XENIO_steal] = true, [XENIO_boost] = true,
    },
    .rule = XENIO_RULE_share,
    .events = XENIO_DEFAULT_EVENTS,
    .followers = XENIO_MAX_FOLLOWERS,
    .wait_us = XENIO_DEFAULT_WAIT_US,
};

/* Not per-CPU data, which is freed when a CPU goes offline. */
static struct {
    unsigned long counts[XENIO_NR_COUNTERS];
} __cacheline_aligned cpu_counters[NR_CPUS];

void xenio_count(unsigned int counter, unsigned long amount)
{
    ASSERT(counter < XENIO_NR_COUNTERS);

    ACCESS_ONCE(cpu_counters[smp_processor_id()].counts[counter]) += amount;
}

unsigned long xenio_total(unsigned int counter)
{
    unsigned long total = 0;
    unsigned int cpu;

    for ( cpu = 0; cpu < nr_cpu_ids; cpu++ )
        total += ACCESS_ONCE(cpu_counters[cpu].counts[counter]);

    return total;
}
