/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Co-scheduling and credit stealing.
 *
 * signal.c counts the signals that backends send. Each period, planner.c hands
 * the counts to the policy (policy.h) and carries out its decisions: hint.c
 * keeps a vCPU in its home LLC, and steal.c has idle vCPUs lend to busy ones.
 * wait.c sees to it that no hint leaves a vCPU queueing while a CPU idles, and
 * boost-credit.h that credit does not take an I/O vCPU for a CPU-bound one.
 * map.c tells dom0 where each vCPU is, and cap.c how long its cap has held it.
 * halt.c lets a vCPU sleep without leaving its CPU.
 *
 * Locks, outermost first:
 *  - hypfs's lock serialises changes of settings.
 *  - The gate, a per-CPU rwlock in hint.c, keeps units and cpupool masks in
 *    place. Whoever touches a unit from a timer, or sets a hint, does so
 *    between xenio_enter() and xenio_leave(). It nests inside cpupool_lock.
 *    No CPU enters it twice, so per-CPU masks stand in for ones on the stack.
 *  - A unit's scheduler lock guards its hint and the fields marked below.
 *  - The lock in struct xenio_cap.
 * Signals take no lock. Only one planner runs at a time, and it alone writes
 * the policy's data; others may read a word of it, for display.
 *
 * A domain's state lives as long as the domain. Timers leave dying domains
 * alone, and RCU covers one that looked just before the domain began to die.
 * Between periods a vCPU refers to another only by ids, which expire.
 */

#ifndef __XENIO_XENIO_H__
#define __XENIO_XENIO_H__

#include <xen/sched.h>
#include <xen/timer.h>
#include <xen/trace.h>
#include <xen/xenio/llc.h>
#include <xen/xenio/sched.h>

#include <public/xenio-map.h>

#include "../private.h"
#include "policy.h"

/* Names a vCPU. Never zero. */
#define XENIO_KEY(domid, vcpu_id) ((((domid) + 1U) << 16) | (vcpu_id))
#define XENIO_KEY_DOMID(key)      (((key) >> 16) - 1)
#define XENIO_KEY_VCPU(key)       ((key) & 0xffff)

enum xenio_role {
    XENIO_ROLE_none,
    XENIO_ROLE_donor,
    XENIO_ROLE_receiver,
};

struct xenio_waits {
    s_time_t runnable, offline;
};

struct xenio_cap {
    spinlock_t lock;
    bool parked;
    bool requeued;              /* unparked and in a runqueue, yet offline */
    s_time_t since;
    struct xenio_waits before;  /* its runstate times then */
    struct xenio_waits total;   /* of the spells that are over */
    s_time_t total_requeued;
};

struct xenio_vcpu {
    /* Written by those who signal this vCPU. A lost count does no harm. */
    struct xenio_slot {
        uint32_t sender;        /* a key; zero when free */
        uint32_t signals;
    } slots[XENIO_LINKS];

    /* Written by this vCPU. */
    uint32_t sent __cacheline_aligned;
    uint32_t last_target;       /* a key */

    /* Under the unit's scheduler lock. */
    unsigned int home;          /* the LLC that home_cpus was made for */
    bool away;                  /* let out of its home, to run sooner */
    bool pushed;                /* its hint is one CPU, until it gets there */
    s_time_t stay_until;        /* when the balancer may undo that push */
    bool watched;               /* wait_timer is set ... */
    bool preempted;             /* ... and it has lost its CPU since */
    s_time_t queued;            /* its time spent runnable, when that was */
    unsigned int turns;         /* checks in this spell of queueing */
    bool gave_turn;             /* credit takes it to have yielded */
    s_time_t ran_before_waking; /* its time spent running, when it last woke */
    s_time_t slept;             /* its time spent blocked, before now */
    uint8_t short_sleeps;       /* in a row */
    union xenio_map_row *row;   /* in the core map, or else the shadow */
    union xenio_map_row shadow; /* Xen's own copy of the row's state */
    cpumask_t home_cpus;
    struct timer wait_timer;
    struct domain *domain;

    /* irqs.c's. */
    unsigned int irq_cpu;       /* where its interrupts were last sent */
    bool irqs_stayed;           /* it has moved since */

    /* The planner's. */
    struct xenio_node node __cacheline_aligned;
    uint32_t seen_signals[XENIO_LINKS], seen_sent;
    s_time_t seen_demand;
    bool planned;               /* it is in the plan being made */
    bool linked[XENIO_LINKS];   /* which of its slots are */
    unsigned int announced;     /* its home, as last traced */
    uint32_t peer;              /* a key, or zero */
    uint32_t server;            /* the key of its heaviest backend, or zero */
    uint8_t refusal;            /* why they have no home in common */
    bool io, serving;           /* it does I/O; and not as a frontend */
    bool idle;                  /* in the last period */
    bool keeps_boost;
    uint8_t role;

    /* Running totals, in the scheduler's own unit. */
    unsigned long lent, borrowed;
    /* Scratch for steal.c's callers, under their scheduler's private lock. */
    int loan;

    struct xenio_cap cap;
} __cacheline_aligned;

enum xenio_feature {
    XENIO_cosched,
    XENIO_steal,
    XENIO_boost,
    XENIO_NR_FEATURES
};

enum xenio_choice {
    XENIO_CHOICE_default,
    XENIO_CHOICE_off,
    XENIO_CHOICE_on,
};

struct xenio_domain {
    uint8_t choice[XENIO_NR_FEATURES];
    bool backend;               /* its signals count */
    bool heard;                 /* a signal since the planner last looked */
    bool tracked;               /* the planner is following it */
    bool lending;               /* it has donors and receivers */
    uint16_t last_signalled;    /* a vCPU */

    /* Under map.c's lock. */
    bool listed;                /* in the core map, or counted as left out */
    unsigned int first_row;     /* 0 if it was left out */

    /* Its node affinity when it was built, once that may have changed. */
    bool nodes_saved;
    nodemask_t memory_nodes;

    /* The planner's. */
    struct domain *next_planned __cacheline_aligned;
    s_time_t sampled, last_heard;
    bool weights_lent;          /* credit2 has some to take back */

    unsigned int nr_vcpus;
    struct xenio_vcpu vcpu[];
};

static inline struct xenio_vcpu *xenio_vcpu(const struct vcpu *v)
{
    return &v->domain->xenio->vcpu[v->vcpu_id];
}

/* export-core.h and export-cpupool.h */
void xenio_migrate_start(struct sched_unit *unit);
void xenio_migrate_finish(struct sched_unit *unit);
void xenio_set_runstate(struct vcpu *v, int new_state, s_time_t now);
struct cpupool *xenio_get_next_pool(unsigned int id);

/* params.c */
extern struct xenio_params {
    bool enabled[XENIO_NR_FEATURES];
    enum xenio_rule rule;
    unsigned int events, followers, wait_us;
} xenio_params;
extern char xenio_refusal[];
extern const char *const xenio_choice_names[];
void xenio_apply_boot_choices(struct domain *d);

/* domain.c */
const char *xenio_pool_obstacle(const struct cpupool *c);
const char *xenio_domain_obstacle(const struct domain *d);
bool xenio_enabled(const struct domain *d, enum xenio_feature feature);
void xenio_preferred_cpus(const struct vcpu *v, cpumask_t *cpus);
s_time_t xenio_runstate_time(const struct vcpu *v, int state, s_time_t now);

/* cap.c */
void xenio_leaves_offline(const struct vcpu *v, int new_state, s_time_t now);
void xenio_wait_times(const struct vcpu *v, s_time_t *queued, s_time_t *capped);

/* planner.c */
void xenio_heard(struct xenio_domain *xd);

/* hint.c */
bool xenio_enter(void);
bool xenio_enter_from_timer(void);
void xenio_leave(void);
bool xenio_confine(struct vcpu *v, unsigned int llc);
void xenio_unconfine(struct vcpu *v);
bool xenio_push(struct vcpu *v, unsigned int cpu);
void xenio_let_out(struct vcpu *v);
int xenio_wake_on(struct vcpu *v, unsigned int cpu);

/* map.c */
extern struct xenio_map_info {
    unsigned long mfn;
    unsigned int frames, rows, left_out;
} xenio_map_info;
void xenio_map_add(struct domain *d);
void xenio_map_remove(struct domain *d);
/* These need the unit's scheduler lock. */
void xenio_map_runs(struct xenio_vcpu *xv);
void xenio_map_stops(struct xenio_vcpu *xv);
void xenio_map_flag(struct xenio_vcpu *xv, unsigned int flag, bool set);

/* wait.c */
extern bool xenio_confining;
void cf_check xenio_wait_timer_fn(void *data);
bool xenio_has_idle_cpu(unsigned int llc, const cpumask_t *cpus);

/* steal.c, and its adapter in credit2 */
void xenio_assign_roles(struct domain *d);
unsigned int xenio_work_out_loans(const struct domain *d,
                                  int (*balance)(const struct vcpu *v),
                                  unsigned int (*need)(const struct vcpu *v));
void xenio_book_loans(const struct domain *d, unsigned int counter);
void csched2_lend_weight(const struct domain *d);

/* halt-credit2.h. If these say no, they have changed nothing. */
bool csched2_halt(const struct scheduler *ops, struct sched_unit *unit,
                  s_time_t now);
bool csched2_resume(const struct scheduler *ops, struct sched_unit *unit,
                    s_time_t now);

/* boost-credit.h */
void csched_keep_solvent(const struct vcpu *v);
void csched_end_yield(const struct sched_unit *unit);

/* status.c */
enum xenio_counter {
    XENIO_COUNT_pairs,          /* now; the rest are totals */
    XENIO_COUNT_periods,
    XENIO_COUNT_periods_saturated,
    XENIO_COUNT_homes,
    XENIO_COUNT_moves,
    XENIO_COUNT_trades,
    XENIO_COUNT_turns,
    XENIO_COUNT_spills,
    XENIO_COUNT_returns,
    XENIO_COUNT_pushes,
    XENIO_COUNT_irqs_stayed,
    XENIO_COUNT_wake_hints,
    XENIO_COUNT_wake_hints_refused,
    XENIO_COUNT_credit_lent,
    XENIO_COUNT_weight_lent,
    XENIO_COUNT_boosts_kept,
    XENIO_COUNT_activations,
    XENIO_COUNT_refused,        /* plus a reason, less one */
    XENIO_NR_COUNTERS = XENIO_COUNT_refused + XENIO_NR_REFUSALS - 1
};
extern unsigned long xenio_counters[XENIO_NR_COUNTERS];

static inline void xenio_count(unsigned int counter, unsigned long amount)
{
    (void)arch_fetch_and_add(&xenio_counters[counter], amount);
}

/* Each trace record is a domain, a vCPU and the two words given here. */
#define TRC_SCHED_XENIO     6
#define TRC_XENIO_HOME      TRC_SCHED_CLASS_EVT(XENIO, 1) /* old, new LLC */
#define TRC_XENIO_REFUSED   TRC_SCHED_CLASS_EVT(XENIO, 2) /* peer, reason */
#define TRC_XENIO_MOVE      TRC_SCHED_CLASS_EVT(XENIO, 3) /* old CPU, LLC */
#define TRC_XENIO_PUSH      TRC_SCHED_CLASS_EVT(XENIO, 4) /* old, new CPU */
#define TRC_XENIO_LOAN      TRC_SCHED_CLASS_EVT(XENIO, 5) /* amount, 0 */
#define TRC_XENIO_TURN      TRC_SCHED_CLASS_EVT(XENIO, 6) /* CPU, 0 */
#define TRC_XENIO_WAKE_HINT TRC_SCHED_CLASS_EVT(XENIO, 7) /* old, new CPU */

#endif /* __XENIO_XENIO_H__ */
