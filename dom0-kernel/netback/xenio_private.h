/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The calls among xenio's own files in netback.
 */
#ifndef __XEN_NETBACK__XENIO_PRIVATE_H__
#define __XEN_NETBACK__XENIO_PRIVATE_H__

#include "common.h"

/* xenio_sysfs.c */
extern bool xenio_on;
extern bool xenio_steer_on;
extern unsigned int xenio_poll_us;

static inline bool xenio_enabled(void)
{
	return READ_ONCE(xenio_on);
}

/* In ns. Polling puts off the EOI, which must not silence the receive ring. */
static inline u64 xenio_poll_limit(const struct xenvif_queue *queue)
{
	if (queue->tx_irq == queue->rx_irq)
		return 0;

	return READ_ONCE(xenio_poll_us) * NSEC_PER_USEC;
}

static inline void xenio_count(struct xenvif_queue *queue,
			       enum xenio_counter counter, unsigned int n)
{
	unsigned long *count = &queue->xenio.counters[counter];

	WRITE_ONCE(*count, *count + n);
}

/* xenio_poll.c */
enum xenio_poll_result {
	XENIO_POLL_IDLE,	/* wait for an event */
	XENIO_POLL_REQUEST,	/* one has come */
	XENIO_POLL_YIELD,	/* poll on once the CPU's other work is done */
};

void xenio_poll_begin(struct xenvif_queue *queue);
void xenio_poll_end(struct xenvif_queue *queue, unsigned int packets);
enum xenio_poll_result xenio_poll(struct xenvif_queue *queue);

/* xenio_nap.c */
void xenio_nap_init(struct xenvif_queue *queue);
void xenio_nap_stop(struct xenvif_queue *queue);
bool xenio_nap_plan(struct xenvif_queue *queue, unsigned int packets, u64 ns,
		    bool busy);

/* xenio_steer.c */
void xenio_steer_init(struct xenvif_queue *queue);
void xenio_steer_start(struct xenvif_queue *queue, evtchn_port_t port);
void xenio_steer_stop(struct xenvif_queue *queue);
void xenio_steer_watch(struct xenvif_queue *queue);
void xenio_steer_schedule(struct xenvif_queue *queue);

/* xenio_bind.c */
void xenio_bind_start(struct xenvif_queue *queue);
void xenio_bind_stop(struct xenvif_queue *queue);
void xenio_bind(struct xenvif_queue *queue, int cpu);
bool xenio_may_move_copy(struct xenvif_queue *queue);

/* xenio_trace.c */
void xenio_trace_exit(void);

/* xenio_deliver.c */
bool xenio_can_deliver(const struct xenvif *vif);
unsigned int xenio_deliver(struct xenvif_queue *queue, unsigned int budget);

#endif
