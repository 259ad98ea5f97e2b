// SPDX-License-Identifier: GPL-2.0-only
/*
 * Packets out of a guest: copy the smaller ones whole, and handle a batch's
 * responses and skbs together.
 *
 * Upstream's code still reads, checks and answers every request. This file
 * only chooses how much it copies, and when its results are passed on.
 *
 * Locking: everything runs in the queue's transmit NAPI instance, except
 * xenio_tx_holding(), which runs under queue->response_lock.
 */

#include "xenio_private.h"

#include <xen/events.h>

/* The longest packet to copy. Its skb fits in a page, so it needs no
 * higher-order allocation, and a NIC needs no bounce buffer for it.
 */
#define XENIO_TX_COPY_MAX	3584

/* How many packets may wait for their responses while the ring is polled. */
#define XENIO_TX_HOLD_MAX	16

/**
 * xenio_tx_copy_len - choose how much of a packet to copy
 * @queue: where it came from
 * @first: its first slot, with the size of that slot alone
 * @rest: its other slots
 * @nr_rest: their number
 * @header_len: what upstream would copy
 *
 * The slots are private copies, and upstream has checked them. A batch cannot
 * overrun tx_copy_ops: it has at most one ring of slots, and each takes one
 * operation, or two where it straddles a page of the skb.
 *
 * Return: the length of the skb's linear area.
 */
unsigned int xenio_tx_copy_len(struct xenvif_queue *queue,
			       const struct xen_netif_tx_request *first,
			       const struct xen_netif_tx_request *rest,
			       unsigned int nr_rest, unsigned int header_len)
{
	unsigned int i, len = first->size;
	bool empty_slot = false;

	BUILD_BUG_ON(ARRAY_SIZE(queue->tx_copy_ops) <
		     2 * XEN_NETIF_TX_RING_SIZE);

	if (!queue->xenio.tx.active)
		return header_len;

	for (i = 0; i < nr_rest; i++) {
		len += rest[i].size;
		empty_slot |= !rest[i].size;
	}

	if (len <= header_len)
		return header_len;

	/* A copy would check the grant of an empty slot, which upstream skips. */
	if (len > XENIO_TX_COPY_MAX || empty_slot) {
		xenio_count(queue, XENIO_TX_MAPPED, 1);
		return header_len;
	}

	xenio_count(queue, XENIO_TX_COPIED, 1);

	return len;
}

void xenio_tx_receive(struct xenvif_queue *queue, struct sk_buff *skb)
{
	struct xenio_tx *tx = &queue->xenio.tx;

	if (!tx->active) {
		netif_receive_skb(skb);
		return;
	}

#ifdef CONFIG_XPS
	skb->sender_cpu = READ_ONCE(queue->xenio.bindings.sender_cpu);
#endif
	list_add_tail(&skb->list, &tx->received);
}

/* If so, a response that is already in the ring will be pushed for the caller. */
bool xenio_tx_holding(const struct xenvif_queue *queue)
{
	return READ_ONCE(queue->xenio.tx.holding);
}

static void xenio_tx_push(struct xenvif_queue *queue)
{
	struct xenio_tx *tx = &queue->xenio.tx;
	unsigned long flags;
	int notify;

	spin_lock_irqsave(&queue->response_lock, flags);
	WRITE_ONCE(tx->holding, false);
	RING_PUSH_RESPONSES_AND_CHECK_NOTIFY(&queue->tx, notify);
	spin_unlock_irqrestore(&queue->response_lock, flags);

	if (notify)
		notify_remote_via_irq(queue->tx_irq);

	tx->held = 0;
}

static int xenio_tx_fetch(struct xenvif_queue *queue, int budget)
{
	if (xenio_sampling())
		xenio_sample_fetching();

	return xenvif_tx_action(queue, budget);
}

static int xenio_tx_batch(struct xenvif_queue *queue, int budget)
{
	struct xenio_tx *tx = &queue->xenio.tx;
	int packets;

	xenio_poll_begin(queue);
	INIT_LIST_HEAD(&tx->received);
	WRITE_ONCE(tx->holding, true);

	packets = xenio_tx_fetch(queue, budget);
	if (packets) {
		netif_receive_skb_list(&tx->received);
		tx->held += packets;
		xenio_count(queue, XENIO_TX_BATCHES, 1);
		xenio_steer_watch(queue);
		xenio_poll_end(queue, packets);
	}

	return packets;
}

/* Takes the place of xenvif_tx_action(). */
int xenio_tx_action(struct xenvif_queue *queue, int budget)
{
	struct xenio_tx *tx = &queue->xenio.tx;
	enum xenio_poll_result result = XENIO_POLL_REQUEST;
	int done = 0;

	tx->active = xenio_enabled();
	if (!tx->active)
		return xenio_tx_fetch(queue, budget);

	queue->xenio.poll.run_start = 0;

	/* Only a batch that uses some budget earns another poll. */
	while (result == XENIO_POLL_REQUEST && done < budget) {
		if (tx->held >= XENIO_TX_HOLD_MAX)
			xenio_tx_push(queue);

		done += xenio_tx_batch(queue, budget - done);
		if (done < budget)
			result = xenio_poll(queue);
	}

	xenio_tx_push(queue);

	return result == XENIO_POLL_YIELD ? budget : done;
}
