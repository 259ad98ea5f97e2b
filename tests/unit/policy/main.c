/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The simulator's commands: a word, and then numbers.  simulator.py writes
 * them.  "run" and "lend" each answer with a line of JSON.
 */

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host.h"

struct host host = { .plan.refused = check_refusal };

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
    unsigned int domid = argument(), key = KEY(domid, argument());

    assert(find_vcpu(key));

    return key;
}

static void topology(void)
{
    host.cpus = argument();
    host.plan.nr_llcs = argument();
    for ( unsigned int llc = 0; llc < host.plan.nr_llcs; llc++ )
        host.plan.cores[llc] = argument();
}

static void settings(void)
{
    host.seed = argument();
    host.plan.rule = argument();
    host.plan.events = argument();
    host.plan.followers = argument();
    host.period_us = argument();
    host.jitter_us = argument();
    host.noise = argument();
    host.apart = argument();
    host.drift = argument();
}

static void create(void)
{
    unsigned int id = argument(), vcpus = argument();
    struct domain *d = calloc(1, sizeof(*d) + vcpus * sizeof(d->vcpu[0]));

    assert(!host.domains[id]);
    host.domains[id] = d;
    host.nr_domains = max(host.nr_domains, id + 1);
    d->nr_vcpus = vcpus;
    for_each_vcpu ( v, d )
    {
        xenio_node_init(&v->node);
        v->home = v->last_home = XENIO_NO_LLC;
        v->llc = argument();
        v->allowed = argument();
        v->own_load = argument();
    }
}

/* The memory is freed, so that the sanitizer sees any use of a stale link. */
static void destroy(void)
{
    unsigned int id = argument();

    for ( struct flow *flow = host.flows; flow < host.flows + host.nr_flows; flow++ )
        if ( KEY_DOMID(flow->sender) == id || KEY_DOMID(flow->target) == id )
            *flow = (struct flow){};

    free(host.domains[id]);
    host.domains[id] = NULL;
}

static void allow(void)
{
    struct vcpu *v = find_vcpu(key_argument());

    v->allowed = argument();
    host.rules_changed_ms = host.planner_ms;
}

static void start(void)
{
    struct flow *flow = &host.flows[host.nr_flows++];

    flow->sender = key_argument();
    flow->target = key_argument();
    flow->rate = argument();
    flow->sender_load = argument();
    flow->target_load = argument();
    flow->on_us = argument() * 1000;
    flow->off_us = argument() * 1000;
    flow->start_us = host.now_us + argument() * 1000;
}

static void stop(void)
{
    host.flows[argument()] = (struct flow){};
}

static void print_vcpu(unsigned int domid, unsigned int id, const struct vcpu *v)
{
    const struct xenio_node *node = &v->node;

    printf("[%u,%u,%d,%d,%d,%u,%d,%d,%u,%u,%u],", domid, id,
           node->peer ? node->peer->domid : -1, node->peer ? node->peer->vcpu : -1,
           node->home == XENIO_NO_LLC ? -1 : (int)node->home, node->load, node->io, node->active,
           v->count.changes, v->count.switches, v->count.io);
}

static void run(void)
{
    uint64_t end = host.now_us + argument() * 1000;
    const struct xenio_node *node;
    unsigned int planned = 0;

    memset(host.refusals, 0, sizeof(host.refusals));
    do
        plan_period(run_workload());
    while ( host.now_us < end );

    printf("{\"vcpus\": [");
    for_each_domain ( d, id )
        for_each_vcpu ( v, d )
        {
            print_vcpu(id, v - d->vcpu, v);
            memset(&v->count, 0, sizeof(v->count));
        }

    printf("null], \"refusals\": [");
    for ( unsigned int why = 1; why < XENIO_NR_REFUSALS; why++ )
        printf("%s%u", why > 1 ? "," : "", host.refusals[why]);

    for_each_xenio_node ( node, &host.plan )
        planned++;
    printf("], \"pairs\": %u, \"planned\": %u}\n", host.plan.pairs, planned);
}

int main(void)
{
    static const struct {
        const char *name;
        void (*obey)(void);
    } commands[] = {
        { "topology", topology }, { "settings", settings }, { "create", create },
        { "destroy", destroy }, { "allow", allow }, { "start", start }, { "stop", stop },
        { "run", run }, { "lend", work_out_loans },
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
