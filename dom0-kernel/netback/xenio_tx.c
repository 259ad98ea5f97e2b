// SPDX-License-Identifier: GPL-2.0-only
/*
 * Packets out of a guest: runs a batch, and gathers its responses so that they
 * cost the guest one event.
 *
 * Each packet enters the network stack by itself, as on stock. In a list, one
 * would reuse its neighbour's route, and so skip the check of its source.
 *
 * Locking: a batch runs in the queue's transmit NAPI instance. Responses are
 * held and pushed from any context, and response_lock guards the ring.
 */

#include "xenio_private.h"
#include "xenio_trace.h"

#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/tcp.h>
#include <xen/events.h>

/* No path's TCP segments are smaller: IPv6's least MTU, less headers. */
#define XENIO_FULL_SEGMENT	1200

/* How many large packets this CPU has queued for guests. */
DEFINE_PER_CPU(unsigned int, xenio_large_to_vifs);

/* Called under response_lock. If true, a holder will push for the caller. */
bool xenio_tx_holding(const struct xenvif_queue *queue)
{
	return atomic_read(&queue->xenio.tx.holders);
}

void xenio_tx_push(struct xenvif_queue *queue)
{
	unsigned long flags;
	int notify;

	spin_lock_irqsave(&queue->response_lock, flags);
	RING_PUSH_RESPONSES_AND_CHECK_NOTIFY(&queue->tx, notify);
	notify = xenio_quiet_settle(queue, notify);
	spin_unlock_irqrestore(&queue->response_lock, flags);

	if (notify)
		notify_remote_via_irq(queue->tx_irq);
}

/* The same, for a batch that began when the next response was to be @first. */
static void xenio_tx_push_batch(struct xenvif_queue *queue, RING_IDX first)
{
	struct xen_netif_tx_back_ring *ring = &queue->tx;
	unsigned long flags;
	bool unawaited;
	int notify;

	spin_lock_irqsave(&queue->response_lock, flags);

	/* Other CPUs may have answered earlier packets meanwhile. */
	unawaited = READ_ONCE(ring->sring->rsp_prod) == first &&
		    ring->rsp_prod_pvt == first + queue->xenio.tx.unawaited;

	RING_PUSH_RESPONSES_AND_CHECK_NOTIFY(ring, notify);
	notify = unawaited ? xenio_quiet_defer(queue, notify) :
			     xenio_quiet_settle(queue, notify);

	spin_unlock_irqrestore(&queue->response_lock, flags);

	if (notify)
		notify_remote_via_irq(queue->tx_irq);
}

/* As xenio_tx_push(), but once the softirq's current batch is over. */
void xenio_tx_push_soon(struct xenvif_queue *queue)
{
	WRITE_ONCE(queue->xenio.tx.push_due, true);
	if (!xenio_napi_kick(queue))
		xenio_tx_push(queue);
}

/* Looks at copied bytes alone. IPPROTO_NONE if it is not IP. */
static u8 xenio_ip_protocol(const struct sk_buff *skb)
{
	if (skb->protocol == htons(ETH_P_IP) &&
	    skb_headlen(skb) >= sizeof(struct iphdr))
		return ip_hdr(skb)->protocol;

	if (skb->protocol == htons(ETH_P_IPV6) &&
	    skb_headlen(skb) >= sizeof(struct ipv6hdr))
		return ipv6_hdr(skb)->nexthdr;

	return IPPROTO_NONE;
}

/* Whether it has been answered already, and its sender will not wait for that. */
static bool xenio_is_unawaited(const struct sk_buff *skb)
{
	unsigned int len;

	if (skb_is_nonlinear(skb))
		return false;

	switch (xenio_ip_protocol(skb)) {
	case IPPROTO_UDP:
	case IPPROTO_ICMP:
	case IPPROTO_ICMPV6:
		return true;
	case IPPROTO_TCP:
		if (!skb_transport_header_was_set(skb))
			return false;
		len = skb_tail_pointer(skb) - skb_transport_header(skb);
		return len >= sizeof(struct tcphdr) && len <= skb->len &&
		       len == tcp_hdrlen(skb);
	default:
		return false;
	}
}

/* A frontend does not say which offloads its own stack uses, but TCP shows it.
 * A full segment with no PSH is not the end of a write, so TSO would have sent
 * it together with the next.
 */
static void xenio_note_offloads(struct xenvif_queue *queue,
				const struct sk_buff *skb)
{
	if (skb_is_gso(skb)) {
		xenio_count(queue, XENIO_TX_GSO, 1);
	} else if (skb->ip_summed == CHECKSUM_PARTIAL) {
		/* Setting the checksum up has copied the TCP header. */
		if (skb->len >= XENIO_FULL_SEGMENT &&
		    skb->csum_offset == offsetof(struct tcphdr, check) &&
		    !tcp_hdr(skb)->psh)
			xenio_count(queue, XENIO_TX_UNSEGMENTED, 1);
	} else if (skb->ip_summed == CHECKSUM_NONE &&
		   xenio_ip_protocol(skb) == IPPROTO_TCP) {
		xenio_count(queue, XENIO_TX_UNOFFLOADED, 1);
	}
}

void xenio_tx_receive(struct xenvif_queue *queue, struct sk_buff *skb)
{
	unsigned int before = __this_cpu_read(xenio_large_to_vifs);
	bool large = skb->len + ETH_HLEN > XENIO_SMALL_PACKET;

	xenio_note_offloads(queue, skb);
	queue->xenio.tx.unawaited += xenio_is_unawaited(skb);

#ifdef CONFIG_XPS
	skb->sender_cpu = queue->xenio.tx.sender_cpu;
#endif
	netif_receive_skb(skb);

	if (large)
		queue->xenio.tx.to_guest = __this_cpu_read(xenio_large_to_vifs) != before;
}

static int xenio_tx_batch(struct xenvif_queue *queue, int budget)
{
	bool was_limited = queue->rate_limited;
	int packets = xenvif_tx_action(queue, budget);

	if (unlikely(queue->rate_limited) && !was_limited)
		xenio_count(queue, XENIO_TX_THROTTLED, 1);

	return packets;
}

/* Takes the place of xenvif_tx_action(). */
int xenio_tx_action(struct xenvif_queue *queue, int budget)
{
	struct xenio_tx *tx = &queue->xenio.tx;
	RING_IDX first;
	int packets;

	trace_xenvif_tx_fetch(queue);

	/* Under its budget it completes, and can then be handed over. */
	if (xenio_tx_is_astray(queue) && budget > 1)
		budget--;

	tx->active = XENIO_BUILT_NETBACK_TX && xenio_enabled();
	if (!tx->active)
		return xenio_tx_batch(queue, budget);

	xenio_nap_batch_begins(queue);
	xenio_tx_hold(queue);
	first = READ_ONCE(queue->tx.rsp_prod_pvt);
	tx->unawaited = 0;
	packets = xenio_tx_batch(queue, budget);
	xenio_tx_unhold(queue);
	if (packets)
		xenio_quiet_batch(queue);
	xenio_tx_push_batch(queue, first);
	xenio_nap_batch_ends(queue, packets);

	if (packets) {
		xenio_count(queue, XENIO_TX_BATCHES, 1);
		xenio_steer_watch(queue);
		xenio_load_update();
	}

	return packets;
}
