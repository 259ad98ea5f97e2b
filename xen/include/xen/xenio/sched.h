/* SPDX-License-Identifier: GPL-2.0-only */
/* The calls that the rest of Xen makes into xenio's scheduling code. */

#ifndef __XEN_XENIO_SCHED_H__
#define __XEN_XENIO_SCHED_H__

#include <xen/errno.h>
#include <xen/sched.h>

#include <public/xenio-map.h>

#ifdef CONFIG_XENIO

int xenio_init_domain(struct domain *d);
void xenio_domain_dying(struct domain *d);
void xenio_destroy_domain(struct domain *d);

/* ld is binding to a port that rd offered, as backends do. Both are locked. */
void xenio_evtchn_bound(struct domain *ld, struct evtchn *lchn,
                        const struct domain *rd, struct evtchn *rchn);

static inline bool xenio_evtchn_is_backend(const struct evtchn *chn)
{
    return chn->u.interdomain.backend;
}

/* ld has sent an event on such a port, or an IPI, to a vCPU of rd. */
void xenio_evtchn_sent(const struct domain *ld, const struct domain *rd,
                       unsigned int vcpu_id);
/* The current vCPU has mapped a page that rd granted it, or copied some. */
void xenio_grant_mapped(const struct domain *rd);
void xenio_grants_copied(const struct domain *from, const struct domain *to,
                         unsigned int bytes);

/* These need the unit's scheduler lock, unless the unit is new. */
void xenio_runstate_change(struct vcpu *v, int new_state, s_time_t now);
void xenio_map_moved(const struct vcpu *v);
void xenio_unit_moved(struct sched_unit *unit);
void xenio_affinity_changed(struct sched_unit *unit);

static inline const cpumask_t *xenio_hint(const struct sched_unit *unit)
{
    return unit->xenio_hint;
}

/* Whether this domain's own choice is cosched=off. It needs no lock. */
bool xenio_leaves_alone(const struct domain *d);

/* The vCPU has changed CPU. Unless this is true, move its interrupts too. */
bool xenio_irqs_stay(const struct vcpu *v);
/* One of them has fired. */
void xenio_pirq_sent(const struct domain *d, unsigned int vcpu_id,
                     const struct pirq *pirq);

/* A scheduler begins or ends holding the unit back for its domain's cap. */
void xenio_set_parked(const struct sched_unit *unit, bool parked);

/* The unit has left its CPU. No scheduler lock may be held. */
void xenio_context_saved(const struct sched_unit *unit);

/*
 * The current vCPU is about to be scheduled, under its lock. If it halts in
 * place instead, drop every lock and have it wait.
 */
bool xenio_halt(struct vcpu *v);
void noreturn xenio_wait_in_place(struct vcpu *v);
/* It has been scheduled after all. Likewise under its lock. */
void xenio_halt_ends(struct vcpu *v, s_time_t now);
/* Whether this CPU's idle loop has pages to scrub. */
bool xenio_scrub_due(void);

static inline bool xenio_halted(const struct vcpu *v)
{
    return ACCESS_ONCE(v->xenio_halted);
}

/*
 * Between these calls no unit has a hint and xenio touches no unit, so units
 * may be replaced and cpupools may lose CPUs. They nest.
 */
void xenio_hold(void);
void xenio_release(void);

/* The commands of public/xenio-map.h. */
int xenio_physdev_op(int cmd, XEN_GUEST_HANDLE_PARAM(void) arg);

void xenio_dump(void);

#else /* !CONFIG_XENIO */

static inline int xenio_init_domain(struct domain *d)
{
    return 0;
}

static inline void xenio_domain_dying(struct domain *d) {}
static inline void xenio_destroy_domain(struct domain *d) {}

static inline void xenio_evtchn_bound(struct domain *ld, struct evtchn *lchn,
                                      const struct domain *rd,
                                      struct evtchn *rchn) {}

static inline bool xenio_evtchn_is_backend(const struct evtchn *chn)
{
    return false;
}

static inline void xenio_evtchn_sent(const struct domain *ld,
                                     const struct domain *rd,
                                     unsigned int vcpu_id) {}
static inline void xenio_grant_mapped(const struct domain *rd) {}
static inline void xenio_grants_copied(const struct domain *from,
                                       const struct domain *to,
                                       unsigned int bytes) {}

static inline void xenio_runstate_change(struct vcpu *v, int new_state,
                                         s_time_t now) {}
static inline void xenio_map_moved(const struct vcpu *v) {}
static inline void xenio_unit_moved(struct sched_unit *unit) {}
static inline void xenio_affinity_changed(struct sched_unit *unit) {}

static inline const cpumask_t *xenio_hint(const struct sched_unit *unit)
{
    return NULL;
}

static inline bool xenio_leaves_alone(const struct domain *d)
{
    return true;
}

static inline bool xenio_irqs_stay(const struct vcpu *v)
{
    return false;
}

static inline void xenio_pirq_sent(const struct domain *d, unsigned int vcpu_id,
                                   const struct pirq *pirq) {}

static inline void xenio_set_parked(const struct sched_unit *unit,
                                    bool parked) {}
static inline void xenio_context_saved(const struct sched_unit *unit) {}

static inline bool xenio_halt(struct vcpu *v)
{
    return false;
}

static inline void xenio_wait_in_place(struct vcpu *v) {}
static inline void xenio_halt_ends(struct vcpu *v, s_time_t now) {}

static inline bool xenio_halted(const struct vcpu *v)
{
    return false;
}

static inline void xenio_hold(void) {}
static inline void xenio_release(void) {}

static inline int xenio_physdev_op(int cmd, XEN_GUEST_HANDLE_PARAM(void) arg)
{
    return -ENOSYS;
}

static inline void xenio_dump(void) {}

#endif /* CONFIG_XENIO */

static inline bool xenio_is_physdev_op(int cmd)
{
    return IS_ENABLED(CONFIG_XENIO) && (cmd == PHYSDEVOP_xenio_get_map ||
                                        cmd == PHYSDEVOP_xenio_wake_hint);
}

/*
 * Whether credit should move the running unit away for one that wakes and can
 * use no idle CPU. A hint may narrow a unit that has idle CPUs in plenty, so
 * for that one it must be the running unit that can use them.
 */
static inline bool unit_displaces(const struct sched_unit *waker,
                                  const struct sched_unit *running,
                                  const cpumask_t *idle)
{
    if ( !xenio_hint(waker) )
        return cpumask_intersects(waker->cpu_hard_affinity, idle);

    return !xenio_hint(running) && !xenio_leaves_alone(running->domain) &&
           cpumask_intersects(running->cpu_hard_affinity, idle);
}

/* What a scheduler reads, in place of the hard affinity, to choose a CPU. */
#define unit_allowed_cpus(unit) (xenio_hint(unit) ?: (unit)->cpu_hard_affinity)

#endif /* __XEN_XENIO_SCHED_H__ */
