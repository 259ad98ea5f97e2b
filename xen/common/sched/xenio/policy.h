/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The scheduling policy: which vCPUs do I/O together, which LLC each should be
 * kept in, and how much idle vCPUs lend them.
 *
 * The policy-*.c files work on the plain data below and nothing else. They take
 * no lock, allocate nothing, and are compiled unchanged into the simulator.
 *
 * A round surveys the LLCs, and then visits each tracked vCPU once. A visit
 * decides for that vCPU alone, in a time that the numbers of links and of LLCs
 * bound. It keeps no pointer, so a round can stop after any visit, and domains
 * may come and go before the next.
 */

#ifndef __XENIO_POLICY_H__
#define __XENIO_POLICY_H__

#include <xen/bitops.h>
#include <xen/bug.h>
#include <xen/cache.h>
#include <xen/kernel.h>
#include <xen/lib.h>
#include <xen/types.h>

#include "tuning.h"

#define XENIO_PLAN_LLCS     64
#define XENIO_NO_LLC        XENIO_PLAN_LLCS
/* Two for each power of two in 32 bits. */
#define XENIO_RANKS         64

/* Loads are parts of one CPU's time, and traffic is in cache lines a second. */
#define XENIO_ONE_CPU       1000000U
#define XENIO_LINE_BYTES    64

/* The most signals that a trickle has in one clump. */
#define XENIO_CLUMP         (XENIO_MIN_RATE * XENIO_BRIEF_MS / 1000)

/* The top of cosched-followers' range, and its default. Room runs out first. */
#define XENIO_MAX_FOLLOWERS 1024

/* Names a vCPU. Never zero. */
#define XENIO_KEY(domid, vcpu_id) ((((domid) + 1U) << 16) | (vcpu_id))
#define XENIO_KEY_DOMID(key)      (((key) >> 16) - 1)
#define XENIO_KEY_VCPU(key)       ((key) & 0xffff)

enum xenio_rule {
    XENIO_RULE_share,           /* by the backends' time that a vCPU takes */
    XENIO_RULE_events,          /* by a fixed number of signals in a period */
};

/* Why a frontend is not with the backend vCPU that does the most for it. */
enum xenio_refusal {
    XENIO_REFUSED_none,
    XENIO_REFUSED_off,          /* one end may not be placed at all */
    XENIO_REFUSED_affinity,     /* no LLC is allowed to both ends */
    XENIO_REFUSED_followers,    /* the backends there have all they may have */
    XENIO_REFUSED_capacity,     /* there is no room for it */
    XENIO_NR_REFUSALS
};

/* What senders have counted for one vCPU. The counts only grow, and wrap. */
struct xenio_inbox {
    struct xenio_slot {
        uint32_t sender;        /* a key; zero when free */
        uint32_t signals, bytes;
    } slots[XENIO_LINKS];
    bool overflowed;            /* a sender found no slot */
} __cacheline_aligned;

/* What a sender knows of a domain that it serves. */
struct xenio_route {
    uint32_t bytes;             /* granted, and not yet credited to a vCPU */
    uint32_t vcpu;              /* the one that it signalled last */
};

/* A condition that starts once it has lasted, and ends once it has expired. */
struct xenio_latch {
    bool on;
    unsigned int evidence_us;
    unsigned int quiet_us;      /* since it last held */
};

/* The policy's view of the slot with the same index. */
struct xenio_link {
    uint32_t seen_signals, seen_bytes;
    unsigned int traffic;       /* averaged */
    unsigned int quiet_us;

    /* Valid during a visit. */
    struct xenio_node *sender;  /* NULL if the slot is free */
    unsigned int signals, latest; /* since the last visit; and as traffic */
};

/* Some frontends, taken together. */
struct xenio_frontends {
    unsigned int traffic, load;
};

/*
 * What a sender's targets have told it since its last visit. A frontend is a
 * client of one sender, and would follow that one to any LLC that it may use.
 */
struct xenio_demand {
    unsigned int signals;       /* that went to frontends, and were I/O */
    unsigned int ipis;          /* that went to vCPUs which send those */
    uint64_t llcs;              /* where by_llc is not zero */
    struct xenio_frontends kept; /* the clients in its home */
    bool has_clients;
    unsigned int lightest;      /* the least load that one has */
    struct {
        unsigned int staying;   /* traffic to others whose home this is */
        struct xenio_frontends clients; /* those that may come here */
    } by_llc[XENIO_PLAN_LLCS];
};

/* What a vCPU takes of its home. */
struct xenio_claim {
    unsigned int load;
    unsigned int rank;          /* the lowest leave first */
    bool backend, steers, follower;
};

/* A vCPU. */
struct xenio_node {
    uint32_t key;
    bool steers;                /* its domain can steer packets */

    /* Set by the caller for each visit. */
    unsigned int elapsed_us;    /* at least 1 */
    unsigned int ran;           /* running or queueing, in that time */
    uint32_t sent_bytes;        /* to anyone, in that time */
    /* And these too, before xenio_place(), if it does I/O. */
    uint64_t allowed;           /* LLCs that may be its home */
    uint64_t near_device;       /* LLCs on the node of its interrupts' device */
    unsigned int llc;           /* where it last ran */

    /* Results. */
    struct xenio_latch io;
    bool active;                /* it does I/O, and did so just now */
    bool frontend, backend;     /* it may be both, or only help a backend */
    unsigned int home;          /* an LLC, or XENIO_NO_LLC */
    bool served_at_home;        /* nearly all its traffic is within that */
    uint32_t server;            /* the key of its heaviest backend, or zero */
    uint32_t peer;              /* of its heaviest partner at home */
    bool paired;                /* it is a frontend, at home with a backend */
    enum xenio_refusal refusal;

    /* Memory. */
    bool serving;               /* it sent frontends I/O in its last interval */
    bool bulk;                  /* its latest I/O was mostly data */
    unsigned int age_us;        /* of its averages */
    unsigned int settled_ms;    /* since it got its home */
    unsigned int load;          /* `ran`, averaged */
    unsigned int sent;          /* `sent_bytes`, as traffic */
    unsigned int surplus;       /* signals over a trickle, in millionths */
    unsigned int peer_traffic;  /* that of `peer`, if set in this round */
    struct xenio_claim claim;
    struct xenio_link links[XENIO_LINKS];
    struct xenio_demand demand;
};

struct xenio_usage {
    unsigned int load, followers;
};

struct xenio_llc {
    /* Set by the caller for each survey, of the CPUs that I/O vCPUs may use. */
    unsigned int node;          /* its NUMA node */
    unsigned int cpus, cores;
    unsigned int idle_now;
    unsigned int pinned_now;    /* running with no home, and nowhere to go */

    /* Those two, averaged. */
    unsigned int idle, pinned;
    struct xenio_latch saturated; /* of its whole node */

    /* Those with steerable traffic and no home, that may come here. */
    struct xenio_frontends homeless;        /* in the last round */
    struct xenio_frontends homeless_now;    /* so far in this */

    /* The claims of those whose home it is. */
    unsigned int backends;
    unsigned int steerers, steerer_load; /* those of them that can steer */
    struct xenio_usage total, by_rank[XENIO_RANKS];
    bool shedding;              /* it is overfull, and its lowest ranks leave */
};

struct xenio_plan {
    /* Set by the caller. */
    enum xenio_rule rule;
    unsigned int events;        /* for XENIO_RULE_events */
    unsigned int followers;     /* the most in an LLC, for each backend there */
    unsigned int nr_llcs;
    /* The node that a key names, or NULL. It need last only for the visit. */
    struct xenio_node *(*find)(uint32_t key);

    /* Results. */
    unsigned int pairs;         /* nodes that are `paired` */
    uint64_t spare;             /* LLCs that could take a CPU-bound vCPU */
    uint64_t saturated;         /* LLCs whose node has no time to spare */

    unsigned int age_us;        /* of the survey's averages */
    struct xenio_llc llcs[XENIO_PLAN_LLCS];
};

static inline uint64_t xenio_llc_bit(unsigned int llc)
{
    return llc < XENIO_PLAN_LLCS ? 1ULL << llc : 0;
}

static inline bool xenio_same_domain(const struct xenio_node *a,
                                     const struct xenio_node *b)
{
    return XENIO_KEY_DOMID(a->key) == XENIO_KEY_DOMID(b->key);
}

/*
 * Hysteresis, which is all that keeps placement from flapping: what is in place
 * counts for this much more than what would replace it.
 */
static inline uint64_t xenio_with_margin(uint64_t amount)
{
    return amount * XENIO_MARGIN / 100;
}

/* The cast drops any const, which for_each_set_bit() would give its copy. */
#define for_each_xenio_llc(llc, llcs) for_each_set_bit(llc, (uint64_t)(llcs))

#define for_each_xenio_link(link, node)                                     \
    for ( (link) = (node)->links; (link) < (node)->links + XENIO_LINKS;     \
          (link)++ )                                                        \
        if ( (link)->sender )

/* policy-average.c */
unsigned int xenio_average(unsigned int old, unsigned int sample,
                           unsigned int elapsed_us, unsigned int window_us);
void xenio_latch_update(struct xenio_latch *latch, bool holds,
                        unsigned int elapsed_us);

/* policy-signal.c, for senders. They need no lock. */
void xenio_credit_event(struct xenio_inbox *inboxes, struct xenio_route *route,
                        uint32_t sender, unsigned int vcpu);
void xenio_credit_grant(struct xenio_inbox *inboxes, unsigned int nr_vcpus,
                        struct xenio_route *route, uint32_t sender,
                        unsigned int bytes, bool starts_batch);

/* policy-llc.c */
void xenio_survey(struct xenio_plan *plan, unsigned int elapsed_us);
unsigned int xenio_room(const struct xenio_llc *llc);
enum xenio_refusal xenio_admits(const struct xenio_plan *plan, unsigned int llc,
                                const struct xenio_claim *claim, bool resident);
void xenio_add_claim(struct xenio_llc *llc, const struct xenio_claim *claim,
                     bool resident);
void xenio_remove_claim(struct xenio_llc *llc, const struct xenio_claim *claim);

/*
 * policy-traffic.c and policy-place.c. A visit is xenio_recognise() and then
 * xenio_place(). The first says whether the vCPU is worth another.
 */
void xenio_node_init(struct xenio_node *node, uint32_t key, bool steers);
bool xenio_recognise(const struct xenio_plan *plan, struct xenio_node *node,
                     struct xenio_inbox *inbox);
void xenio_place(struct xenio_plan *plan, struct xenio_node *node);
/* Give up a node's home. This must be done before it is freed. */
void xenio_vacate(struct xenio_plan *plan, struct xenio_node *node);

/*
 * policy-lend.c: lending within a domain. Part of what the donors have is on
 * offer, in equal shares to the receivers. The units are credits or weights.
 */
unsigned int xenio_offer(int balance);
unsigned int xenio_share(unsigned int offered, unsigned int receivers,
                         unsigned int need);
unsigned int xenio_debit(unsigned int offer, unsigned int *offered,
                         unsigned int *owed);

#endif /* __XENIO_POLICY_H__ */
