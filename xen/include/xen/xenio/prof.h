/* SPDX-License-Identifier: GPL-2.0-only */
/* xenio's additions to xenoprof: a timer source, and the choice of source. */

#ifndef __XEN_XENIO_PROF_H__
#define __XEN_XENIO_PROF_H__

#include <xen/cache.h>
#include <xen/irq.h>
#include <xen/smp.h>
#include <xen/time.h>
#include <xen/types.h>

struct cpu_user_regs;

#ifdef CONFIG_XENIO

/* Each CPU writes its own. They outlive it, so that the sums never fall. */
extern struct xenio_prof_cpu {
    unsigned long due;          /* Samples that its timer should have caused. */
    unsigned long idle;         /* Samples that found it with nothing to do. */
    unsigned long others;       /* Samples in domains that are not profiled. */
    unsigned long abandoned;    /* Sessions that it ended for a dead client. */
    bool idling;
} __cacheline_aligned xenio_prof_cpus[NR_CPUS];

#define xenio_prof_count(which, n) \
    (ACCESS_ONCE(xenio_prof_cpus[smp_processor_id()].which) += (n))

static inline void xenio_prof_idling(unsigned int cpu, bool idling)
{
    ACCESS_ONCE(xenio_prof_cpus[cpu].idling) = idling;
}

/* The timer's mean period, or 0 while it is stopped. */
extern s_time_t xenio_prof_period;

void xenio_prof_tick(const struct cpu_user_regs *regs);

static inline void xenio_prof_apic_timer(void)
{
    if ( unlikely(ACCESS_ONCE(xenio_prof_period)) )
        xenio_prof_tick(get_irq_regs());
}

/* Takes a sample, if the NMI was sent for one. */
bool xenio_prof_nmi(const struct cpu_user_regs *regs);

int xenio_prof_timer_start(s_time_t period);
void xenio_prof_timer_stop(void);

/* The steps of a session, for either source. The caller has xenoprof_lock. */
int xenio_prof_choose(int *num_events, char *cpu_type);
bool xenio_prof_uses_pmu(void);
int xenio_prof_reserve(void);
int xenio_prof_setup(void);
int xenio_prof_start(void);
void xenio_prof_stop(void);
void xenio_prof_release(void);

#else /* !CONFIG_XENIO */

static inline void xenio_prof_idling(unsigned int cpu, bool idling) {}
static inline void xenio_prof_apic_timer(void) {}

static inline bool xenio_prof_nmi(const struct cpu_user_regs *regs)
{
    return false;
}

#endif /* CONFIG_XENIO */

#endif /* __XEN_XENIO_PROF_H__ */
