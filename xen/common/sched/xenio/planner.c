/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The planner: each period, it gathers what the policy needs to know, and
 * carries out what it decides. The first signal starts it, and it stops when
 * the last link has expired, so it costs an idle host nothing.
 */

#include <xen/init.h>

#include "xenio.h"

/* Bounds the time that one period takes. The rest move in the next. */
#define MAX_MOVES       32
#define MAX_ELAPSED_MS  1000
/* A vCPU is idle if it wanted less than this of a CPU in the last period. */
#define IDLE_LOAD       (XENIO_ONE_CPU / 10)

static void cf_check refused(const struct xenio_link *link);

static struct timer timer;
static bool started; /* whoever sets this owns the timer, and all below */
static s_time_t last_run;
static struct xenio_plan plan = { .refused = refused };
static cpumask_t usable;

static void start_planner(void)
{
    if ( ACCESS_ONCE(started) || test_and_set_bool(started) )
        return;

    last_run = NOW();
    migrate_timer(&timer, smp_processor_id());
    set_timer(&timer, last_run + MILLISECS(XENIO_PERIOD_MS));
}

void xenio_heard(struct xenio_domain *xd)
{
    ACCESS_ONCE(xd->heard) = true;
    smp_mb(); /* Pairs with the barrier in run(). */
    start_planner();
}

static struct xenio_vcpu *vcpu_of(struct xenio_node *node)
{
    return container_of(node, struct xenio_vcpu, node);
}

static void cf_check refused(const struct xenio_link *link)
{
    xenio_count(XENIO_COUNT_refused + link->refusal - 1, 1);
    TRACE_TIME(TRC_XENIO_REFUSED, link->target->domid, link->target->vcpu,
               (link->sender->domid << 16) | link->sender->vcpu, link->refusal);
}

/* An LLC is only as large as the part of it that the plan's vCPUs may use. */
static void count_cores(void)
{
    static cpumask_t cpus;
    unsigned int llc, cpu;

    for ( llc = 0; llc < plan.nr_llcs; llc++ )
    {
        cpumask_and(&cpus, &usable, xenio_llc_cpus(llc));
        for ( plan.cores[llc] = 0; (cpu = cpumask_first(&cpus)) < nr_cpu_ids;
              plan.cores[llc]++ )
        {
            __cpumask_clear_cpu(cpu, &cpus);
            cpumask_andnot(&cpus, &cpus, per_cpu(cpu_sibling_mask, cpu));
        }
    }
}

static unsigned int load_since(s_time_t *seen, s_time_t total, s_time_t elapsed)
{
    s_time_t spent = min(max(total - *seen, (s_time_t)0), elapsed);

    *seen = total;

    /* Divide first: a domain may not have been looked at for years. */
    return spent / DIV_ROUND_UP(elapsed, 1000) * (XENIO_ONE_CPU / 1000);
}

/* A CPU that was not usable last time counts with its average since it was. */
static void sample_idle_time(s_time_t now)
{
    static struct {
        s_time_t sampled, idle;
    } seen[NR_CPUS];
    unsigned int cpu;

    plan.idle = 0;
    for_each_cpu ( cpu, &usable )
    {
        s_time_t running = xenio_runstate_time(idle_vcpu[cpu],
                                               RUNSTATE_running, now);

        plan.idle = min(XENIO_ONE_CPU, plan.idle +
                        load_since(&seen[cpu].idle, running,
                                   max(now - seen[cpu].sampled, (s_time_t)1)));
        seen[cpu].sampled = now;
    }
}

static uint64_t allowed_llcs(const struct vcpu *v)
{
    static cpumask_t cpus;
    uint64_t allowed = 0;
    unsigned int llc;

    xenio_preferred_cpus(v, &cpus);
    cpumask_or(&usable, &usable, &cpus);
    for ( llc = 0; llc < plan.nr_llcs; llc++ )
        if ( cpumask_intersects(&cpus, xenio_llc_cpus(llc)) )
            allowed |= xenio_llc_bit(llc);

    return allowed;
}

/* Add a domain's vCPUs to the list that ends at *tail. */
static struct xenio_node **sample_domain(const struct domain *d, s_time_t now,
                                         struct xenio_node **tail)
{
    s_time_t elapsed = max(now - d->xenio->sampled, (s_time_t)1);
    bool placeable = xenio_enabled(d, XENIO_cosched);
    const struct vcpu *v;

    d->xenio->sampled = now;

    for_each_vcpu ( d, v )
    {
        struct xenio_vcpu *xv = xenio_vcpu(v);
        struct xenio_node *node = &xv->node;
        uint32_t sent = ACCESS_ONCE(xv->sent);
        /* Queueing counts, or a crowded home would hide the need for more. */
        s_time_t demand = xenio_runstate_time(v, RUNSTATE_running, now) +
                          xenio_runstate_time(v, RUNSTATE_runnable, now);

        node->ran = load_since(&xv->seen_demand, demand, elapsed);
        xv->idle = node->ran < IDLE_LOAD;
        node->sent = sent - xv->seen_sent;
        xv->seen_sent = sent;

        node->domid = d->domain_id;
        node->vcpu = v->vcpu_id;
        node->llc = xenio_cpu_llc(ACCESS_ONCE(v->processor));
        node->allowed = placeable ? allowed_llcs(v) : 0;
        xv->planned = true;

        *tail = node;
        tail = &node->next;
    }

    return tail;
}

/* The node of a vCPU that is in this period's plan, or NULL. */
static struct xenio_node *find_node(uint32_t key)
{
    struct domain *d = rcu_lock_domain_by_id(XENIO_KEY_DOMID(key));
    struct xenio_node *node = NULL;

    if ( !d )
        return NULL;

    if ( XENIO_KEY_VCPU(key) < d->xenio->nr_vcpus &&
         d->xenio->vcpu[XENIO_KEY_VCPU(key)].planned )
        node = &d->xenio->vcpu[XENIO_KEY_VCPU(key)].node;

    /* The gate holds RCU's lock for longer. */
    rcu_unlock_domain(d);

    return node;
}

static void sample_links(struct xenio_vcpu *xv)
{
    unsigned int i;

    for ( i = 0; i < XENIO_LINKS; i++ )
    {
        struct xenio_link *link = &xv->node.links[i];
        uint32_t key = ACCESS_ONCE(xv->slots[i].sender);
        uint32_t signals = ACCESS_ONCE(xv->slots[i].signals);

        link->sender = key ? find_node(key) : NULL;
        if ( link->sender )
            link->signals = signals - xv->seen_signals[i];
        else if ( key )
        {
            *link = (struct xenio_link){};
            ACCESS_ONCE(xv->slots[i].sender) = 0;
        }
        xv->seen_signals[i] = signals;
        xv->linked[i] = link->sender;
    }
}

static void apply_boost(const struct vcpu *v, bool io)
{
    const struct domain *d = v->domain;
    bool keeps = IS_ENABLED(CONFIG_SCHED_CREDIT) && io &&
                 xenio_enabled(d, XENIO_boost) &&
                 d->cpupool->sched->sched_id == XEN_SCHEDULER_CREDIT;

    ACCESS_ONCE(xenio_vcpu(v)->keeps_boost) = keeps;
    if ( keeps )
        csched_keep_solvent(v);
}

/* For display: which backend vCPU does the most for it, and why they are apart. */
static void note_server(struct xenio_vcpu *xv)
{
    const struct xenio_link *link, *most = NULL;

    for_each_xenio_link ( link, &xv->node )
        if ( link->recognised && link->sender->domid != xv->node.domid &&
             (!most || link->weight > most->weight) )
            most = link;

    xv->server = most ? XENIO_KEY(most->sender->domid, most->sender->vcpu) : 0;
    xv->refusal = most ? most->refusal : XENIO_REFUSED_none;
}

static void apply_node(struct xenio_node *node, unsigned int *moves)
{
    struct xenio_vcpu *xv = vcpu_of(node);
    struct vcpu *v = xv->domain->vcpu[node->vcpu];
    unsigned int i;

    /* Free the slots of links that the policy dropped. */
    for ( i = 0; i < XENIO_LINKS; i++ )
        if ( xv->linked[i] && !node->links[i].sender )
            ACCESS_ONCE(xv->slots[i].sender) = 0;

    xv->planned = false;
    xv->io = node->io;
    xv->serving = node->backend || !node->frontend;
    xv->peer = node->peer ? XENIO_KEY(node->peer->domid, node->peer->vcpu) : 0;
    note_server(xv);
    apply_boost(v, node->io);

    if ( node->home != xv->announced )
    {
        TRACE_TIME(TRC_XENIO_HOME, node->domid, node->vcpu, xv->announced,
                   node->home);
        xenio_count(XENIO_COUNT_homes, node->home != XENIO_NO_LLC);
        xv->announced = node->home;
    }

    if ( node->home == XENIO_NO_LLC )
        xenio_unconfine(v);
    else if ( *moves < MAX_MOVES )
        *moves += xenio_confine(v, node->home);
}

/* A domain is followed from its first signal until its links have expired. */
static bool follow(const struct domain *d, s_time_t now)
{
    struct xenio_domain *xd = d->xenio;
    const struct vcpu *v;
    bool tracked;

    if ( ACCESS_ONCE(xd->heard) )
    {
        ACCESS_ONCE(xd->heard) = false;
        xd->last_heard = now;
    }
    else if ( !xd->tracked )
        return false;

    tracked = now - xd->last_heard < MILLISECS(XENIO_EXPIRY_MS);
    for_each_vcpu ( d, v )
        tracked |= xenio_vcpu(v)->io;
    tracked &= !d->is_dying;

    if ( xd->tracked != tracked )
        ACCESS_ONCE(xd->tracked) = tracked;

    return tracked;
}

static void plan_period(s_time_t now)
{
    struct xenio_node *node, **tail = &plan.nodes;
    struct domain *d, *planned = NULL;
    unsigned int moves = 0;
    bool confining = false;

    plan.elapsed_ms = min(max((now - last_run) / MILLISECS(1), (s_time_t)1),
                          (s_time_t)MAX_ELAPSED_MS);
    last_run = now;
    plan.rule = ACCESS_ONCE(xenio_params.rule);
    plan.events = ACCESS_ONCE(xenio_params.events);
    plan.followers = ACCESS_ONCE(xenio_params.followers);
    plan.nr_llcs = xenio_nr_llcs();
    cpumask_clear(&usable);

    for_each_domain ( d )
    {
        if ( !follow(d, now) )
            continue;

        tail = sample_domain(d, now, tail);
        d->xenio->next_planned = planned;
        planned = d;
    }
    *tail = NULL;
    count_cores();
    sample_idle_time(now);

    for_each_xenio_node ( node, &plan )
        sample_links(vcpu_of(node));

    xenio_recognise(&plan);
    xenio_form_groups(&plan);
    xenio_place_groups(&plan);

    for_each_xenio_node ( node, &plan )
        confining |= node->home != XENIO_NO_LLC;
    if ( xenio_confining != confining )
        ACCESS_ONCE(xenio_confining) = confining;
    ACCESS_ONCE(xenio_counters[XENIO_COUNT_pairs]) = plan.pairs;
    xenio_count(XENIO_COUNT_periods, 1);
    xenio_count(XENIO_COUNT_periods_saturated, plan.saturated);

    for_each_xenio_node ( node, &plan )
        apply_node(node, &moves);
    for ( d = planned; d; d = d->xenio->next_planned )
        xenio_assign_roles(d);
}

static bool any_heard(void)
{
    const struct domain *d;

    rcu_read_lock(&domlist_read_lock);
    for_each_domain ( d )
        if ( ACCESS_ONCE(d->xenio->heard) )
            break;
    rcu_read_unlock(&domlist_read_lock);

    return d;
}

static void cf_check run(void *unused)
{
    s_time_t now = NOW();
    bool more = true;

    if ( xenio_enter_from_timer() )
    {
        plan_period(now);
        more = plan.nodes;
        xenio_leave();
    }

    if ( more )
    {
        set_timer(&timer, now + MILLISECS(XENIO_PERIOD_MS));
        return;
    }

    /* A signal that came just now found the planner started. */
    smp_wmb();
    ACCESS_ONCE(started) = false;
    smp_mb();
    if ( any_heard() )
        start_planner();
}

static int __init cf_check planner_init(void)
{
    init_timer(&timer, run, NULL, 0);

    return 0;
}
__initcall(planner_init);
