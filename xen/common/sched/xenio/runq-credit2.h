/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Keeping each of credit2's runqueues within an LLC. Included by credit2.c,
 * whose private types it needs.
 *
 * A waking unit looks for an idle CPU only in its own runqueue. If a home
 * straddled two, it could queue in one while the other idled.
 */

#ifdef CONFIG_XENIO

#include "xenio.h"

/* Under the private lock. pick_bias alone may name another runqueue's CPU. */
static bool csched2_llc_match(const struct csched2_runqueue_data *rqd,
                              unsigned int cpu)
{
    unsigned int peer = rqd->nr_cpus ? cpumask_first(&rqd->active)
                                     : rqd->pick_bias;

    return opt_runqueue == OPT_RUNQUEUE_LLC && same_socket(peer, cpu) &&
           xenio_cpu_llc(peer) == xenio_cpu_llc(cpu);
}

/* Evening out the host's runqueues must not split an LLC that would fit. */
static bool csched2_llc_fits(unsigned int cpu)
{
    return opt_runqueue == OPT_RUNQUEUE_LLC &&
           cpumask_weight(xenio_llc_cpus(xenio_cpu_llc(cpu))) <=
           opt_max_cpus_runqueue;
}

#else /* !CONFIG_XENIO */

static inline bool csched2_llc_match(const struct csched2_runqueue_data *rqd,
                                     unsigned int cpu)
{
    return false;
}

static inline bool csched2_llc_fits(unsigned int cpu)
{
    return false;
}

#endif /* CONFIG_XENIO */
