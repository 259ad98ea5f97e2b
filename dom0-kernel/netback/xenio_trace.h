/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * netback's tracepoints. As elsewhere, tx is out of the guest and rx is into it.
 *
 * A packet into a guest meets rx_take, its batch then rx_copy and rx_notify, and
 * the packet rx_done. It meets rx_take again if its batch had to be given up.
 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM xen_netback

#if !defined(__XEN_NETBACK__XENIO_TRACE_H__) || defined(TRACE_HEADER_MULTI_READ)
#define __XEN_NETBACK__XENIO_TRACE_H__

#include <linux/tracepoint.h>

struct sk_buff;
struct xenvif_queue;

DECLARE_EVENT_CLASS(xenvif_batch,
	TP_PROTO(const struct xenvif_queue *queue),
	TP_ARGS(queue),

	TP_STRUCT__entry(
		__field(u16, domid)
		__field(unsigned int, handle)
		__field(unsigned int, queue)
	),

	TP_fast_assign(
		__entry->domid = queue->vif->domid;
		__entry->handle = queue->vif->handle;
		__entry->queue = queue->id;
	),

	TP_printk("vif=%u.%u queue=%u", __entry->domid, __entry->handle,
		  __entry->queue)
);

DECLARE_EVENT_CLASS(xenvif_packet,
	TP_PROTO(const struct xenvif_queue *queue, const struct sk_buff *skb),
	TP_ARGS(queue, skb),

	TP_STRUCT__entry(
		__field(const void *, skbaddr)
		__field(unsigned int, len)
		__field(u16, domid)
		__field(unsigned int, handle)
		__field(unsigned int, queue)
	),

	TP_fast_assign(
		__entry->skbaddr = skb;
		__entry->len = skb->len;
		__entry->domid = queue->vif->domid;
		__entry->handle = queue->vif->handle;
		__entry->queue = queue->id;
	),

	TP_printk("vif=%u.%u queue=%u skbaddr=%p len=%u", __entry->domid,
		  __entry->handle, __entry->queue, __entry->skbaddr,
		  __entry->len)
);

/* netback is about to fetch a batch from the guest. It may be empty. */
DEFINE_EVENT(xenvif_batch, xenvif_tx_fetch,
	TP_PROTO(const struct xenvif_queue *queue),
	TP_ARGS(queue)
);

/* A packet's wait in the queue is over, and it is about to be copied. */
DEFINE_EVENT(xenvif_packet, xenvif_rx_take,
	TP_PROTO(const struct xenvif_queue *queue, const struct sk_buff *skb),
	TP_ARGS(queue, skb)
);

/* A batch's grant copy has returned. */
DEFINE_EVENT(xenvif_batch, xenvif_rx_copy,
	TP_PROTO(const struct xenvif_queue *queue),
	TP_ARGS(queue)
);

/* Its responses are pushed, and any event is sent. */
DEFINE_EVENT(xenvif_batch, xenvif_rx_notify,
	TP_PROTO(const struct xenvif_queue *queue),
	TP_ARGS(queue)
);

/* That batch held the last of this packet, which is about to be freed. */
DEFINE_EVENT(xenvif_packet, xenvif_rx_done,
	TP_PROTO(const struct xenvif_queue *queue, const struct sk_buff *skb),
	TP_ARGS(queue, skb)
);

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE xenio_trace
#include <trace/define_trace.h>
