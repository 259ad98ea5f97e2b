// SPDX-License-Identifier: GPL-2.0-only
/*
 * Copies a guest's packet whole, where upstream would map most of it.
 *
 * A guest's only limit on what it has in flight is that its slots stay
 * unanswered. So the skb has the shape that upstream gives it: the same head,
 * the rest in a fragment, and the same zerocopy callback on the same slots.
 * Only the fragment's page is dom0's. The network stack then lets go of the
 * sender just where it would on stock, and this file needs to know nothing of
 * what comes next.
 *
 * Upstream has read and checked every request, and they are private copies.
 *
 * Locking: runs in the queue's transmit NAPI instance, with bottom halves off,
 * which guards the CPU's room. xenio_copy_release() runs wherever the skb is
 * freed or orphaned, and the queue's inflight_packets keeps the ring until then.
 */

#include "xenio_private.h"

/* The longest packet to copy. Beyond it, mapping is the cheaper. */
#define XENIO_COPY_MAX	3584

/* Enough for a NAPI budget of full frames, and as many again in a NIC. */
#define XENIO_ROOM_PAGES	64

/**
 * struct xenio_room - where one CPU copies packets to
 * @pages: filled in turn. A packet refers to no byte that is not its own.
 * @turn: the one that is being filled
 * @offset: how far
 * @gfn: what Xen calls it
 */
struct xenio_room {
	struct page	*pages[XENIO_ROOM_PAGES];
	unsigned int	turn;
	unsigned int	offset;
	xen_pfn_t	gfn;
};

static DEFINE_PER_CPU(struct xenio_room, xenio_room);

/* Room for @len bytes within one page, since Xen copies across no boundary.
 * A page is used again once no packet has it, which spares clearing a new one.
 */
static bool xenio_make_room(struct xenio_room *room, unsigned int len)
{
	struct page **page = &room->pages[room->turn];

	BUILD_BUG_ON(XENIO_COPY_MAX > XEN_PAGE_SIZE);

	if (*page && room->offset + len <= XEN_PAGE_SIZE)
		return true;

	room->turn = (room->turn + 1) % XENIO_ROOM_PAGES;
	room->offset = 0;
	page = &room->pages[room->turn];

	if (*page && page_ref_count(*page) > 1) {
		put_page(*page);
		*page = NULL;
	}
	if (!*page)
		*page = alloc_page(GFP_ATOMIC | __GFP_NOWARN);
	if (!*page)
		return false;

	room->gfn = xen_page_to_gfn(*page);

	return true;
}

/* Returns the packet's length, or 0 if it is not one to copy. */
static unsigned int xenio_copy_len(struct xenvif_queue *queue,
				   const struct xen_netif_tx_request *first,
				   const struct xen_netif_tx_request *rest,
				   unsigned int nr_rest, unsigned int head_len)
{
	unsigned int i, len = first->size;
	bool empty_slot = false;

	for (i = 0; i < nr_rest; i++) {
		len += rest[i].size;
		empty_slot |= !rest[i].size;
	}

	if (len <= head_len)
		return 0;

	/* Upstream does not try an empty slot's grant, and may let go at once
	 * of a packet that has more slots than an skb has fragments.
	 */
	if (len > XENIO_COPY_MAX || empty_slot || nr_rest >= MAX_SKB_FRAGS ||
	    !xenio_make_room(this_cpu_ptr(&xenio_room), len)) {
		xenio_count(queue, XENIO_TX_MAPPED, 1);
		return 0;
	}

	xenio_count(queue, XENIO_TX_COPIED, 1);

	return len;
}

/**
 * xenio_copy_requests - plan a packet's copies, as xenvif_get_requests() would
 * @queue: where it came from
 * @skb: empty, but with the number of slots after the first in its nr_frags
 * @first: its first slot, with the size of that slot alone
 * @rest: its other slots
 * @copy_ops: how many of the queue's tx_copy_ops are in use
 * @extra_count: the entries of the ring between @first and @rest
 * @head_len: what upstream would copy into the skb's head
 *
 * Each slot takes one copy, which is no more than upstream allows for.
 *
 * Return: false, with nothing changed, if the packet is left to upstream.
 */
bool xenio_copy_requests(struct xenvif_queue *queue, struct sk_buff *skb,
			 const struct xen_netif_tx_request *first,
			 const struct xen_netif_tx_request *rest,
			 unsigned int *copy_ops, unsigned int extra_count,
			 unsigned int head_len)
{
	unsigned int nr_rest = skb_shinfo(skb)->nr_frags;
	const struct xen_netif_tx_request *txp = first;
	struct ubuf_info_msgzc *last = NULL;
	unsigned int i, len, offset;
	struct xenio_room *room;
	struct page *page;

	if (!queue->xenio.tx.active)
		return false;

	len = xenio_copy_len(queue, first, rest, nr_rest, head_len);
	if (!len)
		return false;

	room = this_cpu_ptr(&xenio_room);
	page = room->pages[room->turn];
	offset = room->offset;

	for (i = 0; i <= nr_rest; txp = &rest[i++]) {
		u16 idx = queue->pending_ring[queue->pending_cons++ % MAX_PENDING_REQS];
		struct ubuf_info_msgzc *ubuf = &queue->pending_tx_info[idx].callback_struct;
		struct gnttab_copy *op = &queue->tx_copy_ops[(*copy_ops)++];

		queue->pending_tx_info[idx].req = *txp;
		queue->pending_tx_info[idx].extra_count = i ? 0 : extra_count;

		op->source.u.ref = txp->gref;
		op->source.domid = queue->vif->domid;
		op->source.offset = txp->offset;
		op->dest.u.gmfn = room->gfn;
		op->dest.domid = DOMID_SELF;
		op->dest.offset = offset;
		op->len = txp->size;
		op->flags = GNTCOPY_source_gref;
		offset += txp->size;

		ubuf->ctx = NULL;
		if (last)
			last->ctx = ubuf;
		else
			skb_shinfo(skb)->destructor_arg = ubuf;
		last = ubuf;
	}

	/* The head is filled from the bytes before the fragment. */
	__skb_put(skb, head_len);
	get_page(page);
	skb_fill_page_desc(skb, 0, page, room->offset + head_len, len - head_len);
	skb_len_add(skb, len - head_len);
	room->offset = ALIGN(offset, SMP_CACHE_BYTES);

	return true;
}

/**
 * xenio_copy_finish - stand in for xenvif_tx_check_gop() and xenvif_fill_frags()
 * @queue: whose batch of copies has been made
 * @skb: the next packet in it, which xenio_copy_requests() planned
 * @copy: its first copy, and on return the next packet's
 *
 * Each slot gets the answer that upstream would give, and at the same time.
 *
 * Return: 0, or an error if the caller must free the skb, less its fragment.
 */
int xenio_copy_finish(struct xenvif_queue *queue, struct sk_buff *skb,
		      struct gnttab_copy **copy)
{
	struct skb_shared_info *shinfo = skb_shinfo(skb);
	unsigned int start = 0, head_len = skb_headlen(skb);
	struct ubuf_info_msgzc *ubuf, *next;
	const struct gnttab_copy *op = *copy;
	bool failed = false, blamed = false;

	for (ubuf = shinfo->destructor_arg; ubuf; ubuf = ubuf->ctx)
		failed |= (*copy)++->status != GNTST_okay;

	for (ubuf = shinfo->destructor_arg; ubuf; ubuf = next, start += op++->len) {
		bool in_head = start + op->len <= head_len;
		bool bad = op->status != GNTST_okay;

		if (!in_head && !failed)
			break;

		/* A slot that is partly in the head shares in its failure. */
		blamed |= bad;
		if (!in_head && start < head_len)
			bad = blamed;

		next = ubuf->ctx;
		xenvif_idx_release(queue, ubuf->desc,
				   bad ? XEN_NETIF_RSP_ERROR : XEN_NETIF_RSP_OKAY);
	}
	shinfo->destructor_arg = ubuf;

	if (unlikely(failed)) {
		put_page(skb_frag_page(&shinfo->frags[0]));
		return -EIO;
	}

	memcpy(skb->data, skb_frag_address(&shinfo->frags[0]) - head_len, head_len);

	return 0;
}

/**
 * xenio_copy_release - stand in for xenvif_zerocopy_callback()
 * @queue: where the packet came from
 * @ubuf: the first of the slots that it holds
 * @zerocopy: false if the network stack has copied it
 *
 * Return: false, with nothing changed, if those slots are mapped.
 */
bool xenio_copy_release(struct xenvif_queue *queue,
			struct ubuf_info_msgzc *ubuf, bool zerocopy)
{
	if (!XENIO_BUILT_NETBACK_TX ||
	    queue->grant_tx_handle[ubuf->desc] != NETBACK_INVALID_HANDLE)
		return false;

	if (likely(zerocopy))
		queue->stats.tx_zerocopy_success++;
	else
		queue->stats.tx_zerocopy_fail++;

	xenio_tx_hold(queue);
	do {
		u16 idx = ubuf->desc;

		/* Once it is answered, the next packet may have it. */
		ubuf = ubuf->ctx;
		xenvif_idx_release(queue, idx, XEN_NETIF_RSP_OKAY);
	} while (ubuf);

	/* A NIC frees its packets in batches, and one event serves them all. */
	if (xenio_tx_unhold(queue))
		xenio_tx_push_soon(queue);

	/* Only a thread that is being stopped waits for this. The queue is
	 * freed a grace period after that.
	 */
	rcu_read_lock();
	if (atomic_dec_and_test(&queue->inflight_packets) &&
	    !READ_ONCE(queue->xenio.started))
		wake_up(&queue->dealloc_wq);
	rcu_read_unlock();

	return true;
}

void xenio_copy_exit(void)
{
	unsigned int cpu, i;

	for_each_possible_cpu(cpu) {
		struct xenio_room *room = per_cpu_ptr(&xenio_room, cpu);

		for (i = 0; i < XENIO_ROOM_PAGES; i++)
			if (room->pages[i])
				put_page(room->pages[i]);
	}
}
