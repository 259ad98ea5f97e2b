// SPDX-License-Identifier: GPL-2.0-only
/*
 * Binds a queue's interrupts and threads to one CPU, and puts them back again.
 *
 * An affinity of every CPU says nothing, so it may be narrowed. Any other that
 * was not set here is the administrator's, and is left alone.
 *
 * Locking: runs in the queue's steering work, or while that is stopped. An
 * interrupt's notifier only sets a flag. The xenio_tx_ functions run in the
 * transmit NAPI instance.
 */

#include "xenio_private.h"

#include <linux/irq.h>

static bool xenio_allows_all(const struct cpumask *affinity)
{
	return cpumask_subset(cpu_online_mask, affinity);
}

static bool xenio_may_bind_thread(struct xenio_thread_binding *binding,
				  struct task_struct *task)
{
	/* Each sched_setaffinity() replaces it, since Linux 6.2. */
	const void *user_mask = READ_ONCE(task->user_cpus_ptr);

	if (binding->cpu >= 0 &&
	    (user_mask != binding->user_mask ||
	     !cpumask_equal(&task->cpus_mask, cpumask_of(binding->cpu))))
		WRITE_ONCE(binding->cpu, -1);
	binding->user_mask = user_mask;

	return binding->cpu >= 0 || xenio_allows_all(&task->cpus_mask);
}

static void xenio_bind_thread(struct xenvif_queue *queue,
			      struct xenio_thread_binding *binding,
			      struct task_struct *task, int cpu)
{
	int old;

	if (!xenio_may_bind_thread(binding, task) || binding->cpu == cpu)
		return;

	old = binding->cpu;
	if (old < 0)
		cpumask_copy(&binding->was_allowed, &task->cpus_mask);

	/* A narrow mask must never look like the administrator's. */
	WRITE_ONCE(binding->cpu, max(cpu, old));
	if (set_cpus_allowed_ptr(task, cpu < 0 ? &binding->was_allowed : cpumask_of(cpu)))
		cpu = old;
	else
		xenio_count(queue, XENIO_REBINDS, 1);
	WRITE_ONCE(binding->cpu, cpu);
}

unsigned int xenio_irq_cpu(unsigned int irq)
{
	return cpumask_first(irq_get_effective_affinity_mask(irq));
}

/* Given a wide mask, an event channel moves to the CPU in it that has the
 * fewest. So send it home first, and then widen only the record of its mask.
 */
static int xenio_put_irq_back(struct xenio_irq_binding *binding, unsigned int irq)
{
	struct irq_data *data = irq_get_irq_data(irq);
	struct irq_desc *desc = irq_data_to_desc(data);
	unsigned int home = binding->was_on;

	if (home >= nr_cpu_ids || irq_set_affinity(irq, cpumask_of(home)))
		return irq_set_affinity(irq, &binding->was_allowed);

	raw_spin_lock_irq(&desc->lock);
	if (cpumask_equal(irq_data_get_affinity_mask(data), cpumask_of(home)))
		irq_data_update_affinity(data, &binding->was_allowed);
	raw_spin_unlock_irq(&desc->lock);

	return 0;
}

static int xenio_move_irq(struct xenio_irq_binding *binding, unsigned int irq, int cpu)
{
	if (cpu < 0)
		return xenio_put_irq_back(binding, irq);

	if (binding->cpu < 0) {
		binding->was_on = xenio_irq_cpu(irq);
		cpumask_copy(&binding->was_allowed, irq_get_affinity_mask(irq));
	}

	return irq_set_affinity(irq, cpumask_of(cpu));
}

/* CPU hotplug changes an interrupt's mask too, but only a write is notified. */
static void xenio_bind_irq(struct xenvif_queue *queue,
			   struct xenio_irq_binding *binding, unsigned int irq,
			   int cpu)
{
	const struct cpumask *affinity = irq_get_affinity_mask(irq);

	flush_work(&binding->notify.work);
	if (xchg(&binding->written, false)) {
		binding->placed = !xenio_allows_all(affinity);
		WRITE_ONCE(binding->cpu, -1);
	}

	if (binding->placed ||
	    (cpu < 0 ? binding->cpu < 0 : cpumask_equal(affinity, cpumask_of(cpu))) ||
	    xenio_move_irq(binding, irq, cpu))
		return;

	WRITE_ONCE(binding->cpu, cpu);
	xenio_count(queue, XENIO_REBINDS, 1);
	if (irq == queue->tx_irq)
		smp_store_release(&queue->xenio.tx.moving, true);

	/* That write was ours, unless another has overtaken it. */
	flush_work(&binding->notify.work);
	WRITE_ONCE(binding->written,
		   !cpumask_equal(affinity, cpu < 0 ? &binding->was_allowed : cpumask_of(cpu)));
}

/* XPS picks a NIC's queue by the sending CPU. If that changed with the
 * interrupt, new packets could overtake those in the old queue.
 */
static void xenio_keep_sender(struct xenvif_queue *queue)
{
	struct xenio_bindings *bound = &queue->xenio.bindings;
	unsigned int now = xenio_irq_cpu(queue->tx_irq);

	if (!bound->sender_cpu && now < nr_cpu_ids)
		WRITE_ONCE(bound->sender_cpu, now + 1);
}

/**
 * xenio_tx_is_astray - whether the transmit NAPI instance should leave this CPU
 * @queue: whose instance is about to run a batch
 *
 * While its ring never empties it takes no interrupt, and so would not follow
 * one that has been moved. Until it has, its packets keep their NIC queue.
 */
bool xenio_tx_is_astray(struct xenvif_queue *queue)
{
	unsigned int sender = smp_load_acquire(&queue->xenio.bindings.sender_cpu);
	struct xenio_tx *tx = &queue->xenio.tx;
	bool astray = XENIO_BUILT_NETBACK_TX && unlikely(READ_ONCE(tx->moving)) &&
		      xchg(&tx->moving, false) &&
		      xenio_irq_cpu(queue->tx_irq) != smp_processor_id();

	if (astray)
		WRITE_ONCE(tx->moving, true);
	if (sender || !astray)
		tx->sender_cpu = sender;

	return astray;
}

static void xenio_tx_arrived(void *info)
{
	struct xenvif_queue *queue = info;

	__napi_schedule(&queue->napi);
}

/* Call once the instance has completed. True if it is to run again elsewhere. */
bool xenio_tx_hand_over(struct xenvif_queue *queue)
{
	struct xenio_tx *tx = &queue->xenio.tx;

	if (!XENIO_BUILT_NETBACK_TX || likely(!READ_ONCE(tx->moving)) ||
	    !RING_HAS_UNCONSUMED_REQUESTS(&queue->tx))
		return false;

	/* It has missed a call, and runs here once more. Another call now would
	 * be missed in turn.
	 */
	if (napi_is_scheduled(&queue->napi))
		return true;

	/* Whoever wins this owns the csd, and napi_disable() waits for it. */
	if (napi_schedule_prep(&queue->napi) &&
	    smp_call_function_single_async(xenio_irq_cpu(queue->tx_irq), &tx->csd))
		__napi_schedule(&queue->napi);

	return true;
}

/* The thread that relieves a CPU must be free to run on another. It lends the
 * ring again each period, so allow for a gap between two spells.
 */
static bool xenio_rx_is_relieving(const struct xenvif_queue *queue)
{
	return get_jiffies_64() < READ_ONCE(queue->xenio.rx.lend_from) + XENIO_PERIOD;
}

/* Move what may be moved of a connected queue to a CPU. -1 puts it back. */
void xenio_bind(struct xenvif_queue *queue, int cpu)
{
	struct xenio_bindings *bound = &queue->xenio.bindings;

	if (cpu >= 0)
		xenio_keep_sender(queue);
	xenio_bind_irq(queue, &bound->tx_irq, queue->tx_irq, cpu);
	/* Whoever sees this also sees that the interrupt has moved. */
	if (cpu < 0)
		smp_store_release(&bound->sender_cpu, 0);

	if (queue->rx_irq != queue->tx_irq)
		xenio_bind_irq(queue, &bound->rx_irq, queue->rx_irq, cpu);
	xenio_bind_thread(queue, &bound->dealloc, queue->dealloc_task, cpu);
	xenio_bind_thread(queue, &bound->rx, queue->task,
			  xenio_rx_is_relieving(queue) ? -1 : cpu);
}

/* False if the administrator has placed the thread that would do the copy. */
bool xenio_may_move_copy(struct xenvif_queue *queue)
{
	return xenio_may_bind_thread(&queue->xenio.bindings.rx, queue->task);
}

/* False if the administrator keeps that thread off this CPU. */
bool xenio_may_copy_here(const struct xenvif_queue *queue)
{
	return cpumask_test_cpu(smp_processor_id(), &queue->task->cpus_mask) ||
	       READ_ONCE(queue->xenio.bindings.rx.cpu) >= 0;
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
	binding->placed = !xenio_allows_all(irq_get_affinity_mask(irq));
	binding->notify.notify = xenio_irq_written;
	binding->notify.release = xenio_irq_release;
	irq_set_affinity_notifier(irq, &binding->notify);
}

void xenio_bind_start(struct xenvif_queue *queue)
{
	struct xenio_bindings *bound = &queue->xenio.bindings;

	INIT_CSD(&queue->xenio.tx.csd, xenio_tx_arrived, queue);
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
