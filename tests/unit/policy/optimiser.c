/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An offline optimiser: the homes that would keep the most bytes within an LLC.
 *
 * It knows every flow's mean rate, and pays nothing to move a vCPU.  It has the policy's
 * constraints: affinities, cores less pinned load, followers, and no home on a saturated node.
 * It may steer as much of a queue's bytes as netback was willing to in the last run, which no
 * placement affects.  Where its model errs, it errs in its own favour:
 *  - a backend can copy for any number of guests, and a queue is always bound where it should be;
 *  - nothing queues, and being apart adds no load;
 *  - if the policy has filled any LLC beyond its cores, it may fill them all as far.
 *
 * It climbs over the backends' homes and the order in which guests greedily take theirs, and then
 * anneals the guests' homes.  It starts from scratch and from the policy's answer, and keeps the
 * better.  That is a search and no bound: the best placement may keep more.
 */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host.h"

#define MAX_ITEMS   4096
#define NOWHERE     XENIO_NO_LLC

/* A vCPU that has traffic. */
static struct item {
    const struct vcpu *vcpu;
    bool backend;
    double steered;             /* the part of its bytes that may be */
    double load, bytes;
    struct edge **edges;
    unsigned int nr_edges;
} items[MAX_ITEMS];

/* A flow.  With no source, `source` is `target`. */
static struct edge {
    unsigned int sender, target, source;
    double bytes;
} edges[MAX_FLOWS];

static unsigned int nr_items, nr_edges, backends[MAX_ITEMS], nr_backends;
static unsigned int guests[MAX_ITEMS], nr_guests;
static double total_bytes, capacity[XENIO_PLAN_LLCS];

struct answer {
    uint8_t home[MAX_ITEMS];
    double load[NOWHERE + 1];   /* of those that have a choice */
    unsigned int backends[NOWHERE + 1], followers[NOWHERE + 1], choosers[NOWHERE + 1];
};

static bool has_choice(const struct item *item)
{
    return multiple_bits_set(item->vcpu->allowed);
}

static unsigned int item_of(uint32_t key)
{
    struct vcpu *v = find_vcpu(key);

    if ( !v->index )
    {
        assert(nr_items < MAX_ITEMS);
        items[nr_items++] = (struct item){
            .vcpu = v,
            .steered = v->count.steerable / (v->count.bytes ?: 1),
            .load = v->own_load,
        };
        v->index = nr_items;
    }

    return v->index - 1;
}

static double duty(const struct flow *flow)
{
    return (double)flow->on_us / (flow->on_us + flow->off_us);
}

static void add_end(unsigned int guest, const struct flow *flow, struct edge *edge)
{
    struct item *item = &items[guest];

    item->load += flow->target_load * duty(flow);
    item->bytes += edge->bytes;
    item->edges = realloc(item->edges, ++item->nr_edges * sizeof(item->edges[0]));
    item->edges[item->nr_edges - 1] = edge;
    total_bytes += edge->bytes;
}

static void read_flows(void)
{
    total_bytes = nr_items = nr_edges = nr_backends = nr_guests = 0;
    for_every_vcpu ( v )
        v->index = 0;

    for_each_flow ( flow )
    {
        struct edge *new = &edges[nr_edges++];
        double steered;

        new->sender = item_of(flow->sender);
        new->target = item_of(flow->target);
        new->source = item_of(flow->source ?: flow->target);
        new->bytes = flow->rate * flow->bytes * duty(flow);
        items[new->sender].backend = true;
        add_end(new->target, flow, new);
        if ( flow->source )
            add_end(new->source, flow, new);

        /* A copy that is steered is done in the guest's home, so it counts as the guest's load. */
        steered = flow->copy_load * items[new->target].steered;
        items[new->target].load += steered * duty(flow);
        items[new->sender].load += (flow->sender_load + flow->copy_load - steered) * duty(flow);
    }

    for ( unsigned int i = 0; i < nr_items; i++ )
        if ( items[i].backend )
            backends[nr_backends++] = i;
        else
            guests[nr_guests++] = i;
}

static void put(struct answer *answer, unsigned int i, unsigned int llc)
{
    const struct item *item = &items[i];
    unsigned int *count = item->backend ? answer->backends : answer->followers;
    unsigned int old = answer->home[i];

    count[old]--;
    count[llc]++;
    answer->home[i] = llc;
    if ( has_choice(item) )
    {
        answer->load[old] -= item->load;
        answer->load[llc] += item->load;
        answer->choosers[old]--;
        answer->choosers[llc]++;
    }
}

static void clear(struct answer *answer)
{
    memset(answer, 0, sizeof(*answer));
    memset(answer->home, NOWHERE, nr_items);
}

static bool is_sound(const struct answer *answer, unsigned int llc)
{
    return llc == NOWHERE ||
           ((!answer->choosers[llc] || answer->load[llc] <= capacity[llc]) &&
            answer->followers[llc] <= host.plan.followers * answer->backends[llc]);
}

static uint64_t open_to(unsigned int i)
{
    return items[i].vcpu->allowed & ~host.plan.saturated;
}

/* How many of a flow's ends are at home where it is copied. */
static unsigned int ends_in(const struct answer *answer, const struct edge *edge, unsigned int llc)
{
    return llc == NOWHERE ? 0 : (answer->home[edge->target] == llc) +
                                (edge->source != edge->target && answer->home[edge->source] == llc);
}

static double steered_to(const struct answer *answer, unsigned int guest)
{
    return answer->home[guest] != NOWHERE && answer->backends[answer->home[guest]]
           ? items[guest].steered : 0;
}

/* A flow is copied beside its target; failing that, beside its source; or else by its sender. */
static double kept_on(const struct answer *answer, const struct edge *edge)
{
    double target = steered_to(answer, edge->target), source = 0;

    if ( edge->source != edge->target )
        source = (1 - target) * steered_to(answer, edge->source);

    return edge->bytes *
           (target * ends_in(answer, edge, answer->home[edge->target]) +
            source * ends_in(answer, edge, answer->home[edge->source]) +
            (1 - target - source) * ends_in(answer, edge, answer->home[edge->sender]));
}

static double kept_for(const struct answer *answer, unsigned int guest)
{
    double kept = 0;

    for ( unsigned int i = 0; i < items[guest].nr_edges; i++ )
        kept += kept_on(answer, items[guest].edges[i]);

    return kept;
}

static double kept_by(const struct answer *answer)
{
    double kept = 0;

    for ( unsigned int i = 0; i < nr_edges; i++ )
        kept += kept_on(answer, &edges[i]);

    return kept;
}

/* Load that cannot leave an LLC uses it up, whether or not it has a home. */
static void find_capacities(void)
{
    double fixed[XENIO_PLAN_LLCS] = {}, homed[XENIO_PLAN_LLCS] = {}, fill = 1;

    for_every_vcpu ( v )
    {
        const struct item *item = v->index ? &items[v->index - 1] : NULL;

        if ( item ? !has_choice(item) : is_pinned(v, v->llc) )
            fixed[v->llc] += item ? item->load : v->own_load;
        else if ( item && v->home != XENIO_NO_LLC )
            homed[v->home] += item->load;
    }

    for ( unsigned int llc = 0; llc < host.plan.nr_llcs; llc++ )
        if ( homed[llc] )
            fill = fmax(fill, (fixed[llc] + homed[llc] + 1) / XENIO_ONE_CPU /
                              host.plan.llcs[llc].cores);

    for ( unsigned int llc = 0; llc < host.plan.nr_llcs; llc++ )
        capacity[llc] = fill * host.plan.llcs[llc].cores * XENIO_ONE_CPU - fixed[llc];
    printf("\"fill\": %f, ", fill);
}

static unsigned int any_home(unsigned int i)
{
    uint64_t llcs = open_to(i);

    for ( unsigned int skip = below(__builtin_popcountll(llcs) + 1); skip; skip-- )
        llcs &= llcs - 1;

    return llcs ? (unsigned int)__builtin_ctzll(llcs) : NOWHERE;
}

static int by_density(const void *a, const void *b)
{
    const struct item *one = &items[*(const unsigned int *)a];
    const struct item *other = &items[*(const unsigned int *)b];
    double difference = other->bytes / (other->load + 1) - one->bytes / (one->load + 1);

    return (difference > 0) - (difference < 0);
}

/* Give each guest in turn its best home, or of equals the emptiest. */
static double fill_in(struct answer *answer)
{
    uint64_t served = 0;

    for ( unsigned int i = 0; i < nr_guests; i++ )
        put(answer, guests[i], NOWHERE);
    for ( unsigned int i = 0; i < nr_backends; i++ )
    {
        if ( !is_sound(answer, answer->home[backends[i]]) )
            put(answer, backends[i], NOWHERE);
        served |= xenio_llc_bit(answer->home[backends[i]]);
    }

    for ( unsigned int i = 0; i < nr_guests; i++ )
    {
        unsigned int best = NOWHERE;
        double most = 0;

        for_each_set_bit ( llc, open_to(guests[i]) & served )
        {
            double kept;

            put(answer, guests[i], llc);
            kept = is_sound(answer, llc) ? kept_for(answer, guests[i]) : 0;
            kept *= 1 + (capacity[llc] - answer->load[llc]) * 1e-15;
            if ( kept > most )
                most = kept, best = llc;
        }
        put(answer, guests[i], best);
    }

    return kept_by(answer);
}

static void swap_turns(unsigned int a, unsigned int b)
{
    unsigned int was = guests[a];

    guests[a] = guests[b];
    guests[b] = was;
}

static void climb(struct answer *best, unsigned int tries)
{
    double most = kept_by(best);

    while ( tries-- )
    {
        struct answer next = *best;
        unsigned int a = below(nr_guests), b = min(a + below(8), nr_guests - 1);
        double kept;

        swap_turns(a, b);
        for ( unsigned int moves = below(8) ? 1 + !below(3) : 0; moves; moves-- )
        {
            unsigned int i = backends[below(nr_backends)];
            unsigned int llc = below(2) ? any_home(i) : next.home[backends[below(nr_backends)]];

            put(&next, i, open_to(i) & xenio_llc_bit(llc) ? llc : NOWHERE);
        }

        if ( (kept = fill_in(&next)) >= most )
            most = kept, *best = next;
        else
            swap_turns(a, b);
    }
}

/* Move a guest, and if that overfills its new home, give its old one to a guest from there. */
static void try_a_move(struct answer *answer, double temperature)
{
    unsigned int i = guests[below(nr_guests)], old = answer->home[i], other = i;
    unsigned int llc = below(2) ? any_home(i) : answer->home[other = guests[below(nr_guests)]];
    double gain = -kept_for(answer, i);

    if ( llc == old || (llc != NOWHERE && !(open_to(i) & xenio_llc_bit(llc))) )
        return;

    put(answer, i, llc);
    gain += kept_for(answer, i);
    if ( other != i && !is_sound(answer, llc) )
    {
        gain -= kept_for(answer, other);
        put(answer, other, below(2) && (open_to(other) & xenio_llc_bit(old)) ? old : NOWHERE);
        gain += kept_for(answer, other);
    }

    if ( is_sound(answer, llc) && is_sound(answer, old) &&
         gain >= temperature * log((below(1000) + 1) / 1000.0) )
        return;

    put(answer, other, llc);
    put(answer, i, old);
}

static double improve(struct answer *answer, unsigned int effort)
{
    unsigned int moves = 4 * effort * nr_guests;
    double climbed;

    climb(answer, effort);
    climbed = kept_by(answer);
    for ( unsigned int left = moves; left--; )
        try_a_move(answer, total_bytes / nr_guests / 50 * pow((double)left / moves, 3));

    return fmax(climbed, kept_by(answer));
}

/* Every answer there is, to check the search against on a tiny host. */
static double exhaust(struct answer *answer, unsigned int i)
{
    double most = 0;

    if ( i == nr_items )
    {
        for ( unsigned int llc = 0; llc < host.plan.nr_llcs; llc++ )
            if ( !is_sound(answer, llc) )
                return 0;

        return kept_by(answer);
    }

    for_each_set_bit ( llc, open_to(i) )
    {
        put(answer, i, llc);
        most = fmax(most, exhaust(answer, i + 1));
    }
    put(answer, i, NOWHERE);

    return fmax(most, exhaust(answer, i + 1));
}

/* Reads the effort, which is 0 to try everything.  Prints the part of all bytes that is kept. */
void optimise(void)
{
    static struct answer fresh, policys;
    unsigned int effort = argument();
    double kept;

    read_flows();
    printf("{");
    find_capacities();
    qsort(guests, nr_guests, sizeof(guests[0]), by_density);
    clear(&fresh);
    clear(&policys);
    for ( unsigned int i = 0; i < nr_items; i++ )
        put(&policys, i, items[i].vcpu->home);
    printf("\"policys\": %f, ", kept_by(&policys) / total_bytes);

    if ( effort )
    {
        for ( unsigned int i = 0; i < nr_backends; i++ )
            put(&fresh, backends[i], any_home(backends[i]));
        fill_in(&fresh);
        kept = fmax(improve(&fresh, effort), improve(&policys, effort));
    }
    else
        kept = exhaust(&fresh, 0);

    printf("\"kept\": %f}\n", kept / total_bytes);
}
