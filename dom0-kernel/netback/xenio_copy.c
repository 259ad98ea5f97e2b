// SPDX-License-Identifier: GPL-2.0-only
/*
 * Copies a guest's packet whole, where upstream would map most of it.
 *
 * A guest's only limit on what it has in flight is that its slots stay
 * unanswered. So the skb has the shape that upstream gives it: the same head,
 * the rest in fragments, and the same zerocopy callback on the same slots.
 * Only the fragments' pages are dom0's. The network stack then lets go of the
 * sender just where it would on stock, and this file needs to know nothing of
 * what comes next.
 *
 * A large packet for another guest is the exception: Xen copies that straight
 * from the sender's grants, so a copy here would be one more. Its address has
 * not been read yet, so it is taken to go where the last large one went.
 *
 * Upstream has read and checked every request, and they are private copies.
 *
 * Locking: runs in the queue's transmit NAPI instance, with bottom halves off,
 * which guards the CPU's room. xenio_copy_release() runs wherever the skb is
 * freed or orphaned, and the queue's inflight_packets keeps the ring until then.
 */

#include "xenio_private.h"

/* From a NAPI budget of full frames, to a full ring that waits in a NIC. */
#define XENIO_ROOM_MIN	32
#define XENIO_ROOM_MAX	XEN_NETIF_TX_RING_SIZE

/**
 * struct xenio_room - where one CPU copies packets to
 * @pages: filled in turn. A packet refers to no byte that is not its own.
 * @count: how many there are. It follows how many are in use at once.
 * @turn: the one that is being filled
 * @left: how much of that is free
 */
struct xenio_room {
	struct xenio_room_page {
		struct page	*page;
		xen_pfn_t	gfn;
	} pages[XENIO_ROOM_MAX];
	unsigned int	count;
	unsigned int	turn;
	unsigned int	left;
};

/* Too large for the space that all modules' static variables share. Without
 * it, nothing is copied.
 */
static struct xenio_room __percpu *xenio_rooms;

static unsigned int xenio_turn_after(const struct xenio_room *room, unsigned int turn)
{
	return turn + 1 < room->count ? turn + 1 : 0;
}

static bool xenio_is_in_use(const struct xenio_room *room, unsigned int turn)
{
	return !room->count || page_ref_count(room->pages[turn].page) > 1;
}

/* Room for @len bytes within one page, since Xen copies across no boundary.
 * A page is used again once no packet has it, which spares clearing a new one.
 */
static bool xenio_make_room(struct xenio_room *room, unsigned int len)
{
	unsigned int turn = xenio_turn_after(room, room->turn);
	struct xenio_room_page *next = &room->pages[turn];

	if (len <= room->left)
		return true;

	if (xenio_is_in_use(room, turn)) {
		struct page *page = alloc_page(GFP_ATOMIC | __GFP_NOWARN);

		if (!page)
			return false;

		/* One page that is held for long is no reason to have more. */
		if (room->count == XENIO_ROOM_MAX ||
		    (room->count >= XENIO_ROOM_MIN &&
		     !xenio_is_in_use(room, xenio_turn_after(room, turn))))
			put_page(next->page);
		else
			memmove(next + 1, next, (room->count++ - turn) * sizeof(*next));
		*next = (struct xenio_room_page) { page, xen_page_to_gfn(page) };
	} else if (!turn && room->count > XENIO_ROOM_MIN) {
		put_page(room->pages[--room->count].page);
	}

	room->turn = turn;
	room->left = XEN_PAGE_SIZE;

	return true;
}

/* Gives the skb room for a slot's bytes, and aims @op there. */
static bool xenio_add_room(struct sk_buff *skb, struct xenio_room *room,
			   struct gnttab_copy *op)
{
	unsigned int frag = skb_shinfo(skb)->nr_frags;
	struct page *page;

	if (!xenio_make_room(room, op->len))
		return false;

	page = room->pages[room->turn].page;
	op->dest.u.gmfn = room->pages[room->turn].gfn;
	op->dest.offset = XEN_PAGE_SIZE - room->left;
	room->left -= op->len;

	if (frag && skb_frag_page(&skb_shinfo(skb)->frags[frag - 1]) == page) {
		skb_frag_size_add(&skb_shinfo(skb)->frags[frag - 1], op->len);
	} else {
		get_page(page);
		skb_fill_page_desc(skb, frag, page, op->dest.offset, op->len);
	}

	return true;
}

static void xenio_drop_room(struct sk_buff *skb)
{
	struct skb_shared_info *shinfo = skb_shinfo(skb);

	while (shinfo->nr_frags)
		put_page(skb_frag_page(&shinfo->frags[--shinfo->nr_frags]));
}

/* With more slots than an skb has fragments, the first goes to its head. */
static bool xenio_slots_fit(const struct sk_buff *skb,
			    const struct xen_netif_tx_request *first,
			    unsigned int nr_rest, unsigned int head_len)
{
	return nr_rest < MAX_SKB_FRAGS ||
	       (nr_rest == MAX_SKB_FRAGS && first->size <= head_len &&
		xen_offset_in_page(skb->data) + first->size <= XEN_PAGE_SIZE);
}

static bool xenio_copy_pays(const struct xenvif_queue *queue, unsigned int len)
{
	return len <= XENIO_SMALL_PACKET ||
	       (READ_ONCE(xenio_copy_large_on) && !queue->xenio.tx.to_guest);
}

/* Returns the packet's length, or 0 if it is not one to copy. */
static unsigned int xenio_copy_len(struct xenvif_queue *queue,
				   const struct sk_buff *skb,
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

	/* Upstream does not try an empty slot's grant, and lets go at once of a
	 * packet whose slots do not fit.
	 */
	if (!xenio_copy_pays(queue, len) || empty_slot ||
	    !xenio_slots_fit(skb, first, nr_rest, head_len)) {
		xenio_count(queue, XENIO_TX_MAPPED, 1);
		return 0;
	}

	return len;
}

/**
 * xenio_copy_requests - plan a packet's copies, as xenvif_get_requests() would
 * @queue: where it came from
 * @skb: empty, with room for @head_len bytes
 * @first: its first slot, with the size of that slot alone
 * @rest: its other slots
 * @nr_rest: how many those are
 * @copy_ops: how many of the queue's tx_copy_ops are in use
 * @extra_count: the entries of the ring between @first and @rest
 * @head_len: what upstream would copy into the skb's head
 *
 * Each slot takes one copy, which is no more than upstream allows for.
 *
 * Return: false, with the skb still empty, if the packet is left to upstream.
 */
bool xenio_copy_requests(struct xenvif_queue *queue, struct sk_buff *skb,
			 const struct xen_netif_tx_request *first,
			 const struct xen_netif_tx_request *rest,
			 unsigned int nr_rest, unsigned int *copy_ops,
			 unsigned int extra_count, unsigned int head_len)
{
	unsigned int direct = nr_rest == MAX_SKB_FRAGS ? first->size : 0;
	const struct xen_netif_tx_request *txp = first;
	struct ubuf_info_msgzc *last = NULL;
	struct xenio_room *room;
	unsigned int i, len;

	if (!queue->xenio.tx.active || !xenio_rooms)
		return false;

	len = xenio_copy_len(queue, skb, first, rest, nr_rest, head_len);
	if (!len)
		return false;

	room = this_cpu_ptr(xenio_rooms);
	skb_shinfo(skb)->nr_frags = 0;

	for (i = 0; i <= nr_rest; txp = &rest[i++]) {
		u16 idx = queue->pending_ring[(queue->pending_cons + i) % MAX_PENDING_REQS];
		struct ubuf_info_msgzc *ubuf = &queue->pending_tx_info[idx].callback_struct;
		struct gnttab_copy *op = &queue->tx_copy_ops[*copy_ops + i];

		queue->pending_tx_info[idx].req = *txp;
		queue->pending_tx_info[idx].extra_count = i ? 0 : extra_count;

		op->source.u.ref = txp->gref;
		op->source.domid = queue->vif->domid;
		op->source.offset = txp->offset;
		op->dest.domid = DOMID_SELF;
		op->len = txp->size;
		op->flags = GNTCOPY_source_gref;

		if (!i && direct) {
			op->dest.u.gmfn = virt_to_gfn(skb->data);
			op->dest.offset = xen_offset_in_page(skb->data);
		} else if (unlikely(!xenio_add_room(skb, room, op))) {
			xenio_drop_room(skb);
			skb_shinfo(skb)->destructor_arg = NULL;
			xenio_count(queue, XENIO_TX_MAPPED, 1);
			return false;
		}

		ubuf->ctx = NULL;
		if (last) {
			last->ctx = ubuf;
		} else {
			skb_shinfo(skb)->destructor_arg = ubuf;
			queue->xenio.tx.head_len[idx] = head_len;
		}
		last = ubuf;
	}

	queue->pending_cons += i;
	*copy_ops += i;
	room->left = ALIGN_DOWN(room->left, SMP_CACHE_BYTES);

	/* The rest of the head is pulled from the fragments, once they are filled. */
	__skb_put(skb, direct);
	skb_len_add(skb, len - direct);
	skb->truesize -= head_len - direct;

	xenio_count(queue, XENIO_TX_COPIED, 1);
	if (len > XENIO_SMALL_PACKET)
		xenio_count(queue, XENIO_TX_COPIED_LARGE, 1);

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
 * Return: 0, or an error if the caller must free the skb, less its fragments.
 */
int xenio_copy_finish(struct xenvif_queue *queue, struct sk_buff *skb,
		      struct gnttab_copy **copy)
{
	struct skb_shared_info *shinfo = skb_shinfo(skb);
	struct ubuf_info_msgzc *ubuf = shinfo->destructor_arg, *next;
	unsigned int start = 0, head_len = queue->xenio.tx.head_len[ubuf->desc];
	const struct gnttab_copy *op = *copy;
	bool failed = false, blamed = false;

	for (; ubuf; ubuf = ubuf->ctx)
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
		xenio_drop_room(skb);
		return -EIO;
	}

	/* The skb was allocated with room for this, so it cannot fail. */
	pskb_may_pull(skb, head_len);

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

void __init xenio_copy_init(void)
{
	xenio_rooms = alloc_percpu(struct xenio_room);
}

void xenio_copy_exit(void)
{
	unsigned int cpu, i;

	if (!xenio_rooms)
		return;

	for_each_possible_cpu(cpu) {
		struct xenio_room *room = per_cpu_ptr(xenio_rooms, cpu);

		for (i = 0; i < room->count; i++)
			put_page(room->pages[i].page);
	}
	free_percpu(xenio_rooms);
}
