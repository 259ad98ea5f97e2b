/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Co-scheduling and credit stealing.
 *
 * Each file calls only those in the lines above its own:
 *  - policy-*.c decide, state.c has settings and counters, and gate.c the gate.
 *  - domain.c says what a domain is allowed.
 *  - map.c tells dom0 where each vCPU is, and cap.c how long its cap has held
 *    it. survey.c measures the LLCs. steal.c has idle vCPUs lend to busy ones.
 *    halt.c lets a vCPU sleep without leaving its CPU.
 *  - hint.c keeps a vCPU in its home LLC, and irqs.c its interrupts.
 *  - wait.c sees to it that no home keeps a vCPU queueing for long.
 *  - visit.c asks the policy about one vCPU, and carries out its answer.
 *  - planner.c visits the vCPUs in turn.
 *  - signal.c counts what backends send, and params.c reads settings.
 *  - hooks.c, physdev.c and status.c are where the rest of Xen comes in.
 * The *-credit.h and *-credit2.h files are parts of those schedulers.
 *
 * Locks, outermost first:
 *  - hypfs's lock serialises changes of settings.
 *  - The gate keeps units and cpupool masks in place. Whoever touches a unit
 *    from a timer, or sets a hint, does so between xenio_enter() and
 *    xenio_leave(). It nests inside cpupool_lock. No CPU enters it twice, so
 *    per-CPU masks stand in for ones on the stack.
 *  - The planner's lock guards the policy's data. Others may read a word of
 *    that, for display.
 *  - The lock of an LLC's watch, in wait.c.
 *  - A domain's event lock, and then an IRQ's, to move a vCPU's interrupts.
 *    No scheduler lock is held meanwhile.
 *  - A unit's scheduler lock guards its hint and the fields marked below.
 *  - The lock in struct xenio_cap.
 * Signals take no lock.
 *
 * A domain's state lives as long as the domain. Timers leave dying domains
 * alone, and RCU covers one that looked just before the domain began to die.
 * Between visits a vCPU refers to another only by ids, which expire.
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
    /* Under the unit's scheduler lock. */
    unsigned int home;          /* the LLC that home_cpus was made for */
    bool away;                  /* let out of its home, to run sooner */
    bool aimed;                 /* its hint is one CPU, until it gets there */
    s_time_t queued_since;      /* zero unless it is runnable */
    s_time_t ran_before_waking; /* its time spent running, when it last woke */
    s_time_t slept;             /* its time spent blocked, before now */
    uint8_t short_sleeps;       /* in a row */
    union xenio_map_row *row;   /* in the core map, or else the shadow */
    union xenio_map_row shadow; /* Xen's own copy of the row's state */

    /* Under its watch's lock, and in the line that the watch reads. */
    struct list_head watch_elem;
    struct domain *domain;

    /* Under the unit's scheduler lock too. */
    cpumask_t home_cpus;

    /* Written by this vCPU. */
    uint32_t sent_bytes;

    /* irqs.c's. */
    unsigned int irq_cpu;       /* where its interrupts were last sent */
    bool irqs_stayed;           /* it has moved since */
    int last_irq;               /* since the last visit, or zero */

    /* The planner's. */
    struct xenio_node node __cacheline_aligned;
    s_time_t visited, seen_demand;
    uint32_t seen_sent_bytes;
    unsigned int visited_on;    /* its CPU then */
    unsigned int watched_in;    /* an LLC, or XENIO_NO_LLC */
    nodeid_t device_node;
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
    bool lending;               /* it has donors and receivers */
    unsigned int nr_vcpus;
    struct xenio_inbox *inboxes; /* one for each */

    /* Under map.c's lock. */
    bool listed;                /* in the core map, or counted as left out */
    unsigned int first_row;     /* 0 if it was left out */

    /* Its node affinity when it was built, once that may have changed. */
    bool nodes_saved;
    nodemask_t memory_nodes;

    /* Written by those who signal it. */
    struct xenio_route routes[XENIO_LINKS] __cacheline_aligned;
    unsigned int clump;         /* signals, while it is not tracked */
    s_time_t clump_began, tracked_since;

    /* The planner's. */
    bool wanted __cacheline_aligned; /* track it for another round */
    bool weights_lent;          /* credit2 has some to take back */

    struct xenio_vcpu vcpu[];
};

static inline struct xenio_vcpu *xenio_vcpu(const struct vcpu *v)
{
    return &v->domain->xenio->vcpu[v->vcpu_id];
}

/* That includes a CPU on which a vCPU has halted. */
static inline bool xenio_cpu_idles(unsigned int cpu)
{
    return ACCESS_ONCE(idle_vcpu[cpu]->runstate.state) == RUNSTATE_running;
}

/* export-core.h and export-cpupool.h */
void xenio_migrate_start(struct sched_unit *unit);
void xenio_migrate_finish(struct sched_unit *unit);
void xenio_set_runstate(struct vcpu *v, int new_state, s_time_t now);
struct cpupool *xenio_get_next_pool(unsigned int id);

/* state.c */
extern struct xenio_params {
    bool enabled[XENIO_NR_FEATURES];
    enum xenio_rule rule;
    unsigned int events, followers, wait_us;
} xenio_params;

enum xenio_counter {
    XENIO_COUNT_periods,
    XENIO_COUNT_periods_saturated,
    XENIO_COUNT_steps,
    XENIO_COUNT_long_steps,
    XENIO_COUNT_homes,
    XENIO_COUNT_moves,
    XENIO_COUNT_spills,
    XENIO_COUNT_returns,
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
void xenio_count(unsigned int counter, unsigned long amount);
unsigned long xenio_total(unsigned int counter);

/* gate.c. To enter may fail. xenio_release() undoes xenio_shut_gate(). */
bool xenio_enter(void);
bool xenio_enter_from_timer(void);
void xenio_leave(void);
void xenio_shut_gate(void);
bool xenio_in_gate(void);
bool xenio_gate_is_shut(void);

/* domain.c */
const char *xenio_pool_obstacle(const struct cpupool *c);
const char *xenio_domain_obstacle(const struct domain *d);
bool xenio_enabled(const struct domain *d, enum xenio_feature feature);
void xenio_preferred_cpus(const struct vcpu *v, cpumask_t *cpus);
s_time_t xenio_runstate_time(const struct vcpu *v, int state, s_time_t now);
unsigned int xenio_load(s_time_t spent, s_time_t elapsed);
unsigned int xenio_elapsed_us(s_time_t elapsed);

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

/* cap.c */
void xenio_leaves_offline(const struct vcpu *v, int new_state, s_time_t now);
void xenio_wait_times(const struct vcpu *v, s_time_t *queued, s_time_t *capped);

/* survey.c */
void xenio_survey_add(const cpumask_t *cpus);
bool xenio_survey_start(struct xenio_plan *plan);
bool xenio_survey_next(struct xenio_plan *plan, s_time_t now);
const cpumask_t *xenio_spare_cpus(void);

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

/* hint.c */
bool xenio_confine(struct vcpu *v, unsigned int llc, bool served);
void xenio_unconfine(struct vcpu *v);
bool xenio_let_out(struct vcpu *v, const cpumask_t *spare);
int xenio_wake_on(struct vcpu *v, unsigned int cpu);

/* irqs.c */
bool xenio_check_irqs(struct vcpu *v, bool placeable);

/* wait.c */
void xenio_watch(struct xenio_vcpu *xv);
void xenio_unwatch(struct xenio_vcpu *xv);

/* visit.c */
bool xenio_visit(struct xenio_plan *plan, struct vcpu *v, s_time_t now);

/* planner.c */
bool xenio_is_tracked(const struct domain *d);
void xenio_track(const struct domain *d);
void xenio_forget(const struct domain *d);
unsigned int xenio_pairs(void);

/* params.c */
extern char xenio_refusal[];
extern const char *const xenio_choice_names[];
void xenio_apply_boot_choices(struct domain *d);

/* Each trace record is a domain, a vCPU and the two words given here. */
#define TRC_SCHED_XENIO     6
#define TRC_XENIO_HOME      TRC_SCHED_CLASS_EVT(XENIO, 1) /* old, new LLC */
#define TRC_XENIO_REFUSED   TRC_SCHED_CLASS_EVT(XENIO, 2) /* peer, reason */
#define TRC_XENIO_MOVE      TRC_SCHED_CLASS_EVT(XENIO, 3) /* old CPU, LLC */
#define TRC_XENIO_LOAN      TRC_SCHED_CLASS_EVT(XENIO, 5) /* amount, 0 */
#define TRC_XENIO_WAKE_HINT TRC_SCHED_CLASS_EVT(XENIO, 7) /* old, new CPU */
#define TRC_XENIO_SPILL     TRC_SCHED_CLASS_EVT(XENIO, 8) /* CPU, home */

#endif /* __XENIO_XENIO_H__ */
