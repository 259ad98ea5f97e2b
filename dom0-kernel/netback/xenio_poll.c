// SPDX-License-Identifier: GPL-2.0-only
/*
 * Waits a moment for a busy guest's next packet, which costs less than the
 * event and the wake-up that it would otherwise bring.
 *
 * The wait is measured against the batch that has just been handled, so one
 * rule suits fast and slow machines, and a guest cannot make this CPU poll for
 * more than a fixed multiple of the work that it could cause anyway.
 *
 * The ring's req_event is left behind meanwhile, so the guest sends no event
 * that would later find no work and delay the EOI.
 *
 * Locking: runs in the queue's transmit NAPI instance.
 */

#include "xenio_private.h"

#include <linux/sched/clock.h>

/* A poll lasts at most this many times as long as the batch before it. */
#define XENIO_POLL_FACTOR	4

/* A ring is busy if its last two batches were at most so many polls apart. */
#define XENIO_POLL_BUSY		2

#define XENIO_POLL_BACKOFF_MAX	64U

/* Looks at the ring for each one at the clock, which is far dearer. */
#define XENIO_POLL_SPINS	16

static void xenio_poll_hit(struct xenvif_queue *queue)
{
	struct xenio_poll *poll = &queue->xenio.poll;

	poll->window = 0;
	poll->backoff /= 2;
	xenio_count(queue, XENIO_POLL_HITS, 1);
}

void xenio_poll_begin(struct xenvif_queue *queue)
{
	struct xenio_poll *poll = &queue->xenio.poll;

	/* A request came while the poll had given way to other work. */
	if (poll->window && RING_HAS_UNCONSUMED_REQUESTS(&queue->tx))
		xenio_poll_hit(queue);

	poll->batch_start = local_clock();
}

/* A batch has ended, with some packets. Decides whether to poll for more. */
void xenio_poll_end(struct xenvif_queue *queue, unsigned int packets)
{
	struct xenio_poll *poll = &queue->xenio.poll;
	u64 gap = poll->batch_start - poll->last_end;
	u64 took, window;
	bool busy;

	poll->last_end = local_clock();
	took = poll->last_end - poll->batch_start;
	window = min(XENIO_POLL_FACTOR * took, xenio_poll_limit(queue));
	busy = gap < XENIO_POLL_BUSY * window;

	if (xenio_nap_plan(queue, packets, took, busy) || !busy) {
		poll->window = 0;
	} else if (poll->skip) {
		poll->window = 0;
		poll->skip--;
	} else {
		poll->window = window;
		xenio_count(queue, XENIO_POLLS, 1);
	}
}

static bool xenio_cpu_is_wanted(void)
{
	return need_resched() || local_softirq_pending() ||
	       !list_empty(this_cpu_ptr(&softnet_data.poll_list));
}

/* The guest may be waiting, for a reply or for this very CPU: try less often. */
static void xenio_poll_missed(struct xenio_poll *poll)
{
	poll->window = 0;
	poll->skip = poll->backoff;
	poll->backoff = min(2 * poll->backoff + 1, XENIO_POLL_BACKOFF_MAX);
}

/* Polls for what is left of the window, if one is open. */
enum xenio_poll_result xenio_poll(struct xenvif_queue *queue)
{
	const RING_IDX *prod = &queue->tx.sring->req_prod;
	struct xenio_poll *poll = &queue->xenio.poll;
	const RING_IDX cons = queue->tx.req_cons;

	if (!poll->window || queue->rate_limited || queue->vif->disabled)
		return XENIO_POLL_IDLE;

	/* Work that was due before this run began does not show as pending. */
	if (!poll->run_start)
		poll->run_start = poll->last_end;
	else if (poll->last_end - poll->run_start > xenio_poll_limit(queue))
		return XENIO_POLL_YIELD;

	while (READ_ONCE(*prod) == cons) {
		unsigned int spins = XENIO_POLL_SPINS;

		if (local_clock() - poll->last_end >= poll->window) {
			xenio_poll_missed(poll);
			return XENIO_POLL_IDLE;
		}

		if (xenio_cpu_is_wanted())
			return XENIO_POLL_YIELD;

		while (spins-- && READ_ONCE(*prod) == cons)
			cpu_relax();
	}

	xenio_poll_hit(queue);

	return XENIO_POLL_REQUEST;
}
