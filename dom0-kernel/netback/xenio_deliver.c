// SPDX-License-Identifier: GPL-2.0-only
/*
 * Copies one batch of queued packets into a guest, without sleeping.
 *
 * The guest gets the responses that upstream's rx.c would give. The difference
 * is that a batch is planned and copied before anything is consumed, so that
 * it can still be left to the thread: for want of slots, for a packet in too
 * many pieces, or for a grant whose page Xen has yet to fetch.
 *
 * The guest can change the ring at any time. Its producer index and each
 * request are read once, and no loop's bound depends on more than those.
 *
 * Locking: the caller holds rx.lock with the ring lent. That makes it the only
 * one to dequeue, so the packets that it has counted stay where they are.
 */

#include "xenio_private.h"
#include "xenio_trace.h"

#include <xen/events.h>
#include <asm/xen/hypercall.h>

/**
 * struct xenio_plan - a batch, as far as it has been planned
 * @queue: its queue
 * @free_slots: how many requests the guest has offered
 * @slots: how many of them are spoken for
 * @copies: entries of rx.copies in use
 * @slot: the data slot that is being filled
 * @page: where the last copy's source is mapped
 * @next: a copy from there to that slot, but for its offsets and length
 */
struct xenio_plan {
	struct xenvif_queue	*queue;
	unsigned int		free_slots;
	unsigned int		slots;
	unsigned int		copies;
	unsigned int		slot;
	void			*page;
	struct gnttab_copy	next;
};

/* Frontends that ask for XDP headroom are served by the thread. */
bool xenio_can_deliver(const struct xenvif *vif)
{
	return !vif->disabled && !READ_ONCE(vif->xdp_headroom);
}

/* While a slot is being filled, its status is its length so far. */
static struct xen_netif_rx_response *xenio_filling(struct xenio_plan *plan)
{
	return &plan->queue->xenio.rx.slots[plan->slot].data;
}

static bool xenio_plan_data_slot(struct xenio_plan *plan, u16 flags)
{
	struct xen_netif_rx_back_ring *ring = &plan->queue->rx;
	struct xen_netif_rx_request req;

	if (plan->slots == plan->free_slots)
		return false;

	plan->slot = plan->slots++;
	RING_COPY_REQUEST(ring, ring->req_cons + plan->slot, &req);

	plan->next.dest.u.ref = req.gref;
	*xenio_filling(plan) = (struct xen_netif_rx_response) {
		.id = req.id,
		.flags = flags,
	};

	return true;
}

/* These follow the packet's first data slot, in the order of their types. */
static bool xenio_plan_extra(struct xenio_plan *plan,
			     struct xen_netif_extra_info extra)
{
	union xenio_rx_slot *slots = plan->queue->xenio.rx.slots;

	if (plan->slots == plan->free_slots)
		return false;

	if (plan->slots == plan->slot + 1)
		xenio_filling(plan)->flags |= XEN_NETRXF_extra_info;
	else
		slots[plan->slots - 1].extra.flags |= XEN_NETIF_EXTRA_FLAG_MORE;
	slots[plan->slots++].extra = extra;

	return true;
}

/* Only if the frontend takes such packets. */
static bool xenio_plan_gso_slot(struct xenio_plan *plan,
				const struct sk_buff *skb)
{
	const struct skb_shared_info *shinfo = skb_shinfo(skb);
	u8 type = shinfo->gso_type & SKB_GSO_TCPV4 ? XEN_NETIF_GSO_TYPE_TCPV4 :
						     XEN_NETIF_GSO_TYPE_TCPV6;

	if (!(plan->queue->vif->gso_mask & BIT(type)))
		return true;

	return xenio_plan_extra(plan, (struct xen_netif_extra_info) {
		.type = XEN_NETIF_EXTRA_TYPE_GSO,
		.u.gso = { .size = shinfo->gso_size, .type = type },
	});
}

static bool xenio_plan_hash_slot(struct xenio_plan *plan,
				 const struct sk_buff *skb)
{
	static const u8 types[2][2] = {
		{ _XEN_NETIF_CTRL_HASH_TYPE_IPV6, _XEN_NETIF_CTRL_HASH_TYPE_IPV6_TCP },
		{ _XEN_NETIF_CTRL_HASH_TYPE_IPV4, _XEN_NETIF_CTRL_HASH_TYPE_IPV4_TCP },
	};
	struct xen_netif_extra_info extra = {
		.type = XEN_NETIF_EXTRA_TYPE_HASH,
		.u.hash = {
			.type = types[skb->protocol == htons(ETH_P_IP)][skb->l4_hash],
			.algorithm = XEN_NETIF_CTRL_HASH_ALGORITHM_TOEPLITZ,
		},
	};
	u32 value = skb_get_hash_raw(skb);

	memcpy(extra.u.hash.value, &value, sizeof(value));

	return xenio_plan_extra(plan, extra);
}

/* A NIC's buffers share pages, so most pieces start where the last one did. */
static void xenio_plan_source(struct xenio_plan *plan, void *page)
{
	struct gnttab_copy *next = &plan->next;
	struct xen_page_foreign *foreign;

	if (page == plan->page)
		return;

	/* Another guest's page is named by its grant, not by our mapping. */
	foreign = xen_page_foreign(virt_to_page(page));
	if (foreign) {
		next->flags = GNTCOPY_dest_gref | GNTCOPY_source_gref;
		next->source.domid = foreign->domid;
		next->source.u.ref = foreign->gref;
	} else {
		next->flags = GNTCOPY_dest_gref;
		next->source.domid = DOMID_SELF;
		next->source.u.gmfn = virt_to_gfn(page);
	}
	plan->page = page;
}

static bool xenio_plan_bytes(struct xenio_plan *plan, void *data,
			     unsigned int len)
{
	struct xenio_rx *rx = &plan->queue->xenio.rx;

	while (len) {
		struct xen_netif_rx_response *rsp = &rx->slots[plan->slot].data;
		unsigned int from = xen_offset_in_page(data), to = rsp->status;
		unsigned int piece, copy = plan->copies;

		if (to == XEN_PAGE_SIZE) {
			rsp->flags |= XEN_NETRXF_more_data;
			if (!xenio_plan_data_slot(plan, 0))
				return false;
			continue;
		}

		if (copy == XENIO_RX_COPIES)
			return false;

		piece = min_t(unsigned int, len, XEN_PAGE_SIZE - max(from, to));
		xenio_plan_source(plan, data - from);
		rx->copies[copy] = plan->next;
		rx->copies[copy].source.offset = from;
		rx->copies[copy].dest.offset = to;
		rx->copies[copy].len = piece;
		rx->slot_of[copy] = plan->slot;

		plan->copies = copy + 1;
		rsp->status = to + piece;
		data += piece;
		len -= piece;
	}

	return true;
}

/* The linear area and the fragments, but not the frag_list. */
static bool xenio_plan_skb(struct xenio_plan *plan, const struct sk_buff *skb)
{
	const struct skb_shared_info *shinfo = skb_shinfo(skb);
	unsigned int i;

	if (!xenio_plan_bytes(plan, skb->data, skb_headlen(skb)))
		return false;

	for (i = 0; i < shinfo->nr_frags; i++)
		if (!xenio_plan_bytes(plan, skb_frag_address(&shinfo->frags[i]),
				      skb_frag_size(&shinfo->frags[i])))
			return false;

	return true;
}

static u16 xenio_checksum_flags(const struct sk_buff *skb)
{
	switch (skb->ip_summed) {
	case CHECKSUM_PARTIAL:
		return XEN_NETRXF_csum_blank | XEN_NETRXF_data_validated;
	case CHECKSUM_UNNECESSARY:
		return XEN_NETRXF_data_validated;
	default:
		return 0;
	}
}

static bool xenio_plan_packet(struct xenio_plan *plan, struct sk_buff *skb)
{
	struct sk_buff *part;

	if (!xenio_plan_data_slot(plan, xenio_checksum_flags(skb)) ||
	    (skb_is_gso(skb) && !xenio_plan_gso_slot(plan, skb)) ||
	    (skb->sw_hash && !xenio_plan_hash_slot(plan, skb)) ||
	    !xenio_plan_skb(plan, skb))
		return false;

	skb_walk_frags(skb, part)
		if (skb_has_frag_list(part) || !xenio_plan_skb(plan, part))
			return false;

	return true;
}

/* Returns how many whole packets fit, from the head of the queue. */
static unsigned int xenio_plan_batch(struct xenio_plan *plan,
				     unsigned int budget)
{
	struct sk_buff_head *waiting = &plan->queue->rx_queue;
	unsigned int packets;
	struct sk_buff *skb;

	spin_lock_irq(&waiting->lock);
	budget = min(budget, skb_queue_len(waiting));
	skb = __skb_peek(waiting);
	spin_unlock_irq(&waiting->lock);

	for (packets = 0; packets < budget; packets++) {
		unsigned int slots = plan->slots, copies = plan->copies;

		/* The last one's link is not read: a sender may be writing it. */
		if (packets)
			skb = skb->next;

		if (!xenio_plan_packet(plan, skb)) {
			plan->slots = slots;
			plan->copies = copies;
			break;
		}
	}

	return packets;
}

/* Not gnttab_batch_copy(), which sleeps until a paged-out grant is back. */
static bool xenio_make_copies(const struct xenio_plan *plan)
{
	struct xenio_rx *rx = &plan->queue->xenio.rx;
	unsigned int i;

	if (HYPERVISOR_grant_table_op(GNTTABOP_copy, rx->copies, plan->copies))
		return false;

	for (i = 0; i < plan->copies; i++) {
		s16 status = rx->copies[i].status;

		if (unlikely(status == GNTST_eagain))
			return false;
		if (unlikely(status != GNTST_okay))
			rx->slots[rx->slot_of[i]].data.status = status;
	}

	return true;
}

static void xenio_respond(const struct xenio_plan *plan)
{
	struct xenvif_queue *queue = plan->queue;
	unsigned int i;
	int notify;

	BUILD_BUG_ON(sizeof(union xenio_rx_slot) !=
		     sizeof(struct xen_netif_rx_response));

	for (i = 0; i < plan->slots; i++)
		*RING_GET_RESPONSE(&queue->rx, queue->rx.req_cons + i) =
			queue->xenio.rx.slots[i].data;

	queue->rx.req_cons += plan->slots;
	queue->rx.rsp_prod_pvt = queue->rx.req_cons;
	queue->last_rx_time = jiffies;

	RING_PUSH_RESPONSES_AND_CHECK_NOTIFY(&queue->rx, notify);
	if (notify)
		notify_remote_via_irq(queue->rx_irq);
}

static void xenio_trace_batch(const struct xenvif_queue *queue, unsigned int n)
{
	const struct sk_buff *skb = __skb_peek(&queue->rx_queue);

	/* The last one's link is not read: a sender may be writing it. */
	for (; n; skb = --n ? skb->next : NULL)
		trace_xenvif_rx_take(queue, skb);
}

/* Returns the packets delivered. If none, the guest has been told nothing. */
unsigned int xenio_deliver(struct xenvif_queue *queue, unsigned int budget)
{
	struct xenio_plan plan = {
		.queue = queue,
		.next.dest.domid = queue->vif->domid,
	};
	unsigned int i, packets;

	BUILD_BUG_ON(XEN_NETIF_RX_RING_SIZE - 1 > U8_MAX);

	plan.free_slots = READ_ONCE(queue->rx.sring->req_prod) -
			  queue->rx.req_cons;
	if (plan.free_slots > XEN_NETIF_RX_RING_SIZE)
		return 0;

	/* The guest wrote its requests before it moved the index. */
	virt_rmb();

	packets = xenio_plan_batch(&plan, budget);
	if (!packets)
		return 0;

	if (trace_xenvif_rx_take_enabled())
		xenio_trace_batch(queue, packets);

	if (!xenio_make_copies(&plan))
		return 0;

	trace_xenvif_rx_copy(queue);
	xenio_respond(&plan);
	trace_xenvif_rx_notify(queue);

	for (i = 0; i < packets; i++) {
		struct sk_buff *skb = xenvif_rx_dequeue(queue);

		if (trace_xenvif_rx_done_enabled())
			xenio_trace_done(queue, skb);
		queue->stats.tx_bytes += skb->len;
		queue->stats.tx_packets++;
		napi_consume_skb(skb, budget);
	}

	xenio_count(queue, XENIO_RX_DIRECT, packets);
	xenio_count(queue, XENIO_RX_BATCHES, 1);

	return packets;
}
