// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sends no event for transmit responses that the guest is not waiting for.
 *
 * netfront asks for an event after every response, so each ACK or small reply
 * interrupts it a second time. But it also collects responses whenever it
 * sends. So in a steady flow the responses are pushed at once, and their event
 * is owed: it is dropped if the guest collects them, and sent otherwise. It is
 * never sent for responses that were collected, since netfront would count it
 * as spurious.
 *
 * An event is owed for at most two ticks and a few responses, and never for
 * TCP's data, which holds back the next write.
 *
 * The guest can change the ring's indices at any time. That costs it only its
 * own events.
 *
 * Locking: response_lock guards the debt, and the transmit NAPI instance the
 * rest. The timer is started only from that, which is stopped first.
 */

#include "xenio_private.h"

#include <xen/events.h>

/* So many batches, each within a tick of the last, make a steady flow. */
#define XENIO_QUIET_FLOW	32

/* Fewer small packets than fill the least send buffer of a Linux socket. */
#define XENIO_QUIET_RESPONSES	4

/* A guest that did wait gets its events for so many ticks: it loses under 1%. */
#define XENIO_QUIET_PAUSE	256

/* How many responses the guest has asked to be told of, and not collected. */
static unsigned int xenio_uncollected(const struct xenvif_queue *queue)
{
	const struct xen_netif_tx_sring *sring = queue->tx.sring;
	RING_IDX n = READ_ONCE(sring->rsp_prod) + 1 - READ_ONCE(sring->rsp_event);

	return n <= XEN_NETIF_TX_RING_SIZE ? n : 0;
}

/**
 * xenio_quiet_settle - decide on the event for responses that were just pushed
 * @queue: whose response_lock is held
 * @asked: what the ring's own check says
 *
 * Return: whether to send one, for those or for any before them.
 */
bool xenio_quiet_settle(struct xenvif_queue *queue, bool asked)
{
	struct xenio_quiet *quiet = &queue->xenio.quiet;
	bool owed = quiet->owed;

	quiet->owed = false;

	return asked || (owed && xenio_uncollected(queue));
}

/* The same, if the guest is waiting for none of those that were just pushed. */
bool xenio_quiet_defer(struct xenvif_queue *queue, bool asked)
{
	struct xenio_quiet *quiet = &queue->xenio.quiet;

	if (quiet->batches < XENIO_QUIET_FLOW || !READ_ONCE(xenio_quiet_on) ||
	    xenio_uncollected(queue) > XENIO_QUIET_RESPONSES)
		return xenio_quiet_settle(queue, asked);

	/* It asks again only once it has collected what was owed before. */
	if (asked) {
		quiet->owed = true;
		quiet->since = jiffies;
		if (!timer_pending(&quiet->timer))
			mod_timer(&quiet->timer, quiet->since + 1);
		xenio_count(queue, XENIO_TX_QUIET, 1);
	}

	return false;
}

/* Call for each batch that had packets, before its responses are pushed. */
void xenio_quiet_batch(struct xenvif_queue *queue)
{
	struct xenio_quiet *quiet = &queue->xenio.quiet;
	u64 now = get_jiffies_64();

	/* It sends as soon as it has had an overdue event, so it was waiting. */
	if (now <= READ_ONCE(quiet->overdue_at) + 1)
		quiet->resume_at = now + XENIO_QUIET_PAUSE;

	if (now > quiet->last_batch + 1 || now < quiet->resume_at)
		quiet->batches = 0;
	else if (quiet->batches < XENIO_QUIET_FLOW)
		quiet->batches++;

	quiet->last_batch = now;
}

static void xenio_quiet_expire(struct timer_list *timer)
{
	struct xenvif_queue *queue = from_timer(queue, timer, xenio.quiet.timer);
	struct xenio_quiet *quiet = &queue->xenio.quiet;
	bool notify = false;
	unsigned long flags;

	spin_lock_irqsave(&queue->response_lock, flags);

	if (quiet->owed && !time_after(jiffies, quiet->since + 1))
		mod_timer(timer, quiet->since + 1);
	else
		notify = xenio_quiet_settle(queue, false);

	if (notify) {
		WRITE_ONCE(quiet->overdue_at, get_jiffies_64());
		xenio_count(queue, XENIO_TX_OVERDUE, 1);
	}

	spin_unlock_irqrestore(&queue->response_lock, flags);

	if (notify)
		notify_remote_via_irq(queue->tx_irq);
}

void xenio_quiet_init(struct xenvif_queue *queue)
{
	timer_setup(&queue->xenio.quiet.timer, xenio_quiet_expire, 0);
}

/* The rings are about to go, and the guest takes back all that was in them. */
void xenio_quiet_stop(struct xenvif_queue *queue)
{
	timer_delete_sync(&queue->xenio.quiet.timer);
}
