/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A vCPU's physical interrupts stay put while it moves about its home.
 *
 * Xen retargets them whenever the vCPU changes CPU, which takes a new vector,
 * writes to the device and an IPI for each. vCPUs that share a home change CPU
 * at many of their wake-ups, and any CPU there has the same cache. But each
 * interrupt on another CPU than its vCPU costs an IPI, so the planner has them
 * catch up with one that has come to rest.
 *
 * Xen drops an interrupt's move while its last is unfinished. So the planner
 * goes by where the vCPU's latest interrupt really is, and may ask again.
 *
 * Our fields have no lock. A race can only leave an interrupt on another CPU
 * than its vCPU until the next visit, and Xen delivers it from anywhere.
 */

#include <xen/event.h>
#include <xen/irq.h>
#include <xen/pci.h>

#include <asm/msi.h>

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

void xenio_pirq_sent(const struct domain *d, unsigned int vcpu_id,
                     const struct pirq *pirq)
{
    struct xenio_domain *xd = d->xenio;

    if ( xd && vcpu_id < xd->nr_vcpus &&
         xd->vcpu[vcpu_id].last_irq != pirq->arch.irq )
        ACCESS_ONCE(xd->vcpu[vcpu_id].last_irq) = pirq->arch.irq;
}

/*
 * Note the node of the device that interrupted the vCPU last, which is likely
 * to be its busiest. Returns whether that interrupt is bound for another CPU.
 */
static bool sample_irq(struct xenio_vcpu *xv, unsigned int cpu)
{
    int irq = ACCESS_ONCE(xv->last_irq);
    struct irq_desc *desc;
    bool astray = false;

    if ( irq <= 0 || irq >= nr_irqs )
        return false;

    ACCESS_ONCE(xv->last_irq) = 0;
    desc = irq_to_desc(irq);

    /* It may have been freed since. A device outlives its place in desc. */
    spin_lock_irq(&desc->lock);
    if ( desc->status & IRQ_GUEST )
    {
        if ( desc->msi_desc && desc->msi_desc->dev )
            xv->device_node = desc->msi_desc->dev->node;
        astray = !cpumask_test_cpu(cpu, desc->status & IRQ_MOVE_PENDING
                                        ? desc->arch.pending_mask
                                        : desc->arch.cpu_mask);
    }
    spin_unlock_irq(&desc->lock);

    return astray;
}

/* For each of the planner's visits. Returns whether it moved any interrupt. */
bool xenio_check_irqs(struct vcpu *v, bool placeable)
{
    struct xenio_vcpu *xv = xenio_vcpu(v);
    unsigned int cpu = ACCESS_ONCE(v->processor);
    bool astray = placeable && sample_irq(xv, cpu);
    bool at_rest = cpu == xv->visited_on;

    ASSERT(xenio_in_gate() && local_irq_is_enabled());

    xv->visited_on = cpu;

    /* With no home it is owed only the move that was put off. */
    if ( ACCESS_ONCE(xv->home) == XENIO_NO_LLC ? !ACCESS_ONCE(xv->irqs_stayed)
                                               : !astray || !at_rest )
        return false;

    ACCESS_ONCE(xv->irqs_stayed) = false;
    ACCESS_ONCE(xv->irq_cpu) = cpu;
    evtchn_move_pirqs(v);

    return true;
}
