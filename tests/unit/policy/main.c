/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The simulator's commands: a word, and then numbers.  simulator.py writes
 * them.  The last four each answer with a line of JSON.
 */

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host.h"

struct host host = { .plan.find = find_node };

/* The policy allocates nothing, and looking for leaks slows every test. */
const char *__asan_default_options(void)
{
    return "detect_leaks=0";
}

int64_t argument(void)
{
    uint64_t value;

    if ( scanf("%" SCNu64, &value) != 1 )
        abort();

    return value;
}

static uint32_t key_argument(void)
{
    unsigned int domid = argument(), key = XENIO_KEY(domid, argument());

    assert(find_vcpu(key));

    return key;
}

static void topology(void)
{
    unsigned int threads = argument();

    host.plan.nr_llcs = argument();
    for ( struct xenio_llc *llc = host.plan.llcs; llc < host.plan.llcs + host.plan.nr_llcs; llc++ )
    {
        llc->node = argument();
        llc->cores = argument();
        llc->cpus = llc->cores * threads;
    }
}

static void settings(void)
{
    host.seed = argument();
    host.plan.rule = argument();
    host.plan.events = argument() ?: XENIO_DEFAULT_EVENTS;
    host.plan.followers = argument() ?: XENIO_MAX_FOLLOWERS;
    host.period_us = argument();
    host.jitter_us = argument();
    host.noise = argument();
    host.apart = argument();
    host.drift = argument();
    host.steering = argument();
}

static void create(void)
{
    unsigned int id = argument(), vcpus = argument();
    struct domain *d = calloc(1, sizeof(*d) + vcpus * sizeof(d->vcpu[0]));

    assert(!host.domains[id]);
    host.domains[id] = d;
    host.nr_domains = max(host.nr_domains, id + 1);
    d->inboxes = calloc(vcpus, sizeof(d->inboxes[0]));
    d->nr_vcpus = vcpus;
    for_each_vcpu ( v, d )
    {
        xenio_node_init(&v->node, XENIO_KEY(id, v - d->vcpu), !id);
        v->home = v->last_home = XENIO_NO_LLC;
        v->llc = argument();
        v->allowed = argument();
        v->near_device = argument();
        v->own_load = argument();
    }
}

/* The memory is freed, so that the sanitizer sees any use of a stale link. */
static void destroy(void)
{
    unsigned int id = argument();
    struct domain *d = host.domains[id];

    for_each_flow ( flow )
        if ( domain_of(flow->sender) == d || domain_of(flow->target) == d ||
             domain_of(flow->source) == d )
            *flow = (struct flow){};

    for_each_vcpu ( v, d )
    {
        stop_steering(v);
        xenio_vacate(&host.plan, &v->node);
    }

    free(d->inboxes);
    free(d);
    host.domains[id] = NULL;
}

static void allow(void)
{
    struct vcpu *v = find_vcpu(key_argument());

    v->allowed = argument();
}

static void start(void)
{
    struct flow *flow = &host.flows[host.nr_flows++];

    flow->kind = argument();
    flow->sender = key_argument();
    flow->target = key_argument();
    if ( flow->kind == FORWARD )
        flow->source = key_argument();
    flow->rate = argument() / 1000.0;
    flow->bytes = argument();
    flow->packets = argument();
    flow->signalled = argument();
    flow->sender_load = argument();
    flow->copy_load = argument();
    flow->target_load = argument();
    flow->on_us = argument() * 1000;
    flow->off_us = argument() * 1000;
    flow->start_us = host.now_us + argument() * 1000;
}

static void stop(void)
{
    host.flows[argument()] = (struct flow){};
}

static void print_key(uint32_t key)
{
    printf(key ? "[%u,%u]," : "null,", XENIO_KEY_DOMID(key), XENIO_KEY_VCPU(key));
}

static void print_vcpu(const struct vcpu *v)
{
    const struct xenio_node *node = &v->node;
    uint64_t traffic = 0;

    for ( unsigned int i = 0; i < XENIO_LINKS; i++ )
        traffic += node->links[i].traffic;

    printf("[");
    print_key(node->key);
    print_key(node->peer);
    printf(node->home == XENIO_NO_LLC ? "null," : "%u,", node->home);
    printf("%u,%" PRIu64 ",%d,%d,%u,%u,%u],", node->load, traffic * XENIO_LINE_BYTES, node->io.on,
           node->active, v->count.changes, v->count.switches, v->count.io);
}

static void run(void)
{
    uint64_t end = host.now_us + argument() * 1000;
    unsigned int tracked = 0;

    memset(&host.count, 0, sizeof(host.count));
    for_every_vcpu ( v )
        memset(&v->count, 0, sizeof(v->count));

    do {
        plan_round(run_workload(), NULL);
        check_round();
    } while ( host.now_us < end );

    printf("{\"vcpus\": [");
    for_every_vcpu ( v )
    {
        print_vcpu(v);
        tracked += owner->tracked;
    }

    printf("null], \"refusals\": [");
    for ( unsigned int why = 1; why < XENIO_NR_REFUSALS; why++ )
        printf("%s%u", why > 1 ? "," : "", host.count.refusals[why]);

    printf("], \"pairs\": %u, \"tracked\": %u, \"kept\": %f, \"local\": %f}\n", host.plan.pairs,
           tracked, host.count.kept / (host.count.bytes ?: 1),
           host.count.local / (host.count.bytes ?: 1));
}

int main(void)
{
    static const struct {
        const char *name;
        void (*obey)(void);
    } commands[] = {
        { "topology", topology }, { "settings", settings }, { "create", create },
        { "destroy", destroy }, { "allow", allow }, { "start", start }, { "stop", stop },
        { "run", run }, { "optimise", optimise }, { "time", time_steps },
        { "lend", work_out_loans },
    };
    char word[16];

    while ( scanf("%15s", word) == 1 )
    {
        unsigned int i = 0;

        while ( strcmp(word, commands[i].name) )
            i++;
        commands[i].obey();
        fflush(stdout);
    }

    return 0;
}
