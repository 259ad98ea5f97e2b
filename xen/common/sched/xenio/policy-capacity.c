/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * How much an LLC can take.
 *
 * A home may be filled tightly because a vCPU that queues there is let out to
 * an idle CPU, and its neighbours leave for one. A saturated host has none.
 * The vCPUs of a tight group would then queue for each other, where without a
 * home each would preempt a CPU-bound one. So there, each needs its own core.
 */

#include <xen/kernel.h>

#include "policy.h"

/* In idle time. The gap is for noise, and for what homes do to it. */
#define SATURATED_BELOW (XENIO_ONE_CPU / 4)
#define RELIEVED_ABOVE  (XENIO_ONE_CPU / 2)
/* Unbroken, and longer than gaps in bursty traffic, or homes would bounce. */
#define RELIEF_MS       XENIO_EXPIRY_MS

/* Returns whether saturation has just ended. */
bool xenio_gauge_saturation(struct xenio_plan *plan)
{
    unsigned int llc, llcs = 0, shortage, spare;

    /* Between spells of traffic, the last reading stands. */
    if ( !plan->nodes )
        return false;

    for ( llc = 0; llc < plan->nr_llcs; llc++ )
        llcs += !!plan->cores[llc];

    /* If only one LLC is in use, a home keeps no vCPU from any CPU. */
    shortage = XENIO_ONE_CPU - min(plan->idle, XENIO_ONE_CPU);
    plan->shortage = llcs > 1 ? xenio_average(plan->shortage, shortage, 4) : 0;
    spare = XENIO_ONE_CPU - plan->shortage;

    if ( !plan->saturated || spare < RELIEVED_ABOVE )
    {
        plan->saturated |= spare < SATURATED_BELOW;
        plan->relief_ms = 0;
        return false;
    }

    plan->relief_ms += plan->elapsed_ms;
    plan->saturated = plan->relief_ms < RELIEF_MS;

    return !plan->saturated;
}

unsigned int xenio_claim(const struct xenio_plan *plan,
                         const struct xenio_node *node)
{
    return plan->saturated ? XENIO_ONE_CPU : node->load;
}

/* An incumbent's margin is for noise in its load. Whole claims have none. */
uint64_t xenio_capacity(const struct xenio_plan *plan, unsigned int cores,
                        bool incumbent)
{
    return (uint64_t)cores * (XENIO_ONE_CPU / 100) *
           (incumbent && !plan->saturated ? 115 : 90);
}

bool xenio_fits_alone(const struct xenio_plan *plan,
                      const struct xenio_group *group, unsigned int cores,
                      bool incumbent)
{
    /*
     * The vCPUs on one frontend's path largely take turns, and their loads
     * include the cost of being apart. They get the benefit of one more core.
     */
    if ( group->frontends <= 1 && cores > 1 && !plan->saturated )
        return group->load <= (uint64_t)(cores + 1) * XENIO_ONE_CPU +
                              (incumbent ? XENIO_ONE_CPU / 2 : 0);

    return group->load <= xenio_capacity(plan, cores, incumbent);
}
