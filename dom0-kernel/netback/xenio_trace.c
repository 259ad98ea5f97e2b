// SPDX-License-Identifier: GPL-2.0-only
/* Defines the tracepoints that xenio_trace.h declares. */

#include "xenio_private.h"

#define CREATE_TRACE_POINTS
#include "xenio_trace.h"

/* Call if trace_xenvif_rx_done_enabled(). The counter shows that a vif is being traced. */
void xenio_trace_done(struct xenvif_queue *queue, const struct sk_buff *skb)
{
	trace_xenvif_rx_done(queue, skb);
	xenio_count(queue, XENIO_RX_TRACED, 1);
}
