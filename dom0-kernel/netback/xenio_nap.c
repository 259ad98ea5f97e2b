// SPDX-License-Identifier: GPL-2.0-only
/*
 * Polls a one-way stream from a timer, and leaves the CPU free in between.
 *
 * Such a guest sends more slowly than netback forwards, so spinning would hold
 * a CPU to make batches of one. It is also waiting for no reply, so a short
 * delay does not slow it. Any packet into the vif ends the stream.
 *
 * As during a poll, the guest sends no event, and the EOI is not yet due.
 *
 * Locking: runs in the queue's transmit NAPI instance. The timer only schedules
 * that, which does nothing while the vif is down.
 */

#include "xenio_private.h"

/* So many batches on a busy ring, with no packet the other way, make a stream. */
#define XENIO_NAP_STREAM	32

/* A nap lasts as long as handling so many of its packets takes. */
#define XENIO_NAP_PACKETS	32

/* One that gathers fewer than this was not worth its timer. */
#define XENIO_NAP_WORTH		3

/* Replies need not use the queue that the requests did. */
static u64 xenio_packets_in(const struct xenvif *vif)
{
	unsigned int i, num_queues = READ_ONCE(vif->num_queues);
	u64 sum = 0;

	for (i = 0; i < num_queues; i++)
		sum += READ_ONCE(vif->queues[i].stats.tx_packets);

	return sum;
}

/**
 * xenio_nap_plan - decide whether a nap follows the batch that has just ended
 * @queue: its queue
 * @packets: how many it had, at least one
 * @ns: how long it took
 * @busy: whether it came soon after the one before
 *
 * Return: true if so.
 */
bool xenio_nap_plan(struct xenvif_queue *queue, unsigned int packets, u64 ns,
		    bool busy)
{
	struct xenio_nap *nap = &queue->xenio.nap;

	if (nap->taken ? packets < XENIO_NAP_WORTH : !busy)
		nap->stream = 0;
	else if (!nap->stream++)
		nap->packets_in = xenio_packets_in(queue->vif);
	nap->taken = false;
	nap->ns = 0;

	if (nap->stream < XENIO_NAP_STREAM)
		return false;

	if (nap->packets_in != xenio_packets_in(queue->vif)) {
		nap->stream = 0;
		return false;
	}

	nap->stream = XENIO_NAP_STREAM;
	nap->ns = min(div_u64(XENIO_NAP_PACKETS * ns, packets),
		      2 * xenio_poll_limit(queue));

	return nap->ns;
}

/**
 * xenio_nap_take - take the nap that is planned, if any
 * @queue: whose NAPI instance is about to complete
 *
 * Return: true if a timer will schedule it again, so that it needs no event.
 */
bool xenio_nap_take(struct xenvif_queue *queue)
{
	int steered_to = READ_ONCE(queue->xenio.bindings.tx_irq.cpu);
	struct xenio_nap *nap = &queue->xenio.nap;

	/* Only an event takes the work to the interrupt's new CPU. */
	if (steered_to >= 0 && steered_to != smp_processor_id())
		nap->ns = 0;

	/* A run that raced with the credit timer could leave the queue marked as
	 * limited, with nothing to wake it.
	 */
	if (queue->rate_limited || !queue->xenio.tx.active)
		nap->ns = 0;

	nap->taken = nap->ns;
	if (!nap->taken)
		return false;

	hrtimer_start(&nap->timer, ns_to_ktime(nap->ns), HRTIMER_MODE_REL_PINNED);
	nap->ns = 0;
	xenio_count(queue, XENIO_NAPS, 1);

	return true;
}

static enum hrtimer_restart xenio_nap_over(struct hrtimer *timer)
{
	struct xenvif_queue *queue =
		container_of(timer, struct xenvif_queue, xenio.nap.timer);

	napi_schedule(&queue->napi);

	return HRTIMER_NORESTART;
}

void xenio_nap_init(struct xenvif_queue *queue)
{
	struct hrtimer *timer = &queue->xenio.nap.timer;

	hrtimer_init(timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED);
	timer->function = xenio_nap_over;
}

/* The vif is down, so nothing starts the timer again. */
void xenio_nap_stop(struct xenvif_queue *queue)
{
	hrtimer_cancel(&queue->xenio.nap.timer);
}
