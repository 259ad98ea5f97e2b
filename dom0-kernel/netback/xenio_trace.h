/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What `xenio trace` exchanges with the module, and the calls between the file
 * that it opens and the sampler. tools/xenio/samples.py is the other side.
 */
#ifndef __XEN_NETBACK__XENIO_TRACE_H__
#define __XEN_NETBACK__XENIO_TRACE_H__

#include "xenio_private.h"

#define XENIO_TRACE_VERSION	1
#define XENIO_TRACE_EVERY_MAX	1000000

/* An end of a packet's path is a guest's domid, or one of these. */
#define XENIO_END_HOST	DOMID_SELF
#define XENIO_END_NIC	DOMID_INVALID

/**
 * struct xenio_trace_request - written once, to start
 * @version: XENIO_TRACE_VERSION
 * @every: one packet in so many is sampled, on average
 * @domid: keep only this guest's packets, or any guest's if DOMID_INVALID
 */
struct xenio_trace_request {
	u32	version;
	u32	every;
	u32	domid;
};

enum xenio_stamp {
	XENIO_ARRIVED,	/* from the driver, or netback began to fetch its batch */
	XENIO_RECEIVED,	/* by the network stack */
	XENIO_QUEUED,	/* for the device that it leaves by */
	XENIO_TAKEN,	/* from that queue, by netback or the NIC's driver */
	XENIO_COPIED,	/* into the guest */
	XENIO_NOTIFIED,	/* its response is pushed, and any event sent */
	XENIO_STAMPS
};

/**
 * struct xenio_trace_record - one packet
 * @ns: CLOCK_MONOTONIC at each step, or 0 for one that it did not take
 * @from: where it came from
 * @to: where it was going
 * @frames: how many it stands for on a wire
 */
struct xenio_trace_record {
	u64	ns[XENIO_STAMPS];
	domid_t	from;
	domid_t	to;
	u32	frames;
};

/* xenio_sample.c */
int xenio_sample_start(const struct xenio_trace_request *request);
void xenio_sample_stop(void);

/* xenio_trace.c. The sampler calls these one at a time, and only while it runs. */
void xenio_trace_emit(const struct xenio_trace_record *record);
void xenio_trace_lose(void);

#endif
