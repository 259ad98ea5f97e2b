/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Where a xenoprof session's samples come from: Xen's own drivers for the
 * performance counters (the PMU) where those count, and else the timer.
 *
 * XENOPROF_init reports the timer as cpu_type "timer", and a client that passes
 * that string in gets it on any CPU. Its period, in nanoseconds, is the `count`
 * of counter 0.
 *
 * Locking: xenoprof_lock, and the CPU maps' lock for `pmu_reserved`.
 */

#include <xen/cpu.h>
#include <xen/delay.h>
#include <xen/init.h>
#include <xen/string.h>
#include <xen/xenio/prof.h>
#include <xen/xenoprof.h>

#include <asm/msr.h>

#include <public/xenoprof.h>

#include "../oprofile/op_counter.h"

#define TIMER           "timer"

/* AMD's and Intel's event selectors agree in these bits. */
#define EVNTSEL_OS      (1U << 17)
#define EVNTSEL_ENABLE  (1U << 22)
#define AMD_CYCLES      0x76
#define INTEL_CYCLES    0x3c

static bool use_pmu, pmu_reserved;

/*
 * Under a hypervisor or an emulator, a CPU that has counters by its model
 * number may ignore them or fault on them. Counter 0 is the NMI watchdog's.
 */
static bool counter_advances(void)
{
    bool amd = boot_cpu_data.x86_vendor == X86_VENDOR_AMD, advances = false;
    unsigned int selector = amd ? MSR_K7_EVNTSEL1 : MSR_P6_EVNTSEL(1);
    unsigned int counter = amd ? MSR_K7_PERFCTR1 : MSR_P6_PERFCTR(1);
    uint64_t saved, before, after;

    if ( rdmsr_safe(selector, saved) || (saved & EVNTSEL_ENABLE) ||
         rdmsr_safe(counter, before) )
        return false;

    if ( !wrmsr_safe(selector, (amd ? AMD_CYCLES : INTEL_CYCLES) |
                               EVNTSEL_OS | EVNTSEL_ENABLE) )
    {
        udelay(10);
        advances = !rdmsr_safe(counter, after) && after != before;
        wrmsr_safe(selector, saved);
    }

    return advances;
}

static bool pmu_works(void)
{
    bool works;

    if ( !acquire_pmu_ownership(PMU_OWNER_XENOPROF) )
        return false;

    works = counter_advances();
    release_pmu_ownership(PMU_OWNER_XENOPROF);

    return works;
}

int xenio_prof_choose(int *num_events, char *cpu_type)
{
    use_pmu = strncmp(cpu_type, TIMER, sizeof(TIMER)) &&
              !xenoprof_arch_init(num_events, cpu_type) && pmu_works();
    if ( !use_pmu )
    {
        *num_events = 1;
        strlcpy(cpu_type, TIMER, XENOPROF_CPU_TYPE_SIZE);
    }

    /* A client that sets fewer counters must not get the last one's. */
    memset(counter_config, 0, OP_MAX_COUNTER * sizeof(*counter_config));

    return 0;
}

bool xenio_prof_uses_pmu(void)
{
    return use_pmu;
}

/*
 * Intel's driver stops by closing every counter's gate. That would stop the NMI
 * watchdog, and fail the next session's probe.
 */
static DEFINE_PER_CPU(uint64_t, gates);

static void cf_check save_gates(void *unused)
{
    if ( boot_cpu_data.x86_vendor != X86_VENDOR_INTEL ||
         rdmsr_safe(MSR_CORE_PERF_GLOBAL_CTRL, this_cpu(gates)) )
        this_cpu(gates) = 0;
}

static void cf_check restore_gates(void *unused)
{
    if ( this_cpu(gates) )
        wrmsr_safe(MSR_CORE_PERF_GLOBAL_CTRL, this_cpu(gates));
}

int xenio_prof_reserve(void)
{
    int rc;

    if ( !use_pmu )
        return 0;

    if ( !get_cpu_maps() )
        return -EBUSY;

    on_each_cpu(save_gates, NULL, 1);
    rc = nmi_reserve_counters();
    pmu_reserved = !rc;
    put_cpu_maps();

    return rc;
}

int xenio_prof_setup(void)
{
    return use_pmu ? nmi_setup_events() : 0;
}

int xenio_prof_start(void)
{
    if ( !use_pmu )
        return xenio_prof_timer_start(counter_config[0].count);

    nmi_enable_virq();

    return nmi_start();
}

void xenio_prof_stop(void)
{
    if ( use_pmu )
        nmi_stop();
    else
        xenio_prof_timer_stop();
}

void xenio_prof_release(void)
{
    if ( !use_pmu )
        return;

    nmi_disable_virq(); /* Its handler needs what the next call frees. */
    nmi_release_counters();
    on_each_cpu(restore_gates, NULL, 1);
    ACCESS_ONCE(pmu_reserved) = false;
}

/* The PMU's drivers have state only for the CPUs that they started with. */
static int cf_check cpu_callback(
    struct notifier_block *nfb, unsigned long action, void *hcpu)
{
    if ( action == CPU_UP_PREPARE && ACCESS_ONCE(pmu_reserved) )
        return notifier_from_errno(-EPERM);

    return NOTIFY_DONE;
}

static struct notifier_block cpu_nfb = {
    .notifier_call = cpu_callback,
    .priority = INT_MAX, /* Refuse before others have anything to undo. */
};

static int __init cf_check prof_source_init(void)
{
    register_cpu_notifier(&cpu_nfb);

    return 0;
}
presmp_initcall(prof_source_init);
