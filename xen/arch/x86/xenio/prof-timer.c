/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A source of xenoprof samples that needs no performance counters.
 *
 * A CPU's own timer cannot interrupt code that runs with interrupts off, and
 * the local APIC's timer cannot raise an NMI. So the online CPUs form a ring,
 * and each one's timer sends an NMI to the next. A lone CPU samples itself
 * from the timer's interrupt. Periods are random, or they would beat with the
 * ticks of the scheduler and the guests.
 *
 * Locking: none. xenoprof_lock orders starts and stops. A sampler is its own
 * CPU's, with interrupts off, but for `owed`. Samplers outlive their CPUs, and
 * a CPU on its way offline ignores NMIs.
 */

#include <xen/cpu.h>
#include <xen/init.h>
#include <xen/sched.h>
#include <xen/timer.h>
#include <xen/watchdog.h>
#include <xen/xenio/prof.h>
#include <xen/xenoprof.h>

#include <asm/apic.h>
#include <asm/hardirq.h>
#include <asm/hvm/svm/vmcb.h>

#define MIN_PERIOD  MICROSECS(100)
#define MAX_PERIOD  MILLISECS(100)
#define MAX_FLIGHT  MILLISECS(1)    /* Of an NMI, from its ICR write. */

extern const char _stextentry[], _etextentry[], svm_stgi_label[];

static struct sampler {
    struct timer timer;
    s_time_t due;       /* When to tick next, or 0 if that is not chosen. */
    bool ticked;        /* The tick for `due` has happened. */
    uint32_t random;
    atomic_t owed;      /* NMIs sent to this CPU, less those that it took. */
} __cacheline_aligned samplers[NR_CPUS];

struct xenio_prof_cpu xenio_prof_cpus[NR_CPUS];
s_time_t __read_mostly xenio_prof_period;

/* `irqs` is how many interrupt handlers the sampler itself is in. */
static bool found_idle(const struct cpu_user_regs *regs, unsigned int irqs)
{
    unsigned int cpu = smp_processor_id();
    const char *rip = (const char *)regs->rip;

    /* An interrupt that ends a halt runs within the idle routine. */
    return ACCESS_ONCE(xenio_prof_cpus[cpu].idling) &&
           local_irq_count(cpu) == irqs &&
           (rip < _stextentry || rip >= _etextentry);
}

/*
 * On SVM, the event that ended a guest's run is held until Xen's STGI. One
 * that came during an exit for another reason lands there too, and is Xen's.
 */
static const struct vmcb_struct *interrupted_guest(
    const struct cpu_user_regs *regs, uint64_t exitcode)
{
#ifdef CONFIG_HVM
    if ( !guest_mode(regs) && regs->rip == (unsigned long)svm_stgi_label &&
         current->arch.hvm.svm.vmcb->exitcode == exitcode )
        return current->arch.hvm.svm.vmcb;
#endif

    return NULL;
}

static void sample(const struct cpu_user_regs *regs, bool nmi)
{
    struct vcpu *curr = current;
    const struct vmcb_struct *vmcb;

    if ( found_idle(regs, !nmi) )
    {
        xenio_prof_count(idle, 1);
        return;
    }

    /* The exit's handler has yet to copy the guest's RIP to its frame. */
    vmcb = interrupted_guest(regs, nmi ? VMEXIT_NMI : VMEXIT_INTR);
    xenoprof_log_event(
        curr, regs, vmcb ? vmcb->rip : regs->rip,
        xenoprofile_get_mode(curr, vmcb ? guest_cpu_user_regs() : regs), 0);
}

/*
 * NMIs carry no sender, so each CPU claims as many as were sent to it. If
 * another comes between, the two trade places, and Xen still handles one. Each
 * time that two merge, one more of another source may be claimed until the
 * timer stops. That errs on the safe side: an unclaimed NMI can be fatal.
 */
bool xenio_prof_nmi(const struct cpu_user_regs *regs)
{
    atomic_t *owed = &samplers[smp_processor_id()].owed;

    if ( !atomic_read(owed) )
        return false;

    /* It may be the watchdog's, or have merged with that: rearm its counter. */
    if ( nmi_watchdog != NMI_NONE && nmi_watchdog_tick(regs) )
        return true;

    atomic_dec(owed);
    sample(regs, true);

    return true;
}

/* `regs` is NULL outside the timer's interrupt. */
void xenio_prof_tick(const struct cpu_user_regs *regs)
{
    unsigned int cpu = smp_processor_id(), next;
    struct sampler *s = &samplers[cpu];

    ASSERT(!local_irq_is_enabled());

    if ( !s->due || s->ticked || NOW() < s->due )
        return;

    s->ticked = true;
    xenio_prof_count(due, 1);

    next = cpumask_cycle(cpu, &cpu_online_map);
    if ( next != cpu )
    {
        atomic_inc(&samplers[next].owed);
        send_IPI_mask(cpumask_of(next), APIC_DM_NMI);
    }
    else if ( regs )
        sample(regs, false);
}

/* From half a period to one and a half. */
static s_time_t jitter(struct sampler *s, s_time_t period)
{
    s->random = s->random * 1664525 + 1013904223;

    return period / 2 + ((period * (s->random >> 16)) >> 16);
}

static void choose_next_tick(struct sampler *s, s_time_t period)
{
    s_time_t now = NOW();

    s->due = (s->due ?: now) + jitter(s, period);
    s->ticked = false;

    /* A burst to catch up would sample one moment many times. */
    if ( s->due <= now )
    {
        s_time_t missed = (now - s->due) / period + 1;

        xenio_prof_count(due, missed);
        s->due += missed * period;
    }
}

static void cf_check expired(void *data)
{
    struct sampler *s = data;
    s_time_t period;

    /* A dead CPU's timer runs elsewhere until it is killed. */
    if ( s != &samplers[smp_processor_id()] )
        return;

    local_irq_disable();
    period = ACCESS_ONCE(xenio_prof_period);
    if ( period )
    {
        /* The APIC's timer may be early, or stopped in a deep C-state. */
        xenio_prof_tick(NULL);
        if ( !s->due || s->ticked )
            choose_next_tick(s, period);
        set_timer(&s->timer, s->due);
    }
    local_irq_enable();
}

int xenio_prof_timer_start(s_time_t period)
{
    unsigned int cpu;

    if ( period < MIN_PERIOD || period > MAX_PERIOD )
        return -ERANGE;

    watchdog_disable(); /* It measures time by counting NMIs. */
    ACCESS_ONCE(xenio_prof_period) = period;
    smp_mb(); /* A CPU that this loop misses sees the period at CPU_ONLINE. */

    for_each_online_cpu ( cpu )
        set_timer(&samplers[cpu].timer, NOW());

    return 0;
}

static void cf_check stop_sending(void *unused)
{
    samplers[smp_processor_id()].due = 0;
    apic_wait_icr_idle();
}

static void cf_check stop_claiming(void *unused)
{
    atomic_t *owed = &samplers[smp_processor_id()].owed;
    s_time_t deadline = NOW() + MAX_FLIGHT;

    while ( atomic_read(owed) && NOW() < deadline )
        cpu_relax();

    /* What is left merged with another NMI, or went to a callback. */
    atomic_set(owed, 0);
}

void xenio_prof_timer_stop(void)
{
    ACCESS_ONCE(xenio_prof_period) = 0;
    on_each_cpu(stop_sending, NULL, 1);
    on_each_cpu(stop_claiming, NULL, 1);
    watchdog_enable();
}

static int cf_check cpu_callback(
    struct notifier_block *nfb, unsigned long action, void *hcpu)
{
    unsigned int cpu = (unsigned long)hcpu;
    struct sampler *s = &samplers[cpu];

    switch ( action )
    {
    case CPU_UP_PREPARE:
        *s = (struct sampler){ .random = cpu * 0x9e3779b9U };
        init_timer(&s->timer, expired, s, cpu);
        break;

    case CPU_ONLINE:
        if ( ACCESS_ONCE(xenio_prof_period) )
            set_timer(&s->timer, NOW());
        break;

    case CPU_UP_CANCELED:
    case CPU_DEAD:
        kill_timer(&s->timer);
        break;
    }

    return NOTIFY_DONE;
}

static struct notifier_block cpu_nfb = {
    .notifier_call = cpu_callback,
};

static int __init cf_check prof_timer_init(void)
{
    cpu_callback(&cpu_nfb, CPU_UP_PREPARE,
                 (void *)(unsigned long)smp_processor_id());
    register_cpu_notifier(&cpu_nfb);

    return 0;
}
presmp_initcall(prof_timer_init);
