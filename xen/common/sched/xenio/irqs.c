/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A vCPU's physical interrupts stay put while it moves about its home.
 *
 * Xen retargets them whenever the vCPU changes CPU, which takes a new vector,
 * writes to the device and an IPI for each. vCPUs that share a home change CPU
 * at many of their wake-ups, and any CPU there has the same cache.
 *
 * No lock is taken. A race can only leave an interrupt on another CPU than its
 * vCPU until the next move, and Xen delivers it from anywhere.
 */

#include "xenio.h"

static bool in_home(const struct xenio_vcpu *xv, unsigned int cpu)
{
    return ACCESS_ONCE(xv->home) != XENIO_NO_LLC && cpu < nr_cpu_ids &&
           cpumask_test_cpu(cpu, &xv->home_cpus);
}

bool xenio_irqs_stay(const struct vcpu *v)
{
    unsigned int cpu = ACCESS_ONCE(v->processor);
    struct xenio_vcpu *xv;
    bool stay;

    if ( is_idle_vcpu(v) )
        return false;

    xv = xenio_vcpu(v);
    stay = ACCESS_ONCE(v->pirq_evtchn_head) && in_home(xv, cpu) &&
           in_home(xv, ACCESS_ONCE(xv->irq_cpu));

    ACCESS_ONCE(xv->irqs_stayed) = stay;
    if ( stay )
        xenio_count(XENIO_COUNT_irqs_stayed, 1);
    else
        ACCESS_ONCE(xv->irq_cpu) = cpu;

    return stay;
}

bool xenio_irqs_stranded(const struct vcpu *v)
{
    const struct xenio_vcpu *xv;

    if ( is_idle_vcpu(v) )
        return false;

    xv = xenio_vcpu(v);

    return ACCESS_ONCE(xv->irqs_stayed) &&
           !in_home(xv, ACCESS_ONCE(xv->irq_cpu));
}
