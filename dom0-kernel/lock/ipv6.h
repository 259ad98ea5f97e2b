/* SPDX-License-Identifier: GPL-2.0-only */
/* The lock's rules for IPv6. Each returns true if the frame may pass. */
#ifndef XENIO_LOCK_IPV6_H
#define XENIO_LOCK_IPV6_H

#include <linux/in.h>
#include <linux/ipv6.h>

#include "frame.h"

enum { IPV6_FRAGMENT_OFFSET = 0xfff8 };
/* Extension headers that a host does not need, and that could hide another. */
enum { NEXT_MOBILITY = 135, NEXT_HIP = 139, NEXT_SHIM6 = 140,
       NEXT_EXPERIMENT_1 = 253, NEXT_EXPERIMENT_2 = 254 };
enum { ICMP6_ECHO_REPLY = 129, MLD_V1_REPORT = 131, MLD_DONE = 132,
       ND_ROUTER_SOLICIT = 133, ND_SOLICIT = 135, ND_ADVERT = 136,
       MLD_V2_REPORT = 143 };
enum { ND_SOURCE_MAC = 1, ND_TARGET_MAC = 2 };
enum { DHCP6_CLIENT_PORT = 546, DHCP6_SERVER_PORT = 547,
       DHCP6_RELAY_FORWARD = 12, DHCP6_RELAY_REPLY = 13 };

/* Extension headers and options are in units of this. */
#define IPV6_UNIT	8
#define MAX_UNITS	((HEADERS - ETH_HLEN - sizeof(struct ipv6hdr)) / IPV6_UNIT)

struct extension {
	__u8	next, units;
	__be16	fragment;
};

struct nd_option {
	__u8	type, units;
	__u8	mac[ETH_ALEN];
};

__verified_apart __u32 advance(__u32 offset, __u32 bytes)
{
	return offset + bytes;
}

__verified_apart int own_ipv6_words(__be32 a, __be32 b, __be32 c, __be32 d)
{
	for (__u32 i = 0; i < allowed.nr_ipv6 && i < MAX_NETWORKS; i++) {
		const __be32 *address = allowed.ipv6[i].address;
		const __be32 *mask = allowed.ipv6[i].mask;

		if ((a & mask[0]) == address[0] && (b & mask[1]) == address[1] &&
		    (c & mask[2]) == address[2] && (d & mask[3]) == address[3])
			return true;
	}

	return false;
}

static __always_inline bool own_ipv6(const struct in6_addr *address)
{
	const __be32 *words = address->in6_u.u6_addr32;

	return own_ipv6_words(words[0], words[1], words[2], words[3]);
}

static __always_inline bool unspecified(const struct in6_addr *address)
{
	const __be32 *words = address->in6_u.u6_addr32;

	return !(words[0] | words[1] | words[2] | words[3]);
}

/* Every option to the packet's end, which must therefore be within reach. */
static __always_inline bool check_nd_options(const struct frame *frame,
					     __u32 offset)
{
	for (__u32 i = 0; i < MAX_UNITS && offset < frame->len; i++) {
		const struct nd_option *option;

		option = peek(frame, offset, sizeof(*option));
		if (!option || !option->units)
			return false;

		if ((option->type == ND_SOURCE_MAC ||
		     option->type == ND_TARGET_MAC) &&
		    (option->units != 1 || !own_mac(option->mac)))
			return false;

		offset = advance(offset, option->units * IPV6_UNIT);
	}

	return !frame->partial && offset == frame->len;
}

static __always_inline bool check_icmp6(const struct frame *frame, __u32 offset,
					bool anonymous)
{
	const __u8 *type = peek(frame, offset, 1);
	const struct in6_addr *target;

	if (!type)
		return false;

	offset += IPV6_UNIT;

	switch (*type) {
	/* Duplicate address detection joins a group before it has an address. */
	case MLD_V1_REPORT:
	case MLD_V2_REPORT:
	case MLD_DONE:
		return true;
	case ND_ROUTER_SOLICIT:
		break;
	case ND_SOLICIT:
	case ND_ADVERT:
		/* An advertisement claims its target, and so does a probe. */
		target = peek(frame, offset, sizeof(*target));
		if (!target || (*type == ND_ADVERT && anonymous) ||
		    ((*type == ND_ADVERT || anonymous) &&
		     !own_ipv6(target)))
			return false;
		offset += sizeof(*target);
		break;
	default:
		/* Errors and echoes. Routers send most of the rest. */
		return !anonymous && *type <= ICMP6_ECHO_REPLY;
	}

	return check_nd_options(frame, offset);
}

static __always_inline bool check_udp6(const struct frame *frame, __u32 offset,
				       bool to_group)
{
	const struct ports *ports = peek(frame, offset, sizeof(*ports));
	const __u8 *type;

	if (!ports || ports->source == bpf_htons(DHCP6_SERVER_PORT) ||
	    ports->dest == bpf_htons(DHCP6_CLIENT_PORT) ||
	    routers_port(ports, to_group))
		return false;

	if (ports->dest != bpf_htons(DHCP6_SERVER_PORT))
		return true;

	type = peek(frame, offset + UDP_HLEN, 1);

	return type && !frame->partial && *type != DHCP6_RELAY_FORWARD &&
	       *type != DHCP6_RELAY_REPLY;
}

static __always_inline bool is_extension(__u8 next)
{
	return next == IPPROTO_HOPOPTS || next == IPPROTO_ROUTING ||
	       next == IPPROTO_FRAGMENT || next == IPPROTO_AH ||
	       next == IPPROTO_DSTOPTS;
}

static __always_inline bool check_ipv6(struct frame *frame)
{
	const struct ipv6hdr *ip = peek(frame, ETH_HLEN, sizeof(*ip));
	__u32 offset = ETH_HLEN + sizeof(*ip);
	bool anonymous;
	__u8 next;

	if (!ip || ip->version != 6)
		return false;

	anonymous = !own_ipv6(&ip->saddr);
	if (anonymous && !unspecified(&ip->saddr))
		return false;

	next = ip->nexthdr;
	if (next == IPPROTO_TCP)
		return !anonymous;

	end_at(frame, offset + bpf_ntohs(ip->payload_len));

	for (__u32 i = 0; is_extension(next); i++) {
		const struct extension *header;
		__u32 size;

		header = peek(frame, offset, sizeof(*header));
		if (!header || i == MAX_UNITS)
			return false;

		if (next == IPPROTO_FRAGMENT) {
			__u32 start = bpf_ntohs(header->fragment) &
				      IPV6_FRAGMENT_OFFSET;

			if (start)
				return !anonymous && !frame->partial &&
				       clear_of_headers(start);
			frame->partial = true;
			size = IPV6_UNIT;
		} else if (next == IPPROTO_AH) {
			size = (header->units + 2) * 4;
		} else {
			size = (header->units + 1) * IPV6_UNIT;
		}
		next = header->next;
		offset = advance(offset, size);
	}

	switch (next) {
	case IPPROTO_ICMPV6:
		return check_icmp6(frame, offset, anonymous);
	case IPPROTO_UDP:
		return !anonymous &&
		       check_udp6(frame, offset, ip->daddr.in6_u.u6_addr8[0] == 0xff);
	case NEXT_MOBILITY:
	case NEXT_HIP:
	case NEXT_SHIM6:
	case NEXT_EXPERIMENT_1:
	case NEXT_EXPERIMENT_2:
		return false;
	default:
		return !anonymous && !routers_protocol(next);
	}
}

#endif
