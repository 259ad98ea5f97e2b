/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Choosing a vCPU's home.
 *
 * A vCPU takes the LLC that would keep the most of its traffic within one
 * cache, of those that will have it. For a frontend, that is where its senders
 * are, or could be steered to. A backend counts on its clients to follow it,
 * as far as they may and would fit. So backends spread out where guests are
 * many, and go to a guest that cannot come to them.
 *
 * Where room is short, it goes to the most traffic for the least load.
 */

#include "policy.h"

#define TOP_RANK    (XENIO_RANKS - 1)

/* What one visit has found out. */
struct visit {
    struct xenio_plan *plan;
    struct xenio_node *node;
    unsigned int old_home;
    unsigned int traffic;       /* on all its links */
    const struct xenio_link *server;
};

/* With one LLC to choose from, its load is there even if it has no home. */
static unsigned int extra_load(const struct xenio_node *node)
{
    return multiple_bits_set(node->allowed) ? node->load : 0;
}

/*
 * Its traffic has stopped before its averages filled their window, so they
 * overstate it. It must not hold room, or its backend, against those that follow.
 */
static bool was_a_burst(const struct xenio_node *node)
{
    return !node->active && node->age_us < XENIO_WINDOW_MS * 1000;
}

static bool does_io(const struct xenio_link *link)
{
    return link->sender->io.on && link->traffic;
}

/* Its senders pull on it as its targets do, so count them in one place. */
static void add_pull(struct xenio_node *node, unsigned int llc,
                     unsigned int traffic)
{
    if ( llc == XENIO_NO_LLC )
        return;

    node->demand.by_llc[llc].staying += traffic;
    node->demand.llcs |= xenio_llc_bit(llc);
}

/* The link from a backend that weighs most: in any LLC, or in one. */
static const struct xenio_link *heaviest(const struct xenio_node *node,
                                         unsigned int llc)
{
    const struct xenio_link *link, *best = NULL;

    for_each_xenio_link ( link, node )
        if ( does_io(link) && !xenio_same_domain(link->sender, node) &&
             (llc == XENIO_NO_LLC || link->sender->home == llc) &&
             (!best || link->traffic > best->traffic) )
            best = link;

    return best;
}

static bool is_steerable(const struct visit *visit)
{
    return visit->server && visit->server->sender->steers && visit->node->bulk;
}

/*
 * dom0 can steer a frontend's bulk traffic to any of its vCPUs that has time
 * for it. Xen cannot tell whether it will, so the odds are taken as even. A new
 * frontend first gives its own server a round to come.
 */
static unsigned int steerable(const struct visit *visit, unsigned int llc)
{
    const struct xenio_node *node = visit->node;
    const struct xenio_llc *there = &visit->plan->llcs[llc];

    if ( !is_steerable(visit) || !node->server ||
         there->steerer_load >=
         there->steerers * XENIO_BUSY_BACKEND * (XENIO_ONE_CPU / 100) )
        return 0;

    return (visit->traffic -
            min(visit->traffic, node->demand.by_llc[llc].staying)) / 2;
}

static void add_frontend(struct xenio_frontends *sum,
                         const struct xenio_node *node, unsigned int traffic)
{
    sum->traffic += traffic;
    sum->load += extra_load(node);
}

static unsigned int traffic_that_fits(const struct xenio_frontends *frontends,
                                      unsigned int room)
{
    return frontends->load > room
           ? (uint64_t)frontends->traffic * room / frontends->load
           : frontends->traffic;
}

/* The traffic of the frontends that a backend would have with it in an LLC. */
static unsigned int following(const struct visit *visit, unsigned int llc)
{
    const struct xenio_demand *demand = &visit->node->demand;
    const struct xenio_llc *there = &visit->plan->llcs[llc];
    unsigned int room = xenio_room(there), traffic = 0;

    if ( llc == visit->old_home )
        room += demand->kept.load;
    room -= min(room, visit->node->load);

    if ( demand->lightest <= room )
        traffic = traffic_that_fits(&demand->by_llc[llc].clients, room);

    if ( llc == visit->old_home )
        return max(traffic, demand->kept.traffic);

    /* The first backend there could take the homeless, whoever serves them. */
    if ( visit->node->backend && visit->node->steers && !there->steerers )
        return max(traffic, traffic_that_fits(&there->homeless, room));

    return traffic;
}

/* The traffic that would stay within an LLC. */
static uint64_t worth(const struct visit *visit, unsigned int llc)
{
    return (uint64_t)visit->node->demand.by_llc[llc].staying +
           steerable(visit, llc) + following(visit, llc);
}

/* The part of an LLC where a vCPU that wakes will not find pinned load. */
static unsigned int unpinned(const struct xenio_llc *llc)
{
    return XENIO_ONE_CPU -
           min(llc->pinned / max(llc->cores, 1U), XENIO_ONE_CPU);
}

/*
 * Pinned load lowers an LLC's worth. So does each other backend, for one that
 * could open another LLC to guests. Idle time and a device nearby only settle
 * close contests: together they come to the margin, so they move nobody who has
 * a home.
 */
static uint64_t score(const struct visit *visit, unsigned int llc)
{
    const struct xenio_node *node = visit->node;
    const struct xenio_llc *there = &visit->plan->llcs[llc];
    unsigned int cores = max(there->cores, 1U), cpus = max(there->cpus, 1U);
    uint64_t value = worth(visit, llc), merit;

    if ( !value )
        return 0;

    value *= unpinned(there);
    if ( node->demand.has_clients )
        value = value * 100 / (100 + (XENIO_MARGIN - 100) * there->backends);

    merit = min((there->idle + (llc == node->llc ? node->load : 0)) / cpus,
                xenio_room(there) / cores);
    if ( node->near_device & xenio_llc_bit(llc) )
        merit += XENIO_ONE_CPU;
    value += (xenio_with_margin(value) - value) / (2 * XENIO_ONE_CPU) * merit;

    /* The margin is wider while the averages still remember the last home. */
    if ( llc == visit->old_home )
        value = xenio_with_margin(value) / node->settled_ms * XENIO_WINDOW_MS;

    return value + 1;
}

/* Traffic for each CPU of load, in steps of about the square root of two. */
static unsigned int rank_of(uint64_t traffic, uint64_t load)
{
    uint32_t density = min_t(uint64_t, INT32_MAX,
                             traffic * XENIO_ONE_CPU / (load + 1));
    unsigned int order = fls(density);

    return order < 2 ? 0 : 2 * order - 2 + ((density >> (order - 2)) & 1);
}

/*
 * A frontend ranks by all its traffic, which steering will bring to its home,
 * once some has come. A backend with clients outranks them all, but takes only
 * room that is free.
 */
static struct xenio_claim claim_on(const struct visit *visit, unsigned int llc,
                                   bool resident)
{
    const struct xenio_node *node = visit->node;
    struct xenio_claim claim = {
        .load = node->load,
        .backend = node->backend,
        .steers = node->backend && node->steers,
        .follower = node->frontend && !node->backend,
    };

    if ( node->demand.has_clients )
        claim.rank = resident ? TOP_RANK : 0;
    else if ( node->demand.by_llc[llc].staying && !was_a_burst(node) )
        claim.rank = rank_of(node->frontend ? visit->traffic
                                            : worth(visit, llc),
                             resident ? node->load
                                      : xenio_with_margin(node->load));

    return claim;
}

static enum xenio_refusal ask(const struct visit *visit, unsigned int llc)
{
    bool resident = llc == visit->old_home;
    struct xenio_claim claim = claim_on(visit, llc, resident);

    claim.load = extra_load(visit->node);

    return xenio_admits(visit->plan, llc, &claim, resident);
}

static unsigned int choose(const struct visit *visit)
{
    const struct xenio_node *node = visit->node;
    unsigned int best = XENIO_NO_LLC;
    uint64_t best_score = 0, llcs = node->allowed;

    if ( was_a_burst(node) )
        llcs &= xenio_llc_bit(visit->old_home);

    for_each_xenio_llc ( llc, llcs )
    {
        uint64_t here = score(visit, llc);

        if ( here && here + (llc == node->llc) > best_score &&
             ask(visit, llc) == XENIO_REFUSED_none )
        {
            best = llc;
            best_score = here + (llc == node->llc);
        }
    }

    return best;
}

static enum xenio_refusal why_apart(const struct visit *visit)
{
    const struct xenio_node *node = visit->node, *server;

    if ( !visit->server || visit->plan->nr_llcs < 2 )
        return XENIO_REFUSED_none;

    server = visit->server->sender;
    if ( !node->allowed || !server->allowed )
        return XENIO_REFUSED_off;
    if ( !(node->allowed & server->allowed) )
        return XENIO_REFUSED_affinity;

    /* Otherwise the backend has yet to hear of it, or has better to do. */
    if ( server->home == XENIO_NO_LLC ||
         !(node->allowed & xenio_llc_bit(server->home)) )
        return node->server == server->key ? XENIO_REFUSED_capacity
                                           : XENIO_REFUSED_none;

    return server->home == node->home ? XENIO_REFUSED_none
                                      : ask(visit, server->home);
}

static void become_client(const struct xenio_node *node,
                          struct xenio_node *backend, unsigned int traffic)
{
    struct xenio_demand *demand = &backend->demand;

    for_each_xenio_llc ( llc, node->allowed )
        add_frontend(&demand->by_llc[llc].clients, node, traffic);
    demand->llcs |= node->allowed;

    if ( !demand->has_clients || extra_load(node) < demand->lightest )
        demand->lightest = extra_load(node);
    demand->has_clients = true;

    if ( node->home != XENIO_NO_LLC && node->home == backend->home )
        add_frontend(&demand->kept, node, traffic);
}

/* Its other senders there may hold it, should this one leave its home. */
static bool would_follow(const struct visit *visit,
                         const struct xenio_link *link)
{
    unsigned int home = visit->node->home;
    uint64_t others = visit->node->demand.by_llc[home].staying - link->traffic;

    return link->traffic > xenio_with_margin(others) *
                           unpinned(&visit->plan->llcs[home]) / XENIO_ONE_CPU;
}

/* Tell its senders where it is, or where it could be. */
static void tell_senders(const struct visit *visit,
                         const struct xenio_link *partner)
{
    const struct xenio_node *node = visit->node;
    const struct xenio_link *link;

    for_each_xenio_link ( link, node )
    {
        if ( !partner && link == visit->server && !was_a_burst(node) )
            become_client(node, link->sender, visit->traffic);
        else if ( link == partner && would_follow(visit, link) )
            become_client(node, link->sender, link->traffic);
        else if ( does_io(link) )
            add_pull(link->sender, node->home, link->traffic);
    }

    if ( is_steerable(visit) && node->home == XENIO_NO_LLC )
        for_each_xenio_llc ( llc, node->allowed )
            add_frontend(&visit->plan->llcs[llc].homeless_now, node,
                         visit->traffic);

    if ( partner && !partner->sender->frontend &&
         partner->traffic > partner->sender->peer_traffic )
    {
        partner->sender->peer = node->key;
        partner->sender->peer_traffic = partner->traffic;
    }
}

void xenio_vacate(struct xenio_plan *plan, struct xenio_node *node)
{
    if ( node->home != XENIO_NO_LLC )
        xenio_remove_claim(&plan->llcs[node->home], &node->claim);

    ASSERT(plan->pairs >= node->paired);
    plan->pairs -= node->paired;
    node->paired = node->served_at_home = false;
    node->home = XENIO_NO_LLC;
}

static void settle(const struct visit *visit, unsigned int home)
{
    struct xenio_node *node = visit->node;
    unsigned int llc;

    ASSERT(node->allowed & xenio_llc_bit(home));

    node->claim = claim_on(visit, home, true);
    if ( home != visit->old_home )
    {
        node->settled_ms = 0;

        /* Other backends wait to see how many of the homeless follow this. */
        for ( llc = 0; node->claim.steers && llc < visit->plan->nr_llcs; llc++ )
            visit->plan->llcs[llc].homeless = (struct xenio_frontends){};
    }

    xenio_add_claim(&visit->plan->llcs[home], &node->claim,
                    home == visit->old_home);
    node->served_at_home =
        !node->frontend ||
        xenio_with_margin(node->demand.by_llc[home].staying) >= visit->traffic;
}

static void forget_demand(struct xenio_node *node)
{
    struct xenio_demand *demand = &node->demand;

    for_each_xenio_llc ( llc, demand->llcs )
        demand->by_llc[llc] = (typeof(demand->by_llc[llc])){};
    demand->llcs = 0;
    demand->kept = (struct xenio_frontends){};
    node->peer_traffic = 0;
    demand->has_clients = false;
}

void xenio_place(struct xenio_plan *plan, struct xenio_node *node)
{
    struct visit visit = { .plan = plan, .node = node, .old_home = node->home };
    const struct xenio_link *link, *partner = NULL;

    xenio_vacate(plan, node);
    node->settled_ms = min_t(unsigned int, XENIO_WINDOW_MS,
                             node->settled_ms + node->elapsed_us / 1000 + 1);

    if ( node->frontend )
        visit.server = heaviest(node, XENIO_NO_LLC);

    /* With one LLC there is nothing to decide. */
    if ( node->io.on && node->allowed && plan->nr_llcs > 1 )
    {
        for_each_xenio_link ( link, node )
            if ( does_io(link) )
            {
                visit.traffic += link->traffic;
                add_pull(node, link->sender->home, link->traffic);
            }

        node->home = choose(&visit);
        if ( node->home != XENIO_NO_LLC && node->frontend )
            partner = heaviest(node, node->home);
        tell_senders(&visit, partner);
    }

    node->refusal = why_apart(&visit);
    node->server = visit.server ? visit.server->sender->key : 0;
    if ( node->home != XENIO_NO_LLC )
        settle(&visit, node->home);

    node->paired = partner;
    plan->pairs += node->paired;
    if ( partner )
        node->peer = partner->sender->key;
    else if ( node->home != visit.old_home || !node->peer_traffic )
        node->peer = 0;

    forget_demand(node);
}
