// SPDX-License-Identifier: GPL-2.0-only
/*
 * Binds a queue's interrupts and threads to one CPU, and lets them go again.
 *
 * An affinity of every CPU says nothing, so it may be narrowed. Any other that
 * was not set here is the administrator's, and is left alone.
 *
 * Locking: runs in the queue's steering work, or while that is stopped. An
 * interrupt's notifier only sets a flag.
 */

#include "xenio_private.h"

#include <linux/irq.h>

/* @written: someone else has set the affinity, if only to what it was. */
static bool xenio_may_bind(int *bound, const struct cpumask *affinity,
			   bool written)
{
	if (*bound >= 0 &&
	    (written || !cpumask_equal(affinity, cpumask_of(*bound))))
		*bound = -1;

	return *bound >= 0 || cpumask_subset(cpu_online_mask, affinity);
}

static const struct cpumask *xenio_mask(int cpu)
{
	return cpu < 0 ? cpu_possible_mask : cpumask_of(cpu);
}

static bool xenio_bind_thread(struct xenvif_queue *queue,
			      struct xenio_thread_binding *binding,
			      struct task_struct *task, int cpu)
{
	/* Each sched_setaffinity() replaces it, since Linux 6.2. */
	const void *user_mask = READ_ONCE(task->user_cpus_ptr);
	bool written = user_mask != binding->user_mask;

	binding->user_mask = user_mask;
	if (!xenio_may_bind(&binding->cpu, &task->cpus_mask, written))
		return false;

	if (binding->cpu != cpu && !set_cpus_allowed_ptr(task, xenio_mask(cpu))) {
		binding->cpu = cpu;
		xenio_count(queue, XENIO_REBINDS, 1);
	}

	return true;
}

static void xenio_bind_irq(struct xenvif_queue *queue,
			   struct xenio_irq_binding *binding, unsigned int irq,
			   int cpu)
{
	flush_work(&binding->notify.work);
	if (!xenio_may_bind(&binding->cpu, irq_get_affinity_mask(irq),
			    xchg(&binding->written, false)) ||
	    binding->cpu == cpu || irq_set_affinity(irq, xenio_mask(cpu)))
		return;

	binding->cpu = cpu;
	xenio_count(queue, XENIO_REBINDS, 1);

	/* That write was ours. */
	flush_work(&binding->notify.work);
	WRITE_ONCE(binding->written, false);
}

/**
 * xenio_bind - move what may be moved of a queue
 * @queue: a connected one
 * @cpu: where to, or -1 for anywhere
 *
 * Return: false if the administrator has placed its receive thread.
 */
bool xenio_bind(struct xenvif_queue *queue, int cpu)
{
	struct xenio_bindings *bound = &queue->xenio.bindings;

	xenio_bind_irq(queue, &bound->tx_irq, queue->tx_irq, cpu);
	if (queue->rx_irq != queue->tx_irq)
		xenio_bind_irq(queue, &bound->rx_irq, queue->rx_irq, cpu);
	xenio_bind_thread(queue, &bound->dealloc, queue->dealloc_task, cpu);

	return xenio_bind_thread(queue, &bound->rx, queue->task, cpu);
}

static void xenio_irq_written(struct irq_affinity_notify *notify,
			      const cpumask_t *mask)
{
	struct xenio_irq_binding *binding =
		container_of(notify, struct xenio_irq_binding, notify);

	WRITE_ONCE(binding->written, true);
}

/* The notifier is part of the queue, and removing it waits for its work. */
static void xenio_irq_release(struct kref *kref)
{
}

static void xenio_watch_irq(struct xenio_irq_binding *binding, unsigned int irq)
{
	binding->cpu = -1;
	binding->notify.notify = xenio_irq_written;
	binding->notify.release = xenio_irq_release;
	irq_set_affinity_notifier(irq, &binding->notify);
}

void xenio_bind_start(struct xenvif_queue *queue)
{
	struct xenio_bindings *bound = &queue->xenio.bindings;

	bound->rx.cpu = -1;
	bound->dealloc.cpu = -1;
	xenio_watch_irq(&bound->tx_irq, queue->tx_irq);
	if (queue->rx_irq != queue->tx_irq)
		xenio_watch_irq(&bound->rx_irq, queue->rx_irq);
}

void xenio_bind_stop(struct xenvif_queue *queue)
{
	irq_set_affinity_notifier(queue->tx_irq, NULL);
	irq_set_affinity_notifier(queue->rx_irq, NULL);
}
