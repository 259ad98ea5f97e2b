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

void xenio_poll_begin(struct xenvif_queue *queue)
{
	queue->xenio.poll.batch_start = local_clock();
}

/* Call at the end of a batch. Returns how many ns to poll for, often none. */
u64 xenio_poll_window(struct xenvif_queue *queue)
{
	struct xenio_poll *poll = &queue->xenio.poll;
	u64 gap = poll->batch_start - poll->last_end;
	u64 window;

	poll->last_end = local_clock();
	window = min_t(u64,
		       XENIO_POLL_FACTOR * (poll->last_end - poll->batch_start),
		       READ_ONCE(xenio_poll_us) * NSEC_PER_USEC);

	if (gap > XENIO_POLL_BUSY * window || queue->rate_limited ||
	    queue->vif->disabled)
		return 0;

	if (poll->skip) {
		poll->skip--;
		return 0;
	}

	return window;
}

static bool xenio_cpu_is_wanted(void)
{
	return need_resched() || local_softirq_pending() ||
	       !list_empty(this_cpu_ptr(&softnet_data.poll_list));
}

/* Returns true if a request came within @window. */
bool xenio_poll(struct xenvif_queue *queue, u64 window)
{
	struct xenio_poll *poll = &queue->xenio.poll;

	if (xenio_cpu_is_wanted())
		return false;

	xenio_count(queue, XENIO_POLLS, 1);

	while (!RING_HAS_UNCONSUMED_REQUESTS(&queue->tx)) {
		if (xenio_cpu_is_wanted())
			return false;

		/* The guest may be waiting: for a reply, or for this very CPU. */
		if (local_clock() - poll->last_end >= window) {
			poll->skip = poll->backoff;
			poll->backoff = min(2 * poll->backoff + 1,
					    XENIO_POLL_BACKOFF_MAX);
			return false;
		}

		cpu_relax();
	}

	poll->backoff /= 2;
	xenio_count(queue, XENIO_POLL_HITS, 1);

	return true;
}
