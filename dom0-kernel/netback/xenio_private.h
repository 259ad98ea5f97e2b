/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The calls among xenio's own files in netback.
 */
#ifndef __XEN_NETBACK__XENIO_PRIVATE_H__
#define __XEN_NETBACK__XENIO_PRIVATE_H__

#include "common.h"

/* xenio_sysfs.c */
extern bool xenio_on;
extern unsigned int xenio_poll_us;

static inline bool xenio_enabled(void)
{
	return READ_ONCE(xenio_on);
}

static inline void xenio_count(struct xenvif_queue *queue,
			       enum xenio_counter counter, unsigned int n)
{
	unsigned long *count = &queue->xenio.counters[counter];

	WRITE_ONCE(*count, *count + n);
}

/* xenio_poll.c */
void xenio_poll_begin(struct xenvif_queue *queue);
u64 xenio_poll_window(struct xenvif_queue *queue);
bool xenio_poll(struct xenvif_queue *queue, u64 window);

/* xenio_deliver.c */
bool xenio_can_deliver(const struct xenvif *vif);
unsigned int xenio_deliver(struct xenvif_queue *queue, unsigned int budget);

#endif
