/* SPDX-License-Identifier: GPL-2.0-only */
/* The lock's rules for ARP and IPv4. Each returns true if the frame may pass. */
#ifndef XENIO_LOCK_IPV4_H
#define XENIO_LOCK_IPV4_H

#include <linux/in.h>
#include <linux/ip.h>

#include "frame.h"

enum { ARP_ETHERNET = 1, ARP_REQUEST = 1, ARP_REPLY = 2, RARP_REQUEST = 3 };
enum { IP_MORE_FRAGMENTS = 0x2000, IP_FRAGMENT_OFFSET = 0x1fff };
enum { ICMP_REDIRECT = 5, ICMP_ROUTER_ADVERT = 9 };
enum { IGMP_V1_REPORT = 0x12, IGMP_V2_REPORT = 0x16, IGMP_LEAVE = 0x17,
       IGMP_V3_REPORT = 0x22 };
enum { DHCP_SERVER_PORT = 67, DHCP_CLIENT_PORT = 68, BOOTP_REQUEST = 1 };

#define FIRST_GROUP	0xe0000000	/* multicast, and at the end broadcast */

struct arp {
	__be16	hardware, protocol;
	__u8	hardware_len, protocol_len;
	__be16	operation;
	__u8	sender_mac[ETH_ALEN];
	__be32	sender;
	__u8	target_mac[ETH_ALEN];
	__be32	target;
} __attribute__((packed));

struct bootp {
	__u8	operation, hardware, hardware_len, hops;
	__u8	transaction[8];
	__be32	client, offered, server, relay;
	__u8	client_mac[ETH_ALEN];
} __attribute__((packed));

__verified_apart int own_ipv4(__be32 address)
{
	for (__u32 i = 0; i < allowed.nr_ipv4 && i < MAX_NETWORKS; i++)
		if ((address & allowed.ipv4[i].mask) == allowed.ipv4[i].address)
			return true;

	return false;
}

static __always_inline bool check_arp(const struct frame *frame, bool reverse)
{
	const struct arp *arp = peek(frame, ETH_HLEN, sizeof(*arp));

	if (!arp || arp->hardware != bpf_htons(ARP_ETHERNET) ||
	    arp->protocol != bpf_htons(ETH_P_IP) ||
	    arp->hardware_len != ETH_ALEN || arp->protocol_len != 4 ||
	    !own_mac(arp->sender_mac))
		return false;

	/* QEMU announces an emulated NIC like this, after a migration. */
	if (reverse)
		return arp->operation == bpf_htons(RARP_REQUEST) && !arp->sender &&
		       !arp->target && own_mac(arp->target_mac);

	if (arp->operation == bpf_htons(ARP_REPLY))
		return own_ipv4(arp->sender);

	/* A probe for another's address would make its owner give it up. */
	return arp->operation == bpf_htons(ARP_REQUEST) &&
	       own_ipv4(arp->sender ?: arp->target);
}

/* A client speaks for itself alone: not as a relay, nor for another's address. */
static __always_inline bool check_dhcp(const struct frame *frame, __u32 offset)
{
	const struct bootp *bootp = peek(frame, offset, sizeof(*bootp));

	return bootp && !frame->partial && bootp->operation == BOOTP_REQUEST &&
	       bootp->hardware == ARP_ETHERNET && bootp->hardware_len == ETH_ALEN &&
	       !bootp->relay && own_mac(bootp->client_mac) &&
	       (!bootp->client || own_ipv4(bootp->client));
}

static __always_inline bool check_udp4(const struct frame *frame, __u32 offset,
				       bool anonymous, bool to_group)
{
	const struct ports *ports = peek(frame, offset, sizeof(*ports));

	if (!ports || ports->source == bpf_htons(DHCP_SERVER_PORT) ||
	    ports->dest == bpf_htons(DHCP_CLIENT_PORT) ||
	    routers_port(ports, to_group))
		return false;

	if (ports->dest == bpf_htons(DHCP_SERVER_PORT))
		return check_dhcp(frame, offset + UDP_HLEN);

	return !anonymous;
}

static __always_inline bool check_ipv4(struct frame *frame)
{
	const struct iphdr *ip = peek(frame, ETH_HLEN, sizeof(*ip));
	__u32 offset, fragment;
	const __u8 *type;
	bool anonymous;

	if (!ip || ip->version != 4 || ip->ihl < 5)
		return false;

	/* Only a DHCP client may have no address yet. */
	anonymous = !own_ipv4(ip->saddr);
	if (anonymous && (ip->saddr || ip->protocol != IPPROTO_UDP))
		return false;

	if (ip->protocol == IPPROTO_TCP)
		return true;

	if (routers_protocol(ip->protocol))
		return false;

	/* Segmentation would write other offsets, from 0, over this one. */
	fragment = bpf_ntohs(ip->frag_off);
	if (fragment & IP_FRAGMENT_OFFSET)
		return !anonymous && !frame->partial &&
		       clear_of_headers((fragment & IP_FRAGMENT_OFFSET) * 8);

	frame->partial |= !!(fragment & IP_MORE_FRAGMENTS);
	end_at(frame, ETH_HLEN + bpf_ntohs(ip->tot_len));
	offset = ETH_HLEN + ip->ihl * 4;

	switch (ip->protocol) {
	case IPPROTO_UDP:
		return check_udp4(frame, offset, anonymous,
				  bpf_ntohl(ip->daddr) >= FIRST_GROUP);
	case IPPROTO_ICMP:
		type = peek(frame, offset, 1);
		return type && *type != ICMP_REDIRECT &&
		       *type != ICMP_ROUTER_ADVERT;
	case IPPROTO_IGMP:
		type = peek(frame, offset, 1);
		return type && (*type == IGMP_V3_REPORT || *type == IGMP_LEAVE ||
				*type == IGMP_V2_REPORT || *type == IGMP_V1_REPORT);
	default:
		return true;
	}
}

#endif
