/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The scheduling policy: which vCPUs do I/O together, which LLC they should
 * share, and how much idle vCPUs lend them.
 *
 * The policy-*.c files work on the plain data below and nothing else. They
 * take no lock, allocate nothing, run in time linear in the number of nodes,
 * and are compiled unchanged into the user-space tests.
 */

#ifndef __XENIO_POLICY_H__
#define __XENIO_POLICY_H__

#include <xen/bug.h>
#include <xen/lib.h>
#include <xen/types.h>

#define XENIO_PERIOD_MS     30
#define XENIO_LINKS         8
#define XENIO_PLAN_LLCS     64
#define XENIO_NO_LLC        XENIO_PLAN_LLCS

/* Loads and weights are parts of one CPU's time. */
#define XENIO_ONE_CPU       1000000U

/* A link outlives its traffic by this long, which bridges gaps in it. */
#define XENIO_EXPIRY_MS     2000
/* A node that got or lost a home gets no other for DWELL << strikes. */
#define XENIO_DWELL_MS      2000U
#define XENIO_MAX_STRIKES   6

enum xenio_rule {
    XENIO_RULE_share,           /* by the backend's time that a peer takes */
    XENIO_RULE_events,          /* by a fixed number of signals in 30 ms */
};

enum xenio_refusal {
    XENIO_REFUSED_none,
    XENIO_REFUSED_off,          /* one end may not be placed at all */
    XENIO_REFUSED_affinity,     /* no LLC is allowed to both ends */
    XENIO_REFUSED_dwell,        /* one end changed its home too recently */
    XENIO_REFUSED_followers,    /* the backend has all it may have */
    XENIO_REFUSED_capacity,     /* together they would overload the LLC */
    XENIO_NR_REFUSALS
};

struct xenio_node;

/*
 * Signals from a backend's vCPU to the node that holds the link: a frontend's
 * vCPU, or another vCPU of the same backend.
 */
struct xenio_link {
    /* Set by the caller for each period. */
    struct xenio_node *sender;  /* NULL, and all else zero, when unused */
    unsigned int signals;

    /* Results, and memory. */
    bool recognised;            /* it carries I/O */
    bool joined;                /* both ends are in one group */
    uint8_t refusal;            /* why not */
    unsigned int rate;          /* signals a second */
    unsigned int surplus;       /* over a trickle, in thousandths of a signal */
    unsigned int weight;        /* the sender's time that it accounts for */
    unsigned int evidence_ms;   /* for recognising it */
    unsigned int quiet_ms;      /* since it last met the rule */

    /* Scratch. */
    struct xenio_node *target;
    struct xenio_link *next;
};

/* A vCPU. */
struct xenio_node {
    /* Set by the caller for each period. */
    struct xenio_node *next;
    uint16_t domid, vcpu;
    uint64_t allowed;           /* LLCs that may be its home */
    unsigned int llc;           /* where it last ran */
    unsigned int ran;           /* running or queueing, in this period */
    unsigned int sent;          /* signals, to anyone */
    struct xenio_link links[XENIO_LINKS];

    /* Results. */
    bool io;                    /* it has a link that carries I/O ... */
    bool active;                /* ... and did so just now */
    unsigned int home;          /* an LLC, or XENIO_NO_LLC */
    struct xenio_node *peer;    /* a frontend's anchor; a backend's partner */

    /* Memory. */
    unsigned int busy, load;    /* quick and slow averages of `ran` */
    unsigned int sent_rate;
    unsigned int settled_ms;    /* since its home changed */
    unsigned int strikes;
    uint64_t was_allowed;

    /* Scratch. */
    bool frontend, backend;
    unsigned int followers;
    struct xenio_node *parent;  /* towards its group's root */
    struct xenio_node *member;  /* the next in its group, from the root on */
    struct xenio_group {        /* valid in a root */
        uint64_t load;
        uint64_t allowed;       /* to every member ... */
        uint64_t reachable;     /* ... even one that must dwell */
        unsigned int size, frontends;
        unsigned int home;
    } group;
};

struct xenio_plan {
    /* Set by the caller for each period. */
    struct xenio_node *nodes;
    unsigned int elapsed_ms;    /* at least 1 */
    enum xenio_rule rule;
    unsigned int events;        /* for XENIO_RULE_events */
    unsigned int followers;     /* the most that one anchor may have */
    unsigned int nr_llcs;
    unsigned int cores[XENIO_PLAN_LLCS];
    unsigned int idle;          /* of those cores' CPUs, in this period */

    /* Results. */
    unsigned int pairs;         /* frontends that share an anchor's home */
    /* Called when a link meets a refusal other than its last one. */
    void (*refused)(const struct xenio_link *link);

    /* Memory. */
    bool saturated;             /* there has been no time to spare of late */
    unsigned int shortage;      /* how far `idle` is below a CPU, averaged */
    unsigned int relief_ms;     /* with time to spare, while `saturated` */
};

static inline uint64_t xenio_llc_bit(unsigned int llc)
{
    return llc < XENIO_PLAN_LLCS ? 1ULL << llc : 0;
}

static inline bool xenio_crosses_domains(const struct xenio_link *link)
{
    return link->sender->domid != link->target->domid;
}

/* Move 1 / 2^shift of the way to a sample. In the end it gets all the way. */
static inline unsigned int xenio_average(unsigned int old, unsigned int sample,
                                         unsigned int shift)
{
    if ( sample > old )
        return old + DIV_ROUND_UP(sample - old, 1U << shift);

    return old - DIV_ROUND_UP(old - sample, 1U << shift);
}

#define for_each_xenio_node(node, plan) \
    for ( (node) = (plan)->nodes; (node); (node) = (node)->next )

#define for_each_xenio_link(link, node)                                     \
    for ( (link) = (node)->links; (link) < (node)->links + XENIO_LINKS;     \
          (link)++ )                                                        \
        if ( (link)->sender )

void xenio_node_init(struct xenio_node *node);

/*
 * One period's decisions, to be made in this order. The first zeroes links
 * that are no longer worth a slot.
 */
void xenio_recognise(struct xenio_plan *plan);
void xenio_form_groups(struct xenio_plan *plan);
void xenio_place_groups(struct xenio_plan *plan);

/* For the use of the last two. */
bool xenio_gauge_saturation(struct xenio_plan *plan);
unsigned int xenio_claim(const struct xenio_plan *plan,
                         const struct xenio_node *node);
uint64_t xenio_capacity(const struct xenio_plan *plan, unsigned int cores,
                        bool incumbent);
bool xenio_fits_alone(const struct xenio_plan *plan,
                      const struct xenio_group *group, unsigned int cores,
                      bool incumbent);
void xenio_refuse(const struct xenio_plan *plan, struct xenio_link *link,
                  enum xenio_refusal why);

/*
 * Lending within a domain. Half of what the donors have is on offer, in equal
 * shares to the receivers. The units are credits or weights.
 */
unsigned int xenio_offer(int balance);
unsigned int xenio_share(unsigned int offered, unsigned int receivers,
                         unsigned int need);
unsigned int xenio_debit(unsigned int offer, unsigned int *offered,
                         unsigned int *owed);

#endif /* __XENIO_POLICY_H__ */
