/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What a lock allows, and the one way in which its rules read a frame.
 *
 * A guest can change a frame after it has been checked in two ways. It can write
 * to the pages that dom0 has only mapped, and it can have a checksum filled in
 * later, at a place of its choice if its NIC is virtio. peek() gives no byte
 * that either can reach, and a rule that gets nothing drops the frame.
 */
#ifndef XENIO_LOCK_FRAME_H
#define XENIO_LOCK_FRAME_H

#include <stdbool.h>
#include <stddef.h>

#include <linux/if_ether.h>
#include <linux/types.h>
#include <bpf/bpf_endian.h>

#undef __always_inline
#define __always_inline inline __attribute__((always_inline))

/* The verifier checks such a function once, apart from its callers, and then
 * assumes nothing of its result. Otherwise it would follow every way through a
 * loop as a case of its own, and give up.
 */
#define __verified_apart __attribute__((noinline, weak))

/* How much of a frame the rules may read. netback copies as much. */
#define HEADERS		128
#define NO_CHECKSUM	HEADERS
#define MAX_NETWORKS	256

/* xenio/lock/allowed.py writes this. Addresses are in network order. */
struct allowed {
	__u8	mac[ETH_ALEN];
	__u16	nr_ipv4;
	__u16	nr_ipv6;
	struct { __u32 address, mask; } ipv4[MAX_NETWORKS];
	struct { __u32 address[4], mask[4]; } ipv6[MAX_NETWORKS];
};

/* The one port's. In the kernel it is read-only. */
extern struct allowed allowed;

/**
 * struct frame - a frame from the guest
 * @data: its Ethernet header
 * @end: the end of the bytes that are dom0's own copy
 * @len: where a receiver takes it to end, which an IP header may bring forward
 * @checksum: where two bytes are yet to be written, or NO_CHECKSUM
 * @partial: receivers get more, or other, payload: it is a fragment, or GSO
 */
struct frame {
	const __u8	*data;
	const __u8	*end;
	__u32		len;
	__u32		checksum;
	bool		partial;
};

static __always_inline const void *peek(const struct frame *frame, __u32 offset,
					__u32 size)
{
	const __u8 *start;

	if (offset > HEADERS - size || offset + size > frame->len)
		return NULL;

	if (frame->checksum < offset + size && frame->checksum + 2 > offset)
		return NULL;

	start = frame->data + offset;

	return start + size <= frame->end ? start : NULL;
}

static __always_inline void end_at(struct frame *frame, __u32 len)
{
	if (len < frame->len)
		frame->len = len;
}

static __always_inline bool own_mac(const void *mac)
{
	const __u16 *ours = (const void *)allowed.mac, *theirs = mac;

	return ours[0] == theirs[0] && ours[1] == theirs[1] &&
	       ours[2] == theirs[2];
}

/* A later fragment has no header to check. It must not overlap one that was. */
static __always_inline bool clear_of_headers(__u32 fragment_offset)
{
	return fragment_offset >= HEADERS;
}

/* The start of a UDP header. Its checksum is often yet to be written. */
struct ports {
	__be16	source;
	__be16	dest;
};

#define UDP_HLEN	8

/* By these, a guest could become a first-hop or a multicast router, or get routes. */
static __always_inline bool routers_protocol(__u8 protocol)
{
	enum { EIGRP = 88, OSPF = 89, PIM = 103, VRRP = 112 };

	return protocol == EIGRP || protocol == OSPF || protocol == PIM ||
	       protocol == VRRP;
}

/* A client behind NAT may have any of these ports, and must get its answers. */
static __always_inline bool routers_port(const struct ports *ports, bool to_group)
{
	enum { RIP = 520, RIP6 = 521, HSRP = 1985, HSRP6 = 2029, GLBP = 3222 };
	__u16 port = bpf_ntohs(ports->dest);

	return (to_group || ports->source == ports->dest) &&
	       (port == RIP || port == RIP6 || port == HSRP || port == HSRP6 ||
		port == GLBP);
}

#endif
