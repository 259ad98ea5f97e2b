/* SPDX-License-Identifier: GPL-2.0-only */
/* The simulated host. */

#include "policy.h"

#define MAX_DOMAINS 1024
#define MAX_FLOWS   8192

struct vcpu {
    struct xenio_node node;

    /* As the administrator and the workload have it. */
    uint64_t allowed;
    unsigned int llc, own_load;
    double demand;

    /* As signal.c counts. */
    uint32_t sent;
    struct slot {
        uint32_t sender, signals;
        uint64_t last_us;
        unsigned int reported;  /* the refusal that the planner knows of */
    } slots[XENIO_LINKS];

    /* Its history. */
    unsigned int home, last_home;
    uint64_t dwell_until_ms;
    struct {
        unsigned int changes;   /* of home, gains and losses included */
        unsigned int switches;  /* homes that differ from the last one it had */
        unsigned int io;        /* periods */
    } count;
};

struct domain {
    bool heard, tracked;
    uint64_t last_heard_us;
    unsigned int nr_vcpus;
    struct vcpu vcpu[];
};

/* Signals from one vCPU to another, and the load that comes with them. */
struct flow {
    uint32_t sender, target;    /* zero when unused */
    double rate, owed;
    unsigned int sender_load, target_load;
    uint64_t on_us, off_us, start_us;
};

struct host {
    struct xenio_plan plan;
    struct domain *domains[MAX_DOMAINS];
    struct flow flows[MAX_FLOWS];
    unsigned int nr_domains, nr_flows, cpus;

    unsigned int period_us, jitter_us;
    unsigned int noise;         /* per cent, either way, in rates and loads */
    unsigned int apart;         /* per cent more load when ends are apart */
    unsigned int drift;         /* per cent of periods move a vCPU with no home */

    uint64_t seed, now_us;
    uint64_t planner_ms;        /* the sum of all elapsed_ms */
    uint64_t rules_changed_ms;
    unsigned int refusals[XENIO_NR_REFUSALS];
};

extern struct host host;

#define KEY(domid, vcpu) (((domid) + 1) << 16 | (vcpu))
#define KEY_DOMID(key) (((key) >> 16) - 1)

static inline struct vcpu *find_vcpu(uint32_t key)
{
    struct domain *d = key ? host.domains[KEY_DOMID(key)] : NULL;

    return d && (key & 0xffff) < d->nr_vcpus ? &d->vcpu[key & 0xffff] : NULL;
}

static inline struct vcpu *vcpu_of(const struct xenio_node *node)
{
    return (struct vcpu *)node;
}

#define for_each_vcpu(v, d) \
    for ( struct vcpu *v = (d)->vcpu; v < (d)->vcpu + (d)->nr_vcpus; v++ )

#define for_each_domain(d, id)                                  \
    for ( unsigned int id = 0; id < host.nr_domains; id++ )     \
        for ( struct domain *d = host.domains[id]; d; d = NULL )

/* workload.c: let one period pass, and return its length. */
unsigned int run_workload(void);
/* planner.c */
void plan_period(unsigned int elapsed_us);
/* invariants.c */
void check_refusal(const struct xenio_link *link);
void check_period(void);
/* loans.c */
void work_out_loans(void);
/* main.c */
int64_t argument(void);
