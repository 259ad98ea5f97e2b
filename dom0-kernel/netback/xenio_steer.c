// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs a busy queue's work on a CPU that shares its guest's LLC.
 *
 * A work item looks at the queue ten times a second while it has traffic. It
 * leaves co-scheduling the first move, and binds the threads and interrupts.
 * The copy is steered for each packet, since vCPUs move more often than that.
 * One NAPI instance drains one queue wherever it runs, so order is kept.
 *
 * Steering follows a guest and moves none, but for a rare hint. While
 * co-scheduling holds the guest, it binds nothing, and copies only on CPUs that
 * are held there too. So neither can chase the other.
 *
 * Locking: steer.lock keeps senders from queueing the work once the queue has
 * stopped. All else that senders share with it is a word, and may be stale.
 */

#include "xenio_private.h"

#include <xen/interface/event_channel.h>
#include <asm/xen/hypercall.h>

#include "xenio_map.h"

#define XENIO_STEER_PERIOD	(HZ / 10)

/* Busy periods before steering starts. Co-scheduling needs about three. */
#define XENIO_STEER_PATIENCE	5

/* With fewer bytes in a period or a packet, the IPIs cost more than they save. */
#define XENIO_STEER_BYTES	SZ_32K
#define XENIO_STEER_PACKET	256

static bool xenio_steering(void)
{
	return xenio_enabled() && READ_ONCE(xenio_steer_on);
}

static bool xenio_is_near(int cpu, union xenio_map_row guest)
{
	union xenio_map_row own;

	if (cpu < 0 || !cpu_online(cpu))
		return false;

	own = xenio_map_own_row(cpu);

	return xenio_same_llc(own, guest) &&
	       !(guest.f.flags & ~own.f.flags & XENIO_ROW_HOMED);
}

/* A CPU in the guest's LLC, or -1. Queues start from different ones. */
static int xenio_find_near(const struct xenvif_queue *queue,
			   union xenio_map_row guest)
{
	int cpu;

	for_each_cpu_wrap(cpu, cpu_online_mask,
			  (queue->vif->domid + queue->id) % nr_cpu_ids)
		if (xenio_is_near(cpu, guest))
			return cpu;

	return -1;
}

static union xenio_map_row xenio_guest_row(const struct xenvif_queue *queue)
{
	return xenio_map_row(queue->vif->domid, READ_ONCE(queue->xenio.steer.vcpu));
}

/* The packets stay in this LLC, so ask once a period that the guest wake here. */
static void xenio_steer_hint(struct xenvif_queue *queue,
			     union xenio_map_row guest, union xenio_map_row here)
{
	struct xenio_steer *steer = &queue->xenio.steer;

	if (!(guest.f.flags & (XENIO_ROW_RUNNING | XENIO_ROW_HOMED)) &&
	    READ_ONCE(steer->may_hint) && xchg(&steer->may_hint, false) &&
	    xenio_map_hint(guest, here.f.cpu))
		xenio_count(queue, XENIO_WAKE_HINTS, 1);
}

/* Where to copy the packet that has just been queued, or -1 for here. */
static int xenio_steer_copy(struct xenvif_queue *queue)
{
	union xenio_map_row here = xenio_map_own_row(smp_processor_id());
	union xenio_map_row guest = xenio_guest_row(queue);
	struct xenio_steer *steer = &queue->xenio.steer;
	int cpu = READ_ONCE(steer->cpu);

	if (!(guest.f.flags & XENIO_ROW_VALID) || xenio_same_llc(here, guest))
		return -1;

	if (xenio_is_near(cpu, guest))
		return cpu;

	/* A search that fails is not repeated for each packet. */
	if (READ_ONCE(steer->failed) == jiffies)
		return -1;

	cpu = xenio_find_near(queue, guest);
	if (cpu >= 0) {
		WRITE_ONCE(steer->cpu, cpu);
	} else {
		WRITE_ONCE(steer->failed, jiffies);
		xenio_steer_hint(queue, guest, here);
	}

	return cpu;
}

static void xenio_steer_arrived(void *info)
{
	struct xenvif_queue *queue = info;

	xenio_count(queue, XENIO_STEERED, 1);
	__napi_schedule(&queue->xenio.napi);
}

/* Takes the place of napi_schedule(), for a packet that has just been queued. */
void xenio_steer_schedule(struct xenvif_queue *queue)
{
	struct xenio_queue *xq = &queue->xenio;
	int cpu = -1;

	/* Whoever wins this owns the csd, and napi_disable() waits for it. */
	if (!napi_schedule_prep(&xq->napi))
		return;

	if (READ_ONCE(xq->steer.copying) && xenio_steering())
		cpu = xenio_steer_copy(queue);

	if (cpu < 0 || smp_call_function_single_async(cpu, &xq->steer.csd))
		__napi_schedule(&xq->napi);
}

/* Not on system_wq: the work waits for interrupts' notifiers, which run there. */
static void xenio_steer_later(struct xenio_steer *steer)
{
	queue_delayed_work(system_long_wq, &steer->work, XENIO_STEER_PERIOD);
}

/* The queue has traffic. */
void xenio_steer_watch(struct xenvif_queue *queue)
{
	struct xenio_steer *steer = &queue->xenio.steer;
	unsigned long flags;

	if (likely(READ_ONCE(steer->watching)) || !xenio_steering())
		return;

	spin_lock_irqsave(&steer->lock, flags);
	if (steer->started) {
		WRITE_ONCE(steer->watching, true);
		xenio_steer_later(steer);
	}
	spin_unlock_irqrestore(&steer->lock, flags);
}

/* Whether the period that has just ended had bulk traffic. */
static bool xenio_was_busy(struct xenvif_queue *queue)
{
	const struct xenvif_stats *stats = &queue->stats;
	struct xenio_steer *steer = &queue->xenio.steer;
	u64 bytes = READ_ONCE(stats->rx_bytes) + READ_ONCE(stats->tx_bytes) - steer->bytes;
	u64 packets = READ_ONCE(stats->rx_packets) + READ_ONCE(stats->tx_packets) -
		      steer->packets;

	steer->bytes += bytes;
	steer->packets += packets;

	return bytes >= XENIO_STEER_BYTES && bytes >= XENIO_STEER_PACKET * packets;
}

/* The guest's vCPU that takes this queue's receive events, and so its packets. */
static unsigned int xenio_reading_vcpu(const struct xenvif_queue *queue)
{
	struct evtchn_status status = {
		.dom = queue->vif->domid,
		.port = queue->xenio.steer.port,
	};

	return HYPERVISOR_event_channel_op(EVTCHNOP_status, &status) ? 0 : status.vcpu;
}

static void xenio_steer_follow(struct xenvif_queue *queue)
{
	struct xenio_steer *steer = &queue->xenio.steer;
	int cpu = READ_ONCE(steer->cpu);
	union xenio_map_row guest;

	WRITE_ONCE(steer->vcpu, xenio_reading_vcpu(queue));
	WRITE_ONCE(steer->copying, xenio_may_move_copy(queue));
	guest = xenio_guest_row(queue);
	if (guest.f.flags & XENIO_ROW_HOMED)
		return;

	if (!xenio_is_near(cpu, guest))
		cpu = xenio_find_near(queue, guest);

	WRITE_ONCE(steer->cpu, cpu);
	xenio_bind(queue, cpu);
	WRITE_ONCE(steer->may_hint, true);
}

static void xenio_steer_work(struct work_struct *work)
{
	struct xenvif_queue *queue =
		container_of(work, struct xenvif_queue, xenio.steer.work.work);
	struct xenio_steer *steer = &queue->xenio.steer;

	/* The score rises and falls, so that a pause lets nothing go. */
	if (!xenio_steering())
		steer->score = 0;
	else if (xenio_was_busy(queue))
		steer->score = min(steer->score + 1, 2 * XENIO_STEER_PATIENCE);
	else if (steer->score)
		steer->score--;

	if (steer->score >= XENIO_STEER_PATIENCE)
		xenio_steer_follow(queue);

	if (steer->score) {
		xenio_steer_later(steer);
		return;
	}

	WRITE_ONCE(steer->copying, false);
	xenio_bind(queue, -1);
	WRITE_ONCE(steer->watching, false);
}

void xenio_steer_init(struct xenvif_queue *queue)
{
	struct xenio_steer *steer = &queue->xenio.steer;

	spin_lock_init(&steer->lock);
	INIT_DELAYED_WORK(&steer->work, xenio_steer_work);
	INIT_CSD(&steer->csd, xenio_steer_arrived, queue);
	steer->cpu = -1;
}

/* @port is the frontend's end of the receive event channel. */
void xenio_steer_start(struct xenvif_queue *queue, evtchn_port_t port)
{
	struct xenio_steer *steer = &queue->xenio.steer;

	xenio_bind_start(queue);

	spin_lock_irq(&steer->lock);
	steer->port = port;
	steer->started = true;
	spin_unlock_irq(&steer->lock);
}

void xenio_steer_stop(struct xenvif_queue *queue)
{
	struct xenio_steer *steer = &queue->xenio.steer;

	spin_lock_irq(&steer->lock);
	steer->started = false;
	spin_unlock_irq(&steer->lock);

	cancel_delayed_work_sync(&steer->work);
	xenio_bind_stop(queue);
}
