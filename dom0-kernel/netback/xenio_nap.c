// SPDX-License-Identifier: GPL-2.0-only
/*
 * Polls a one-way stream from a timer, and leaves the CPU free in between.
 *
 * Such a guest sends more slowly than netback forwards, so each packet would
 * cost an event and a wake-up. It is also waiting for no reply, so a short
 * delay does not slow it, unless its socket's buffer fills. A stream is
 * therefore timed first with events, and is polled only while it keeps that
 * pace. Any packet into the vif ends it.
 *
 * During a nap the guest sends no event, and the EOI is not yet due.
 *
 * NAPI's own timer does not serve: its settings are the whole device's and the
 * administrator's, and it would delay replies too.
 *
 * Locking: runs in the queue's transmit NAPI instance. The timer only schedules
 * that, which does nothing while the vif is down.
 */

#include "xenio_private.h"

#include <linux/sched/clock.h>

/* So many batches with no packet the other way make a stream. */
#define XENIO_NAP_STREAM	32

/* Each poll that does not pay doubles that, up to so many times. */
#define XENIO_NAP_BACKOFF_MAX	5

/* After so many naps a stream is timed again, as it may have got faster. */
#define XENIO_NAP_RETIME	256

/* The most that a nap should gather. The bytes are under half of what a Linux
 * socket has in flight by default, whatever the size of its packets.
 */
#define XENIO_NAP_PACKETS	32
#define XENIO_NAP_BYTES		(48 * SZ_1K)

/* One that would gather fewer packets is not worth its timer. */
#define XENIO_NAP_WORTH		3

/* Xen's timer_slop. No nap is shorter, and another timer may add as much. */
#define XENIO_NAP_SLOP_NS	(50 * NSEC_PER_USEC)

/* A stream may lose 1/16 of its pace, and fall so many naps behind that. */
#define XENIO_NAP_PACE_SHIFT	4
#define XENIO_NAP_LEEWAY	4

/* The most that a nap may add to a packet's delay, in ns. */
static u64 xenio_nap_bound(const struct xenvif_queue *queue)
{
	/* A nap puts off the EOI, which must not silence the receive ring. */
	if (queue->tx_irq == queue->rx_irq)
		return 0;

	return 2 * READ_ONCE(xenio_poll_us) * NSEC_PER_USEC;
}

/* Replies need not use the queue that the requests did. */
static u64 xenio_packets_in(const struct xenvif *vif)
{
	unsigned int i, num_queues = READ_ONCE(vif->num_queues);
	u64 sum = 0;

	for (i = 0; i < num_queues; i++)
		sum += READ_ONCE(vif->queues[i].stats.tx_packets);

	return sum;
}

static void xenio_nap_start_timing(struct xenvif_queue *queue, u64 now)
{
	queue->xenio.nap.timed = (struct xenio_nap_timed) {
		.start = now,
		.first_byte = queue->stats.rx_bytes,
	};
}

/* How long to nap after what has been timed, or 0. */
static u64 xenio_nap_length(const struct xenvif_queue *queue, u64 now)
{
	const struct xenio_nap *nap = &queue->xenio.nap;
	const struct xenio_nap_timed *timed = &nap->timed;
	u64 gap = min(nap->gap, div_u64(now - timed->start, timed->packets));
	u64 size = div_u64(queue->stats.rx_bytes - timed->first_byte, timed->packets);
	u64 room = min_t(u64, XENIO_NAP_PACKETS, div64_u64(XENIO_NAP_BYTES, size + 1));
	u64 longest = min(room * gap, xenio_nap_bound(queue));
	u64 ns = div_u64(XENIO_NAP_PACKETS * timed->work, timed->packets);

	if (longest < 2 * XENIO_NAP_SLOP_NS)
		return 0;

	ns = clamp_t(u64, ns, XENIO_NAP_SLOP_NS, longest - XENIO_NAP_SLOP_NS);

	return ns + XENIO_NAP_SLOP_NS >= XENIO_NAP_WORTH * gap ? ns : 0;
}

/* Charges the last nap for any pace that it cost, and any time over the bound. */
static bool xenio_nap_was_harmless(struct xenvif_queue *queue, u64 now)
{
	struct xenio_nap *nap = &queue->xenio.nap;
	u64 took = now - nap->timed.start;
	s64 late = nap->batch_start - nap->timed.start - xenio_nap_bound(queue);

	nap->credit += nap->timed.packets * nap->gap;
	nap->credit -= took - (took >> XENIO_NAP_PACE_SHIFT);
	nap->credit = min_t(s64, nap->credit, XENIO_NAP_LEEWAY * nap->ns);
	nap->credit -= max_t(s64, late, 0);

	return nap->credit >= 0;
}

static void xenio_nap_end_stream(struct xenio_nap *nap)
{
	if (nap->ns && nap->batches <= XENIO_NAP_STREAM &&
	    nap->backoff < XENIO_NAP_BACKOFF_MAX)
		nap->backoff++;

	nap->batches = 0;
	nap->ns = 0;
}

static void xenio_nap_begin_poll(struct xenvif_queue *queue, u64 now)
{
	struct xenio_nap *nap = &queue->xenio.nap;

	nap->gap = div_u64(now - nap->timed.start, nap->timed.packets);
	nap->ns = xenio_nap_length(queue, now);
	nap->credit = XENIO_NAP_LEEWAY * nap->ns;
	nap->batches = 1;
	xenio_count(queue, XENIO_POLLS, !!nap->ns);
}

static void xenio_nap_go_on(struct xenvif_queue *queue, u64 now)
{
	struct xenio_nap *nap = &queue->xenio.nap;
	u64 ns = xenio_nap_was_harmless(queue, now) ? xenio_nap_length(queue, now) : 0;

	if (!ns || nap->batches == XENIO_NAP_RETIME) {
		xenio_nap_end_stream(nap);
		return;
	}

	nap->ns = ns;
	if (nap->batches++ == XENIO_NAP_STREAM) {
		nap->backoff = 0;
		xenio_count(queue, XENIO_POLL_HITS, 1);
	}
}

/* The clock is read only for what may be a stream. */
void xenio_nap_batch_begins(struct xenvif_queue *queue)
{
	if (queue->xenio.nap.batches)
		queue->xenio.nap.batch_start = local_clock();
}

/* Decides whether a nap follows. */
void xenio_nap_batch_ends(struct xenvif_queue *queue, unsigned int packets)
{
	struct xenio_nap *nap = &queue->xenio.nap;
	u64 now, packets_in = xenio_packets_in(queue->vif);

	if (packets_in != nap->packets_in || (nap->ns && !packets)) {
		nap->packets_in = packets_in;
		xenio_nap_end_stream(nap);
		return;
	}

	if (!packets)
		return;

	now = local_clock();
	nap->timed.packets += packets;
	nap->timed.work += now - nap->batch_start;

	if (nap->ns)
		xenio_nap_go_on(queue, now);
	else if (nap->batches >= XENIO_NAP_STREAM << nap->backoff)
		xenio_nap_begin_poll(queue, now);
	else if (nap->batches++)
		return;

	xenio_nap_start_timing(queue, now);
}

/**
 * xenio_nap_take - take the nap that is planned, if any
 * @queue: whose NAPI instance is about to complete
 *
 * Return: true if a timer will schedule it again, so that it needs no event.
 */
bool xenio_nap_take(struct xenvif_queue *queue)
{
	struct xenio_nap *nap = &queue->xenio.nap;

	if (!nap->ns)
		return false;

	/* Only an event takes the work to the interrupt's new CPU. And a run
	 * that raced with the credit timer could leave the queue marked as
	 * limited, with nothing to wake it.
	 */
	if (xenio_irq_cpu(queue->tx_irq) != smp_processor_id() ||
	    queue->rate_limited || !queue->xenio.tx.active) {
		xenio_nap_end_stream(nap);
		return false;
	}

	hrtimer_start(&nap->timer, ns_to_ktime(nap->ns), HRTIMER_MODE_REL_PINNED);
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
