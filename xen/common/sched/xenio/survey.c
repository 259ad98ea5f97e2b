/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The survey, with which each round begins: how large each LLC is, how idle,
 * and how much load is pinned to it.
 *
 * It looks at CPUs, and at whichever vCPU each is running just then. So its
 * cost does not grow with the guests, and a vCPU that does no I/O pays nothing.
 *
 * Locking: all is the planner's, inside the gate. Others may read `spare`.
 */

#include "xenio.h"

/* An LLC is only as large as the part of it that I/O vCPUs may use. */
static cpumask_t usable, next_usable;
static cpumask_t spare, scratch;

static unsigned int next_cpu;
static s_time_t last_survey;

static struct {
    s_time_t sampled, idle;
} seen[NR_CPUS];

const cpumask_t *xenio_spare_cpus(void)
{
    return &spare;
}

/* Have the next survey include these. */
void xenio_survey_add(const cpumask_t *cpus)
{
    cpumask_or(&next_usable, &next_usable, cpus);
}

/* Returns whether there is anything to survey. */
bool xenio_survey_start(struct xenio_plan *plan)
{
    struct xenio_llc *llc;

    plan->nr_llcs = xenio_nr_llcs();
    cpumask_copy(&usable, &next_usable);
    cpumask_clear(&next_usable);
    next_cpu = cpumask_first(&usable);
    if ( next_cpu >= nr_cpu_ids )
        return false;

    for ( llc = plan->llcs; llc < plan->llcs + plan->nr_llcs; llc++ )
        llc->cpus = llc->cores = llc->idle_now = llc->pinned_now = 0;

    return true;
}

static bool is_first_of_core(unsigned int cpu)
{
    cpumask_and(&scratch, per_cpu(cpu_sibling_mask, cpu), &usable);

    return cpumask_first(&scratch) >= cpu;
}

/* Whether a CPU is running a vCPU that has no spare LLC to go to. */
static bool runs_pinned_load(unsigned int cpu)
{
    const struct sched_resource *res = get_sched_res(cpu);
    const struct sched_unit *unit = res ? ACCESS_ONCE(res->curr) : NULL;

    if ( !unit || is_idle_domain(unit->domain) || unit->domain->is_dying ||
         xenio_halted(unit->vcpu_list) ||
         xenio_pool_obstacle(unit->domain->cpupool) )
        return false;

    /* One that does I/O, or is about to, makes a claim of its own. */
    if ( xenio_vcpu(unit->vcpu_list)->node.io.evidence_us &&
         xenio_enabled(unit->domain, XENIO_cosched) )
        return false;

    xenio_preferred_cpus(unit->vcpu_list, &scratch);
    cpumask_andnot(&scratch, &scratch, xenio_llc_cpus(xenio_cpu_llc(cpu)));

    return !cpumask_intersects(&scratch, &spare);
}

/* A CPU that was not usable last time counts with its average since it was. */
static void survey_cpu(struct xenio_llc *llc, unsigned int cpu, s_time_t now)
{
    s_time_t idle = xenio_runstate_time(idle_vcpu[cpu], RUNSTATE_running, now);

    llc->node = cpu_to_node(cpu);
    llc->cpus++;
    llc->cores += is_first_of_core(cpu);
    llc->idle_now += xenio_load(idle - seen[cpu].idle, now - seen[cpu].sampled);
    if ( runs_pinned_load(cpu) )
        llc->pinned_now += XENIO_ONE_CPU;

    seen[cpu].idle = idle;
    seen[cpu].sampled = now;
}

/* Look at one CPU. After the last, update the plan and return false. */
bool xenio_survey_next(struct xenio_plan *plan, s_time_t now)
{
    ASSERT(xenio_in_gate() && next_cpu < nr_cpu_ids);

    /* It cannot go offline while this CPU is in a softirq. */
    if ( cpu_online(next_cpu) )
        survey_cpu(&plan->llcs[xenio_cpu_llc(next_cpu)], next_cpu, now);

    next_cpu = cpumask_next(next_cpu, &usable);
    if ( next_cpu < nr_cpu_ids )
        return true;

    xenio_survey(plan, xenio_elapsed_us(now - last_survey));
    last_survey = now;

    cpumask_clear(&scratch);
    for_each_xenio_llc ( llc, plan->spare )
        cpumask_or(&scratch, &scratch, xenio_llc_cpus(llc));
    cpumask_and(&spare, &scratch, &usable);

    return false;
}
