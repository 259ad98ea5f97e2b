/* SPDX-License-Identifier: GPL-2.0-only */
/* The simulated host.  Time passes a round at a time: the workload runs, and then the planner. */

#include "policy.h"

#define MAX_DOMAINS 1100
#define MAX_FLOWS   32768
#define MAX_SENDERS 160

struct vcpu {
    struct xenio_node node;

    /* As the administrator and the workload have it. */
    uint64_t allowed, near_device;
    unsigned int own_load;

    /* In this round. */
    unsigned int llc;
    double wanted;              /* the time that its work needs */
    double ran;                 /* that, and its queueing */
    uint32_t sent_bytes;

    /* Every vCPU that has really moved data for it, or signalled it. */
    uint32_t senders[MAX_SENDERS];
    unsigned int nr_senders;

    /* netback.c's: a guest's vCPU reads one queue, and dom0's serve them. */
    struct queue {
        double bytes, packets;
        unsigned int score;
        bool copying;
        struct vcpu *chosen, *bound;
    } queue;
    unsigned int queues, queue_limit;

    /* Its history. */
    unsigned int home, last_home;
    enum xenio_refusal refusal;
    struct {
        unsigned int changes;   /* of home, gains and losses included */
        unsigned int switches;  /* homes that differ from the last one it had */
        unsigned int io;        /* rounds */
        double bytes, steerable;
    } count;

    unsigned int index;         /* optimiser.c's */
};

struct domain {
    /* As signal.c and planner.c have it. */
    bool tracked, needed;
    unsigned int clump;
    uint64_t clump_us;
    struct xenio_route routes[XENIO_LINKS];
    struct xenio_inbox *inboxes;

    unsigned int nr_vcpus;
    struct vcpu vcpu[];
};

enum flow_kind {
    PLAIN,                      /* nothing steers it */
    RECEIVE,                    /* RSS gives it to `sender` */
    TRANSMIT,                   /* the queue's interrupt is on `sender` */
    FORWARD,                    /* `source` transmits it, and `target` receives it */
};

/* Batches that a backend handles for a vCPU, and the load that comes with them. */
struct flow {
    uint32_t sender, target, source; /* zero when unused */
    enum flow_kind kind;
    double rate, owed;          /* batches: a second, and not yet sent */
    unsigned int bytes, packets; /* in each */
    unsigned int signalled;     /* per cent of them end with an event */
    unsigned int sender_load, copy_load, target_load;
    uint64_t on_us, off_us, start_us;
};

struct host {
    struct xenio_plan plan;
    struct domain *domains[MAX_DOMAINS];
    struct flow flows[MAX_FLOWS];
    unsigned int nr_domains, nr_flows;

    unsigned int period_us, jitter_us;
    unsigned int noise;         /* per cent, either way, in rates and loads */
    unsigned int apart;         /* per cent more load when ends are apart */
    unsigned int drift;         /* per cent of rounds move a vCPU with no home */
    bool steering;

    uint64_t seed, now_us;
    unsigned int steps;         /* that the last round took */

    /* Over one command. */
    struct {
        unsigned int refusals[XENIO_NR_REFUSALS];
        double bytes;           /* once for each guest that they enter or leave */
        double kept;            /* where it and the backend had one home */
        double local;           /* where they were in one LLC, if only by luck */
    } count;
};

extern struct host host;

static inline struct domain *domain_of(uint32_t key)
{
    return key ? host.domains[XENIO_KEY_DOMID(key)] : NULL;
}

static inline struct vcpu *find_vcpu(uint32_t key)
{
    struct domain *d = domain_of(key);

    return d && XENIO_KEY_VCPU(key) < d->nr_vcpus ? &d->vcpu[XENIO_KEY_VCPU(key)] : NULL;
}

static inline unsigned int below(unsigned int limit)
{
    host.seed = host.seed * 6364136223846793005ULL + 1442695040888963407ULL;

    return (host.seed >> 32) * limit >> 32;
}

#define for_each_vcpu(v, d) \
    for ( struct vcpu *v = (d)->vcpu; v < (d)->vcpu + (d)->nr_vcpus; v++ )

#define for_each_domain(d)                                      \
    for ( unsigned int id = 0; id < host.nr_domains; id++ )     \
        for ( struct domain *d = host.domains[id]; d; d = NULL )

#define for_every_vcpu(v) for_each_domain ( owner ) for_each_vcpu ( v, owner )

#define for_each_flow(flow)                                                             \
    for ( struct flow *flow = host.flows; flow < host.flows + host.nr_flows; flow++ )   \
        if ( flow->sender )

/* workload.c: let a round's time pass, and return its length. */
unsigned int run_workload(void);
/* netback.c */
void steer_queues(void);
struct vcpu *transmitter(const struct vcpu *guest, struct vcpu *usual);
struct vcpu *copier(struct vcpu *guest, struct vcpu *here);
void stop_steering(struct vcpu *guest);
/* scheduler.c */
bool is_pinned(const struct vcpu *v, unsigned int llc);
void run_scheduler(void);
/* planner.c */
struct xenio_node *find_node(uint32_t key);
bool hears(struct domain *d);
void plan_round(unsigned int elapsed_us, double *step_us);
/* invariants.c */
void check_round(void);
/* These obey a command each. */
void optimise(void);
void time_steps(void);
void work_out_loans(void);
/* main.c */
int64_t argument(void);
