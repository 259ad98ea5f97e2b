/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The calls among xenio's own files in netback.
 */
#ifndef __XEN_NETBACK__XENIO_PRIVATE_H__
#define __XEN_NETBACK__XENIO_PRIVATE_H__

#include "common.h"

/* How often a CPU's load and a queue's traffic are judged. */
#define XENIO_PERIOD	(HZ / 10)

/* Up to this length, a packet is cheaper to copy than to map wherever it goes. */
#define XENIO_SMALL_PACKET	3584

/* xenio_params.c */
extern bool xenio_on;
extern bool xenio_steer_on;
extern bool xenio_gather_on;
extern bool xenio_quiet_on;
extern bool xenio_copy_large_on;
extern unsigned int xenio_poll_us;
extern unsigned int xenio_steer_mbps;

static inline bool xenio_enabled(void)
{
	return READ_ONCE(xenio_on);
}

static inline bool xenio_gathering(void)
{
	return xenio_enabled() && READ_ONCE(xenio_gather_on);
}

static inline void xenio_count(struct xenvif_queue *queue,
			       enum xenio_counter counter, unsigned int n)
{
	unsigned long *count = &queue->xenio.counters[counter];

	WRITE_ONCE(*count, *count + n);
}

/* xenio_tx.c */
DECLARE_PER_CPU(unsigned int, xenio_large_to_vifs);
void xenio_tx_push(struct xenvif_queue *queue);
void xenio_tx_push_soon(struct xenvif_queue *queue);

/* Until xenio_tx_unhold(), upstream writes responses but pushes none. */
static inline void xenio_tx_hold(struct xenvif_queue *queue)
{
	atomic_inc(&queue->xenio.tx.holders);
}

/* If true, no other holder will push what was held, so the caller must. */
static inline bool xenio_tx_unhold(struct xenvif_queue *queue)
{
	return atomic_dec_and_test(&queue->xenio.tx.holders);
}

/* xenio_copy.c */
void xenio_copy_init(void);
void xenio_copy_exit(void);

/* xenio_load.c */
bool xenio_load_is_full(unsigned int cpu);
bool xenio_load_takes_queue(unsigned int cpu);
void xenio_load_update(void);
bool xenio_load_sheds(unsigned int len);

/* xenio_quiet.c */
void xenio_quiet_init(struct xenvif_queue *queue);
void xenio_quiet_stop(struct xenvif_queue *queue);
void xenio_quiet_batch(struct xenvif_queue *queue);
bool xenio_quiet_defer(struct xenvif_queue *queue, bool asked);

/* xenio_nap.c */
void xenio_nap_init(struct xenvif_queue *queue);
void xenio_nap_stop(struct xenvif_queue *queue);
void xenio_nap_batch_begins(struct xenvif_queue *queue);
void xenio_nap_batch_ends(struct xenvif_queue *queue, unsigned int packets);

/* xenio_gather.c */
void xenio_gather_vote(struct xenvif_queue *queue);
int xenio_gather(struct xenvif_queue *queue);

/* xenio_steer.c */
void xenio_steer_init(struct xenvif_queue *queue);
void xenio_steer_start(struct xenvif_queue *queue, evtchn_port_t port);
void xenio_steer_stop(struct xenvif_queue *queue);
void xenio_steer_leave(struct xenvif_queue *queue);
void xenio_steer_flush(void);
void xenio_steer_fewer(void);
void xenio_steer_more(void);
bool xenio_steer_allows(const struct xenvif_queue *queue, int cpu);
bool xenio_steer_relieves(const struct xenvif_queue *queue);
void xenio_steer_watch(struct xenvif_queue *queue);
void xenio_steer_schedule(struct xenvif_queue *queue);

/* xenio_bind.c */
unsigned int xenio_irq_cpu(unsigned int irq);
void xenio_bind_start(struct xenvif_queue *queue);
void xenio_bind_stop(struct xenvif_queue *queue);
void xenio_bind(struct xenvif_queue *queue, int cpu);
bool xenio_tx_is_astray(struct xenvif_queue *queue);
bool xenio_may_move_copy(struct xenvif_queue *queue);
bool xenio_may_copy_here(const struct xenvif_queue *queue);

/* xenio_deliver.c */
bool xenio_can_deliver(const struct xenvif *vif);
unsigned int xenio_deliver(struct xenvif_queue *queue, unsigned int budget);

#endif
