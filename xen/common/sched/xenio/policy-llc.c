/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * How much an LLC can take, and whom.
 *
 * Its capacity is its cores, less the load that is pinned to it. Sibling
 * threads add none: to share a core while others idle costs more than a shared
 * cache saves. Other load is left out, as the scheduler will move it away. On
 * a saturated node it cannot, so no LLC there is a home.
 *
 * A newcomer may take room from lower ranks. The LLC then sheds them until it
 * is within its capacity, as it does if its residents outgrow the margin.
 *
 * Invariant: an LLC's totals are the sums of its residents' claims.
 */

#include "policy.h"

static bool is_a_cpus_worth(uint64_t load)
{
    return xenio_with_margin(load) >= XENIO_ONE_CPU;
}

/* If a node is one LLC, its residents may fill it: they are in nobody's way. */
static bool is_saturated(const struct xenio_plan *plan,
                         const struct xenio_llc *of)
{
    const struct xenio_llc *llc;
    uint64_t time = 0, idle = 0, pinned = 0;
    unsigned int llcs = 0;

    for ( llc = plan->llcs; llc < plan->llcs + plan->nr_llcs; llc++ )
        if ( llc->node == of->node && llc->cpus )
        {
            llcs++;
            time += llc->cpus * XENIO_ONE_CPU;
            idle += llc->idle;
            pinned += llc->pinned;
        }

    if ( of->saturated.on )
        time = xenio_with_margin(time);

    return (llcs > 1 || is_a_cpus_worth(pinned)) &&
           idle * 100 < time * XENIO_SATURATED_IDLE;
}

void xenio_survey(struct xenio_plan *plan, unsigned int elapsed_us)
{
    bool saturated = false;
    unsigned int i;

    ASSERT(plan->nr_llcs <= XENIO_PLAN_LLCS);

    plan->spare = plan->saturated = 0;

    /* After a pause, the averages start again. */
    if ( elapsed_us >= XENIO_BRIEF_MS * 1000 )
        plan->age_us = 0;

    for ( i = 0; i < plan->nr_llcs; i++ )
    {
        struct xenio_llc *llc = &plan->llcs[i];

        llc->homeless = llc->homeless_now;
        llc->homeless_now = (struct xenio_frontends){};

        /* Idle time is measured, but pinned load is only sampled. */
        llc->idle = xenio_average(llc->idle, llc->idle_now, elapsed_us,
                                  min(plan->age_us, XENIO_BRIEF_MS * 1000U));
        llc->pinned = xenio_average(llc->pinned, llc->pinned_now, elapsed_us,
                                    plan->age_us);
        if ( is_a_cpus_worth(llc->idle) )
            plan->spare |= xenio_llc_bit(i);
    }

    for ( i = 0; i < plan->nr_llcs; i++ )
    {
        struct xenio_llc *llc = &plan->llcs[i];

        if ( !i || llc->node != llc[-1].node )
            saturated = is_saturated(plan, llc);
        xenio_latch_update(&llc->saturated, saturated, elapsed_us);
        if ( llc->saturated.on )
            plan->saturated |= xenio_llc_bit(i);
    }

    if ( elapsed_us < XENIO_BRIEF_MS * 1000 )
        plan->age_us = min(plan->age_us + elapsed_us, XENIO_WINDOW_MS * 1000U);
}

static bool fits(const struct xenio_llc *llc, unsigned int load)
{
    return load + llc->pinned <= llc->cores * XENIO_ONE_CPU;
}

/* The load that it can take without shedding any. */
unsigned int xenio_room(const struct xenio_llc *llc)
{
    return fits(llc, llc->total.load)
           ? llc->cores * XENIO_ONE_CPU - llc->pinned - llc->total.load : 0;
}

/* A resident asks with its own claim removed. */
enum xenio_refusal xenio_admits(const struct xenio_plan *plan, unsigned int llc,
                                const struct xenio_claim *claim, bool resident)
{
    const struct xenio_llc *there = &plan->llcs[llc];
    unsigned int rank, seats = plan->followers * there->backends;
    struct xenio_usage ahead = there->total;

    ASSERT(llc < plan->nr_llcs && claim->rank < XENIO_RANKS);

    if ( !there->cores || there->saturated.on )
        return XENIO_REFUSED_capacity;

    for ( rank = 0; ; rank++ )
    {
        bool seated = !claim->follower || ahead.followers < seats;

        if ( seated && (!claim->load || (resident && !there->shedding) ||
                        fits(there, ahead.load + claim->load)) )
            return XENIO_REFUSED_none;

        if ( rank == claim->rank )
            return seated ? XENIO_REFUSED_capacity : XENIO_REFUSED_followers;

        ahead.load -= there->by_rank[rank].load;
        ahead.followers -= there->by_rank[rank].followers;
    }
}

void xenio_add_claim(struct xenio_llc *llc, const struct xenio_claim *claim,
                     bool resident)
{
    llc->backends += claim->backend;
    llc->steerers += claim->steers;
    llc->steerer_load += claim->steers ? claim->load : 0;
    llc->total.load += claim->load;
    llc->total.followers += claim->follower;
    llc->by_rank[claim->rank].load += claim->load;
    llc->by_rank[claim->rank].followers += claim->follower;

    if ( fits(llc, llc->total.load) )
        llc->shedding = false;
    else if ( !resident || llc->total.load + llc->pinned >
                           xenio_with_margin(llc->cores * XENIO_ONE_CPU) )
        llc->shedding = true;
}

void xenio_remove_claim(struct xenio_llc *llc, const struct xenio_claim *claim)
{
    struct xenio_usage *rank = &llc->by_rank[claim->rank];

    ASSERT(llc->backends >= claim->backend && rank->load >= claim->load &&
           rank->followers >= claim->follower);

    llc->backends -= claim->backend;
    llc->steerers -= claim->steers;
    llc->steerer_load -= claim->steers ? claim->load : 0;
    llc->total.load -= claim->load;
    llc->total.followers -= claim->follower;
    rank->load -= claim->load;
    rank->followers -= claim->follower;
}
