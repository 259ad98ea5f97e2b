// SPDX-License-Identifier: GPL-2.0-only
/*
 * A second NAPI instance for each queue. It runs where a packet was queued or
 * freed, once the softirq's current batch is over, and does what upstream
 * wakes a thread for: delivering to the guest, and unmapping its pages.
 *
 * The receive thread stays the authority. It lends the ring to NAPI when it
 * has nothing left to do, and gets it back for anything unusual, such as a
 * lack of slots. So back-pressure, expiry, stall detection and the receive EOI
 * are upstream's. Both take from one queue of packets, which keeps the order.
 * The thread also gets the ring, for a period, if another CPU should copy.
 *
 * Locking: rx.lock guards rx.lent, and NAPI holds it while it delivers; it
 * comes before rx_queue.lock. unmap_lock comes before response_lock. Both are
 * taken with bottom halves off, and never from a hard interrupt.
 */

#include "xenio_private.h"

/* Has the thread keep the ring for a period. False if it is to already. */
static bool xenio_rx_stop_lending(struct xenio_rx *rx)
{
	u64 now = get_jiffies_64();

	if (now < READ_ONCE(rx->lend_from))
		return false;

	WRITE_ONCE(rx->lend_from, now + XENIO_PERIOD);

	return true;
}

/* Whether NAPI should deliver the @len bytes that have just been queued. */
static bool xenio_rx_is_direct(struct xenvif_queue *queue, unsigned int len)
{
	struct xenio_rx *rx = &queue->xenio.rx;

	if (!xenio_enabled())
		return false;

	if (unlikely(xenio_load_sheds(len)) && !xenio_steer_relieves(queue)) {
		xenio_count(queue, XENIO_RX_SPREAD, xenio_rx_stop_lending(rx));
		return false;
	}

	/* NAPI runs only after this burst, which may overflow the queue first. */
	return READ_ONCE(rx->lent) &&
	       READ_ONCE(queue->rx_queue_len) <= queue->rx_queue_max / 2;
}

/* Takes the place of xenvif_rx_queue_tail(), and of waking the thread. */
bool xenio_rx_queue_tail(struct xenvif_queue *queue, struct sk_buff *skb)
{
	unsigned int len = skb->len;

	if (len > XENIO_SMALL_PACKET)
		this_cpu_inc(xenio_large_to_vifs);

	if (!xenvif_rx_queue_tail(queue, skb))
		return false;

	xenio_steer_watch(queue);

	/* Whichever is told in vain passes it on, or has yet to look. */
	if (xenio_rx_is_direct(queue, len))
		xenio_steer_schedule(queue);
	else
		xenvif_kick_thread(queue);

	return true;
}

/* The thread calls this before it touches the ring or dequeues a packet. */
void xenio_rx_reclaim(struct xenvif_queue *queue)
{
	struct xenio_rx *rx = &queue->xenio.rx;

	/* Only the thread lends, so this can err only towards locking. */
	if (!smp_load_acquire(&rx->lent))
		return;

	spin_lock_bh(&rx->lock);
	WRITE_ONCE(rx->lent, false);
	spin_unlock_bh(&rx->lock);
}

/* The thread calls this when it has finished with both. */
void xenio_rx_lend(struct xenvif_queue *queue)
{
	struct xenio_queue *xq = &queue->xenio;

	if (!XENIO_BUILT_NETBACK_RX || !xenio_enabled() || queue->stalled ||
	    !skb_queue_empty_lockless(&queue->rx_queue) ||
	    get_jiffies_64() < READ_ONCE(xq->rx.lend_from) ||
	    !xenio_can_deliver(queue->vif))
		return;

	spin_lock_bh(&xq->rx.lock);
	WRITE_ONCE(xq->rx.lent, xq->started);
	spin_unlock_bh(&xq->rx.lock);
}

/* Call with the ring lent, which keeps the thread alive. */
static bool xenio_rx_belongs_here(struct xenvif_queue *queue)
{
	if (likely(xenio_may_copy_here(queue)))
		return true;

	xenio_rx_stop_lending(&queue->xenio.rx);

	return false;
}

static int xenio_rx_poll(struct xenvif_queue *queue, int budget)
{
	struct xenio_rx *rx = &queue->xenio.rx;
	bool left_over = false;
	int done = 0;

	spin_lock(&rx->lock);

	while (done < budget && !skb_queue_empty_lockless(&queue->rx_queue)) {
		unsigned int packets = 0;

		if (rx->lent && xenio_enabled() && xenio_can_deliver(queue->vif) &&
		    xenio_rx_belongs_here(queue))
			packets = xenio_deliver(queue, budget - done);

		if (!packets) {
			if (rx->lent)
				xenio_count(queue, XENIO_RX_DEFERRED, 1);
			/* Pairs with xenio_rx_reclaim(). */
			smp_store_release(&rx->lent, false);
			left_over = true;
			break;
		}

		done += packets;
	}

	spin_unlock(&rx->lock);

	if (left_over)
		xenvif_kick_thread(queue);

	return done;
}

/**
 * xenio_napi_kick - have NAPI unmap a freed packet's pages, or push its responses
 * @queue: where the packet came from
 *
 * Return: false if the caller must wake the dealloc thread, or push, instead.
 */
bool xenio_napi_kick(struct xenvif_queue *queue)
{
	/* Anywhere else, scheduling NAPI could wake ksoftirqd instead. */
	if (!XENIO_BUILT_NETBACK_UNMAP || !xenio_enabled() ||
	    !in_serving_softirq())
		return false;

	/* Either we see the queue stopping, or whoever stops it sees what we
	 * have left. Pairs with xenio_queue_stop().
	 */
	smp_mb();
	if (!READ_ONCE(queue->xenio.started))
		return false;

	napi_schedule(&queue->xenio.napi);

	return true;
}

/* Takes the place of xenvif_tx_dealloc_action() in the dealloc thread. */
void xenio_unmap(struct xenvif_queue *queue)
{
	/* Then the thread has no rival, and what it calls may sleep. */
	if (!XENIO_BUILT_NETBACK_UNMAP) {
		xenvif_tx_dealloc_action(queue);
		return;
	}

	spin_lock_bh(&queue->xenio.unmap_lock);
	xenvif_tx_dealloc_action(queue);
	spin_unlock_bh(&queue->xenio.unmap_lock);
}

static void xenio_unmap_poll(struct xenvif_queue *queue)
{
	pending_ring_idx_t before;

	if (READ_ONCE(queue->dealloc_cons) == READ_ONCE(queue->dealloc_prod))
		return;

	if (!spin_trylock(&queue->xenio.unmap_lock)) {
		wake_up(&queue->dealloc_wq);
		return;
	}

	before = queue->dealloc_cons;
	xenio_tx_hold(queue);
	xenvif_tx_dealloc_action(queue);
	if (xenio_tx_unhold(queue))
		xenio_tx_push(queue);
	xenio_count(queue, XENIO_UNMAPPED_DIRECT, queue->dealloc_cons - before);

	spin_unlock(&queue->xenio.unmap_lock);
}

static void xenio_push_poll(struct xenvif_queue *queue)
{
	int *due = &queue->xenio.tx.push_due;

	if (READ_ONCE(*due) && xchg(due, false))
		xenio_tx_push(queue);
}

static int xenio_napi_poll(struct napi_struct *napi, int budget)
{
	struct xenvif_queue *queue =
		container_of(napi, struct xenvif_queue, xenio.napi);
	int done;

	/* That is netpoll, perhaps with interrupts off. */
	if (unlikely(!budget))
		return 0;

	done = xenio_rx_poll(queue, budget);
	if (XENIO_BUILT_NETBACK_UNMAP)
		xenio_unmap_poll(queue);
	xenio_push_poll(queue);
	xenio_gather_vote(queue);
	xenio_load_update();

	/* A kick that came meanwhile makes this schedule another run. */
	if (done < budget)
		napi_complete_done(napi, done);

	return done;
}

void xenio_queue_init(struct xenvif_queue *queue)
{
	spin_lock_init(&queue->xenio.rx.lock);
	spin_lock_init(&queue->xenio.unmap_lock);
	xenio_quiet_init(queue);
	xenio_nap_init(queue);
	xenio_steer_init(queue);
}

/* Call once the rings, the threads and the event channels all exist. */
void xenio_queue_start(struct xenvif_queue *queue, evtchn_port_t rx_port)
{
	struct xenio_queue *xq = &queue->xenio;

	netif_napi_add_tx(queue->vif->dev, &xq->napi, xenio_napi_poll);
	napi_enable(&xq->napi);

	spin_lock_bh(&xq->rx.lock);
	WRITE_ONCE(xq->started, true);
	spin_unlock_bh(&xq->rx.lock);

	xenio_steer_start(queue, rx_port);
}

/* Call before any of those goes. The threads then finish what is left. */
void xenio_queue_stop(struct xenvif_queue *queue)
{
	struct xenio_queue *xq = &queue->xenio;

	if (!xq->started)
		return;

	spin_lock_bh(&xq->rx.lock);
	WRITE_ONCE(xq->started, false);
	smp_store_release(&xq->rx.lent, false);
	spin_unlock_bh(&xq->rx.lock);

	/* Pairs with xenio_napi_kick(). */
	smp_mb();

	xenio_steer_stop(queue);
	xenio_quiet_stop(queue);
	xenio_nap_stop(queue);
	napi_disable(&xq->napi);
	xenio_steer_leave(queue);
	xenio_push_poll(queue);

	/* Upstream's instance is deleted next, and its grace period serves both. */
	__netif_napi_del(&xq->napi);
}
