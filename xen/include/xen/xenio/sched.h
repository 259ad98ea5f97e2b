/* SPDX-License-Identifier: GPL-2.0-only */
/* The calls that the rest of Xen makes into xenio's scheduling code. */

#ifndef __XEN_XENIO_SCHED_H__
#define __XEN_XENIO_SCHED_H__

#include <xen/time.h>
#include <xen/types.h>

#include <public/xen.h>

struct domain;
struct sched_unit;
struct vcpu;

int xenio_init_domain(struct domain *d);
void xenio_domain_dying(struct domain *d);
void xenio_destroy_domain(struct domain *d);

/* ld has bound to a port that rd offered it, as backends do. */
void xenio_evtchn_bound(struct domain *ld, const struct domain *rd);
/* ld has sent an event on such a port, or an IPI, to a vCPU of rd. */
void xenio_evtchn_sent(const struct domain *ld, const struct domain *rd,
                       unsigned int vcpu_id);
/* The current vCPU has mapped or copied a page that rd granted it. */
void xenio_grant_used(const struct domain *rd);

/* These need the unit's scheduler lock, unless the unit is new. */
void xenio_runstate_change(struct vcpu *v, int new_state, s_time_t now);
void xenio_map_moved(const struct vcpu *v);
void xenio_unit_moved(struct sched_unit *unit);
void xenio_affinity_changed(struct sched_unit *unit);
bool xenio_unit_stays(const struct sched_unit *unit);

/* The vCPU has changed CPU. Unless this is true, move its interrupts too. */
bool xenio_irqs_stay(const struct vcpu *v);
/* They stayed on a CPU that is no longer in its home, and should now follow. */
bool xenio_irqs_stranded(const struct vcpu *v);

/* The unit has left its CPU. No scheduler lock may be held. */
void xenio_context_saved(const struct sched_unit *unit);

/*
 * Between these calls no unit has a hint and xenio touches no unit, so units
 * may be replaced and cpupools may lose CPUs. They nest.
 */
void xenio_hold(void);
void xenio_release(void);

/* The commands of public/xenio-map.h. */
int xenio_physdev_op(int cmd, XEN_GUEST_HANDLE_PARAM(void) arg);

void xenio_dump(void);

#endif /* __XEN_XENIO_SCHED_H__ */
