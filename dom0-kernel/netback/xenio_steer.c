// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs a busy queue's work on a CPU that shares its guest's LLC.
 *
 * A work item looks at the queue ten times a second while it has traffic. It
 * leaves co-scheduling the first move, and binds the threads and interrupts.
 * The copy is steered for each packet, since vCPUs move more often than that.
 * One NAPI instance drains one queue wherever it runs, so order is kept.
 *
 * The same work runs xenio_gather.c, which may bind a queue that this does not.
 *
 * Steering follows a guest and moves none, but for a rare hint. While
 * co-scheduling holds the guest, it binds nothing, and copies only on CPUs that
 * are held there too. So neither can chase the other.
 *
 * Locking: steer.lock keeps senders from queueing the work once the queue has
 * stopped. All else that senders share with it is a word, and may be stale.
 * xenio_queues_lock guards the list of queues, and the work never takes it.
 */

#include "xenio_private.h"

#include <xen/interface/event_channel.h>
#include <asm/xen/hypercall.h>

#include "xenio_map.h"

/* Busy periods before steering starts. Co-scheduling needs about three. */
#define XENIO_STEER_PATIENCE	5

/* With fewer bytes in a packet, the IPIs cost more than they save. */
#define XENIO_STEER_PACKET	256

static DEFINE_MUTEX(xenio_queues_lock);
static LIST_HEAD(xenio_queues);

/**
 * struct xenio_steer_cpu - what steering asks of one CPU
 * @queues: how many have chosen it
 * @limit: how many may, or 0 for any number. Only that CPU writes it.
 */
struct xenio_steer_cpu {
	atomic_t	queues;
	int		limit;
};

static DEFINE_PER_CPU(struct xenio_steer_cpu, xenio_steer_cpu);

/* This CPU is saturated, so a quarter of its queues should go elsewhere. */
void xenio_steer_fewer(void)
{
	struct xenio_steer_cpu *own = this_cpu_ptr(&xenio_steer_cpu);

	WRITE_ONCE(own->limit, max(atomic_read(&own->queues) * 3 / 4, 1));
}

/* It has time to spare. A limit that holds no queue back is lifted. */
void xenio_steer_more(void)
{
	struct xenio_steer_cpu *own = this_cpu_ptr(&xenio_steer_cpu);

	if (own->limit)
		WRITE_ONCE(own->limit,
			   atomic_read(&own->queues) < own->limit ? 0 : own->limit + 1);
}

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

static bool xenio_all_near(union xenio_map_row guest)
{
	int cpu;

	for_each_online_cpu(cpu)
		if (!xenio_is_near(cpu, guest))
			return false;

	return true;
}

static void xenio_choose(struct xenio_steer *steer, int cpu)
{
	int old = xchg(&steer->cpu, cpu);

	if (cpu >= 0)
		atomic_inc(&per_cpu(xenio_steer_cpu, cpu).queues);
	if (old >= 0)
		atomic_dec(&per_cpu(xenio_steer_cpu, old).queues);
}

/* For a queue that has @chosen, how many others are on @cpu. INT_MAX if too many. */
static int xenio_others_on(int cpu, int chosen)
{
	const struct xenio_steer_cpu *there = &per_cpu(xenio_steer_cpu, cpu);
	int others = atomic_read(&there->queues) - (cpu == chosen);
	int limit = READ_ONCE(there->limit);

	return limit && others >= limit ? INT_MAX : others;
}

/* Chooses the CPU in the guest's LLC with the fewest other queues. -1 if none
 * has room.
 */
static int xenio_choose_near(struct xenio_steer *steer, union xenio_map_row guest)
{
	int cpu, best = -1, fewest = INT_MAX, chosen = READ_ONCE(steer->cpu);

	for_each_online_cpu(cpu) {
		int others = xenio_is_near(cpu, guest) ? xenio_others_on(cpu, chosen) : INT_MAX;

		if (others == INT_MAX)
			continue;

		if (others < fewest || (others == fewest && cpu == chosen)) {
			fewest = others;
			best = cpu;
		}
	}

	if (best != chosen)
		xenio_choose(steer, best);

	return best;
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

	cpu = xenio_choose_near(steer, guest);
	if (cpu < 0) {
		WRITE_ONCE(steer->failed, jiffies);
		xenio_steer_hint(queue, guest, here);
	}

	return cpu;
}

/* Whether the copy would leave this CPU anyway, as far as is known. */
bool xenio_steer_relieves(const struct xenvif_queue *queue)
{
	const struct xenio_steer *steer = &queue->xenio.steer;
	union xenio_map_row guest;

	if (!READ_ONCE(steer->copying) || !xenio_steering() ||
	    jiffies - READ_ONCE(steer->failed) < XENIO_PERIOD)
		return false;

	/* An instance that is already due to run here cannot be sent on. */
	if (READ_ONCE(queue->xenio.napi.list_owner) == smp_processor_id())
		return false;

	guest = xenio_guest_row(queue);

	return (guest.f.flags & XENIO_ROW_VALID) &&
	       !xenio_same_llc(xenio_map_own_row(smp_processor_id()), guest);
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
	queue_delayed_work(system_long_wq, &steer->work, XENIO_PERIOD);
}

/* The queue has traffic. */
void xenio_steer_watch(struct xenvif_queue *queue)
{
	struct xenio_steer *steer = &queue->xenio.steer;
	unsigned long flags;

	if (likely(READ_ONCE(steer->watching)) || !(xenio_steering() || xenio_gathering()))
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
	u64 least = READ_ONCE(xenio_steer_mbps) * (u64)jiffies_to_usecs(XENIO_PERIOD) /
		    BITS_PER_BYTE;

	steer->bytes += bytes;
	steer->packets += packets;

	return bytes > least && bytes >= XENIO_STEER_PACKET * packets;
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

/* For a guest that has a home, steering may still let go of what overloads a CPU. */
static void xenio_steer_ease(struct xenio_steer *steer)
{
	int cpu = READ_ONCE(steer->cpu);

	if (cpu >= 0 && xenio_others_on(cpu, cpu) == INT_MAX) {
		xenio_choose(steer, -1);
		steer->bound = -1;
	}
}

/* A queue that is being steered may be gathered only within its guest's home. */
bool xenio_steer_allows(const struct xenvif_queue *queue, int cpu)
{
	union xenio_map_row guest;

	if (READ_ONCE(queue->xenio.steer.cpu) < 0)
		return true;

	guest = xenio_guest_row(queue);

	return (guest.f.flags & XENIO_ROW_HOMED) && xenio_is_near(cpu, guest);
}

static void xenio_steer_follow(struct xenvif_queue *queue)
{
	struct xenio_steer *steer = &queue->xenio.steer;
	union xenio_map_row guest;

	WRITE_ONCE(steer->vcpu, xenio_reading_vcpu(queue));
	WRITE_ONCE(steer->copying, xenio_may_move_copy(queue));
	guest = xenio_guest_row(queue);
	if (guest.f.flags & XENIO_ROW_HOMED) {
		xenio_steer_ease(steer);
		return;
	}

	/* Nothing is gained by starting, as on a host with one LLC. */
	if (READ_ONCE(steer->cpu) < 0 && xenio_all_near(guest)) {
		steer->bound = -1;
		return;
	}

	steer->bound = xenio_choose_near(steer, guest);
	WRITE_ONCE(steer->may_hint, true);
}

static void xenio_steer_work(struct work_struct *work)
{
	struct xenvif_queue *queue =
		container_of(work, struct xenvif_queue, xenio.steer.work.work);
	struct xenio_steer *steer = &queue->xenio.steer;
	int gathered;

	/* The score rises and falls, so that a pause lets nothing go. */
	if (!xenio_steering())
		steer->score = 0;
	else if (xenio_was_busy(queue))
		steer->score = min(steer->score + 1, 2 * XENIO_STEER_PATIENCE);
	else if (steer->score)
		steer->score--;

	if (steer->score >= XENIO_STEER_PATIENCE) {
		xenio_steer_follow(queue);
	} else if (!steer->score) {
		WRITE_ONCE(steer->copying, false);
		xenio_choose(steer, -1);
		steer->bound = -1;
	}

	gathered = xenio_gather(queue);
	xenio_bind(queue, gathered < 0 ? steer->bound : gathered);

	if (steer->score || gathered >= 0)
		xenio_steer_later(steer);
	else
		WRITE_ONCE(steer->watching, false);
}

/* Steering or gathering is off. Returns once it has let go of every queue. */
void xenio_steer_flush(void)
{
	struct xenio_steer *steer;

	mutex_lock(&xenio_queues_lock);
	list_for_each_entry(steer, &xenio_queues, node) {
		/* A run that began while it was on will have queued another. */
		flush_work(&steer->work.work);
		flush_delayed_work(&steer->work);
	}
	mutex_unlock(&xenio_queues_lock);
}

void xenio_steer_init(struct xenvif_queue *queue)
{
	struct xenio_steer *steer = &queue->xenio.steer;

	spin_lock_init(&steer->lock);
	INIT_DELAYED_WORK(&steer->work, xenio_steer_work);
	INIT_CSD(&steer->csd, xenio_steer_arrived, queue);
	steer->cpu = -1;
	steer->bound = -1;
	queue->xenio.gather.cpu = -1;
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

	mutex_lock(&xenio_queues_lock);
	list_add(&steer->node, &xenio_queues);
	mutex_unlock(&xenio_queues_lock);
}

void xenio_steer_stop(struct xenvif_queue *queue)
{
	struct xenio_steer *steer = &queue->xenio.steer;

	mutex_lock(&xenio_queues_lock);
	list_del(&steer->node);
	mutex_unlock(&xenio_queues_lock);

	spin_lock_irq(&steer->lock);
	steer->started = false;
	spin_unlock_irq(&steer->lock);

	cancel_delayed_work_sync(&steer->work);
	xenio_bind_stop(queue);
}

/* The queue's NAPI instance is disabled, so no sender will choose again. */
void xenio_steer_leave(struct xenvif_queue *queue)
{
	xenio_choose(&queue->xenio.steer, -1);
}
