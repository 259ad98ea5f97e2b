/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The planner: a timer that works through a round in short steps. A round is
 * a survey of the CPUs, and then a visit to each vCPU of each tracked domain.
 *
 * A step ends after XENIO_STEP_VISITS of those, or after one move. So a larger
 * host has longer rounds, and never longer steps. The first domain to be
 * tracked starts the planner, and it stops with the last.
 *
 * Locking: plan_lock guards the plan, every node, and the round's progress. It
 * is held for a step, and by whoever frees a domain. `tracked` needs no lock.
 */

#include <xen/init.h>

#include "xenio.h"

/* What a step should stay under. It is counted, and not enforced. */
#define LONG_STEP   MICROSECS(200)

static struct xenio_node *cf_check find_node(uint32_t key);

static DECLARE_BITMAP(tracked, DOMID_FIRST_RESERVED);
static bool started; /* whoever sets this owns the timer */
static struct timer timer;

static DEFINE_SPINLOCK(plan_lock);
static struct xenio_plan plan = { .find = find_node };

static struct {
    enum { BETWEEN, SURVEYING, VISITING } phase;
    s_time_t start;
    unsigned int domid, vcpu_id; /* the next to visit is at or after these */
    const struct domain *visiting; /* within a visit */
    bool in_the_way;            /* a step has interrupted a vCPU */
    cpumask_t cpus;             /* of the visited domains' cpupools */
} round;

static void start_planner(void)
{
    if ( !ACCESS_ONCE(started) && !test_and_set_bool(started) )
        set_timer(&timer, NOW() + MILLISECS(XENIO_PERIOD_MS));
}

bool xenio_is_tracked(const struct domain *d)
{
    return test_bit(d->domain_id, tracked);
}

void xenio_track(const struct domain *d)
{
    ASSERT(d->domain_id < DOMID_FIRST_RESERVED);

    if ( xenio_is_tracked(d) )
        return;

    ACCESS_ONCE(d->xenio->tracked_since) = NOW();
    set_bit(d->domain_id, tracked);
    smp_mb(); /* Pairs with the barrier in stop_planner(). */
    start_planner();
}

static bool any_tracked(void)
{
    return !bitmap_empty(tracked, DOMID_FIRST_RESERVED);
}

/* A domain that was tracked just now may have found the planner started. */
static void stop_planner(void)
{
    ACCESS_ONCE(started) = false;
    smp_mb();
    if ( any_tracked() )
        start_planner();
}

/* A backend is tracked for as long as one of its frontends is. */
static struct xenio_node *cf_check find_node(uint32_t key)
{
    struct domain *d = rcu_lock_domain_by_id(XENIO_KEY_DOMID(key));
    struct xenio_node *node = NULL;

    /* The gate holds RCU's lock for longer. */
    ASSERT(xenio_in_gate() && spin_is_locked(&plan_lock));

    if ( !d )
        return NULL;

    if ( !d->is_dying && XENIO_KEY_VCPU(key) < d->xenio->nr_vcpus )
    {
        node = &d->xenio->vcpu[XENIO_KEY_VCPU(key)].node;
        if ( d != round.visiting )
        {
            d->xenio->wanted = true;
            xenio_track(d);
        }
    }

    rcu_unlock_domain(d);

    return node;
}

static void forget(struct xenio_domain *xd)
{
    unsigned int i;

    ASSERT(spin_is_locked(&plan_lock));

    for ( i = 0; i < xd->nr_vcpus; i++ )
    {
        xenio_vacate(&plan, &xd->vcpu[i].node);
        xenio_unwatch(&xd->vcpu[i]);
    }
}

/* The domain is about to be freed. The next round will untrack its id. */
void xenio_forget(const struct domain *d)
{
    spin_lock(&plan_lock);
    forget(d->xenio);
    spin_unlock(&plan_lock);
}

unsigned int xenio_pairs(void)
{
    return ACCESS_ONCE(plan.pairs);
}

static void start_round(s_time_t now)
{
    plan.rule = ACCESS_ONCE(xenio_params.rule);
    plan.events = ACCESS_ONCE(xenio_params.events);
    plan.followers = ACCESS_ONCE(xenio_params.followers);

    round.start = now;
    round.domid = round.vcpu_id = 0;
    round.in_the_way = false;
    cpumask_clear(&round.cpus);
    round.phase = xenio_survey_start(&plan) ? SURVEYING : VISITING;

    xenio_count(XENIO_COUNT_periods, 1);
}

/* Returns whether it should still be tracked. */
static bool finish_domain(struct domain *d)
{
    bool wanted = d->xenio->wanted;

    if ( d->is_dying )
    {
        forget(d->xenio);
        return false;
    }

    d->xenio->wanted = false;
    xenio_assign_roles(d);
    if ( !xenio_pool_obstacle(d->cpupool) )
        cpumask_or(&round.cpus, &round.cpus, cpupool_domain_master_cpumask(d));

    return wanted;
}

/* Returns whether the step may go on. */
static bool visit_next(s_time_t now)
{
    unsigned int domid = find_next_bit(tracked, DOMID_FIRST_RESERVED,
                                       round.domid);
    struct domain *d;
    struct vcpu *v;
    bool moved = false;

    if ( domid >= DOMID_FIRST_RESERVED )
    {
        round.phase = BETWEEN;
        return false;
    }

    /* Only the planner clears a bit, so no domain is left half visited. */
    ASSERT(domid == round.domid || !round.vcpu_id);
    round.domid = domid;

    d = rcu_lock_domain_by_id(domid);
    v = d && !d->is_dying ? domain_vcpu(d, round.vcpu_id) : NULL;
    if ( v )
    {
        round.visiting = d;
        moved = xenio_visit(&plan, v, now);
        round.vcpu_id++;
    }

    if ( !v || round.vcpu_id == d->max_vcpus )
    {
        if ( !d || !finish_domain(d) )
            clear_bit(domid, tracked);
        round.domid++;
        round.vcpu_id = 0;
    }

    if ( d )
        rcu_unlock_domain(d);

    return !moved;
}

static void step(s_time_t now)
{
    unsigned int visits;

    if ( round.phase == BETWEEN )
        start_round(now);
    round.in_the_way |= !is_idle_vcpu(current);

    for ( visits = 0; visits < XENIO_STEP_VISITS; visits++ )
    {
        if ( round.phase == VISITING )
        {
            if ( !visit_next(now) )
                break;
        }
        else if ( !xenio_survey_next(&plan, now) )
        {
            round.phase = VISITING;
            xenio_count(XENIO_COUNT_periods_saturated, !!plan.saturated);
        }
    }
}

/*
 * Move to an idle CPU, or failing that to the next. The planner so comes to
 * rest where it is in nobody's way, or else takes its time from all CPUs alike.
 */
static void step_aside(void)
{
    unsigned int first = cpumask_cycle(smp_processor_id(), &round.cpus);
    unsigned int cpu = first, left = XENIO_STEP_VISITS;

    if ( first >= nr_cpu_ids )
        return;

    while ( !xenio_cpu_idles(cpu) && left-- )
        cpu = cpumask_cycle(cpu, &round.cpus);
    if ( !xenio_cpu_idles(cpu) )
        cpu = first;

    /* It cannot go offline while this CPU is in a softirq. */
    if ( cpu_online(cpu) )
        migrate_timer(&timer, cpu);
}

static void cf_check planner_timer_fn(void *unused)
{
    s_time_t now = NOW(), end, next;
    bool done;

    if ( !xenio_enter_from_timer() )
    {
        set_timer(&timer, now + MILLISECS(XENIO_PERIOD_MS));
        return;
    }

    spin_lock(&plan_lock);

    step(now);
    end = NOW();
    xenio_count(XENIO_COUNT_steps, 1);
    xenio_count(XENIO_COUNT_long_steps, end - now > LONG_STEP);

    next = end + MILLISECS(XENIO_STEP_GAP_MS);
    done = round.phase == BETWEEN;
    if ( done )
        next = max(next, round.start + MILLISECS(XENIO_PERIOD_MS));
    if ( done && round.in_the_way )
        step_aside();

    spin_unlock(&plan_lock);
    xenio_leave();

    if ( done && !any_tracked() )
        stop_planner();
    else
        set_timer(&timer, next);
}

static int __init cf_check planner_init(void)
{
    init_timer(&timer, planner_timer_fn, NULL, 0);

    return 0;
}
__initcall(planner_init);
