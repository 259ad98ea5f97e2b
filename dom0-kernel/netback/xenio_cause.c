// SPDX-License-Identifier: GPL-2.0-only
/*
 * Says whether a call of kfree_skb() has lost a packet, and to what cause.
 *
 * Linux gives a reason for many drops. Without one, the call may be a drop, or
 * the end of a packet that has done its job: one that a protocol has handled, a
 * spare copy of a broadcast, or one that a driver has sent. Those are told apart
 * by how far the packet had got. What cannot be told is not counted.
 *
 * Locking: any context, under RCU. Each entry of xenio_sites is one word, and a
 * race between writers only costs another look-up.
 */

#include "common.h"

#include <linux/hash.h>
#include <linux/kallsyms.h>

/* What kind of code has freed an outgoing packet, and given no reason. */
enum xenio_site {
	XENIO_SITE_UNKNOWN,	/* such as a driver, which may have sent it */
	XENIO_SITE_QDISC,
	XENIO_SITE_BRIDGE,
	XENIO_SITE_CORE,
	XENIO_SITE_KINDS
};

/* Each is part of "FUNCTION [MODULE]". */
static const struct {
	const char	*part;
	enum xenio_site	kind;
} xenio_site_names[] = {
	{ " [sch_",		XENIO_SITE_QDISC },
	/* Debian builds fq_codel in. Its drop_func() may be inlined or not. */
	{ "codel_",		XENIO_SITE_QDISC },
	{ "drop_func",		XENIO_SITE_QDISC },
	{ " [bridge",		XENIO_SITE_BRIDGE },
	{ " [br_netfilter",	XENIO_SITE_BRIDGE },
	{ "validate_xmit_skb",	XENIO_SITE_CORE },
	{ "__dev_queue_xmit",	XENIO_SITE_CORE },
	{ "dev_forward_skb",	XENIO_SITE_CORE },
};

#define XENIO_SITE_BITS	8

/* Naming an address is slow, so each is named once. An entry is the address
 * times XENIO_SITE_KINDS, plus its kind. A kernel has a few dozen that come here.
 */
static unsigned long xenio_sites[1 << XENIO_SITE_BITS];

static noinline enum xenio_site xenio_name_site(unsigned long address)
{
	char name[KSYM_SYMBOL_LEN];
	unsigned int i;

	sprint_symbol_no_offset(name, address);

	for (i = 0; i < ARRAY_SIZE(xenio_site_names); i++)
		if (strstr(name, xenio_site_names[i].part))
			return xenio_site_names[i].kind;

	return XENIO_SITE_UNKNOWN;
}

static enum xenio_site xenio_site_at(unsigned long address)
{
	unsigned int i, slot = hash_long(address, XENIO_SITE_BITS);
	const unsigned long key = address * XENIO_SITE_KINDS;
	enum xenio_site kind;

	for (i = 0; i < ARRAY_SIZE(xenio_sites); i++) {
		unsigned long entry = READ_ONCE(xenio_sites[slot]);

		if (!entry)
			break;
		if (entry - key < XENIO_SITE_KINDS)
			return entry - key;

		slot = (slot + 1) % ARRAY_SIZE(xenio_sites);
	}

	kind = xenio_name_site(address);
	WRITE_ONCE(xenio_sites[slot], key + kind);

	return kind;
}

static enum xenio_cause xenio_stated_cause(enum skb_drop_reason reason)
{
	switch (reason) {
	/* Later kernels put the reasons of single qdiscs in between. */
	case SKB_DROP_REASON_QDISC_DROP ... SKB_DROP_REASON_CPU_BACKLOG - 1:
		return XENIO_DROP_QDISC;
	case SKB_DROP_REASON_PKT_TOO_BIG:
		return XENIO_DROP_MTU;
	case SKB_DROP_REASON_NETFILTER_DROP:
	case SKB_DROP_REASON_TC_INGRESS:
	case SKB_DROP_REASON_TC_EGRESS:
	case SKB_DROP_REASON_XDP:
	case SKB_DROP_REASON_XFRM_POLICY:
		return XENIO_DROP_FILTER;
	case SKB_DROP_REASON_OTHERHOST:
	case SKB_DROP_REASON_IP_RPFILTER:
	case SKB_DROP_REASON_IP_INADDRERRORS:
	case SKB_DROP_REASON_IP_INNOROUTES:
	case SKB_DROP_REASON_IP_OUTNOROUTES:
	case SKB_DROP_REASON_NEIGH_CREATEFAIL:
	case SKB_DROP_REASON_NEIGH_FAILED:
	case SKB_DROP_REASON_NEIGH_QUEUEFULL:
	case SKB_DROP_REASON_NEIGH_DEAD:
		return XENIO_DROP_ROUTE;
	case SKB_DROP_REASON_SOCKET_RCVBUFF:
	case SKB_DROP_REASON_SOCKET_BACKLOG:
	case SKB_DROP_REASON_PROTO_MEM:
		return XENIO_DROP_SOCKET;
	case SKB_DROP_REASON_PKT_TOO_SMALL:
	case SKB_DROP_REASON_IP_CSUM:
	case SKB_DROP_REASON_IP_INHDR:
		return XENIO_DROP_MALFORMED;
	case SKB_DROP_REASON_SOCKET_FILTER:
		return XENIO_NO_DROP;
	default:
		return XENIO_DROP_OTHER;
	}
}

static bool xenio_for_group(const struct sk_buff *skb)
{
	return skb->pkt_type == PACKET_BROADCAST ||
	       skb->pkt_type == PACKET_MULTICAST;
}

/* CoDel and CAKE give no reason when they drop as they dequeue, nor does the
 * bridge for the MTU. Nor do the many drivers that free what they have sent.
 */
static enum xenio_cause xenio_unstated_cause(const struct sk_buff *skb,
					     const struct net_device *dev,
					     void *location)
{
	switch (xenio_site_at((unsigned long)location)) {
	case XENIO_SITE_QDISC:
		return XENIO_DROP_QDISC;
	case XENIO_SITE_BRIDGE:
		if (dev->flags & IFF_UP && !is_skb_forwardable(dev, skb))
			return XENIO_DROP_MTU;
		return XENIO_DROP_OTHER;
	case XENIO_SITE_CORE:
		return XENIO_DROP_OTHER;
	default:
		return xenio_is_vif(dev) ? XENIO_DROP_OTHER : XENIO_NO_DROP;
	}
}

static enum xenio_cause xenio_leaving_cause(const struct sk_buff *skb,
					    const struct net_device *dev,
					    enum xenio_cause cause)
{
	/* A bridge is passing dom0 its copy of a frame that it has forwarded. */
	if (netif_is_bridge_master(dev) && skb->pkt_type != PACKET_HOST)
		return XENIO_NO_DROP;

	/* A frontend may have netback filter its multicast. */
	if (xenio_for_group(skb) && cause == XENIO_DROP_OTHER)
		return XENIO_NO_DROP;

	return cause;
}

static enum xenio_cause xenio_entering_cause(const struct sk_buff *skb,
					     const struct net_device *dev,
					     enum xenio_cause cause)
{
	/* A raw socket's copy. */
	if (cause == XENIO_DROP_SOCKET)
		return XENIO_NO_DROP;

	if (skb->pkt_type == PACKET_HOST)
		return cause;

	/* dom0 has no use for its copy of a frame that a bridge has forwarded. */
	if (!xenio_is_vif(dev) && !netif_is_bridge_port(dev))
		return XENIO_NO_DROP;

	/* Nobody need be listening. */
	if (xenio_for_group(skb) && cause != XENIO_DROP_FILTER)
		return XENIO_NO_DROP;

	return cause;
}

/* Its IP header is pulled once a protocol of dom0's has it, or GRO has merged it. */
static bool xenio_arrived(const struct sk_buff *skb)
{
	return skb_network_offset(skb) < 0;
}

/* The tests that need no device. Most calls that are no drop end here. */
bool xenio_may_be_drop(const struct sk_buff *skb, enum skb_drop_reason reason)
{
	if (xenio_arrived(skb))
		return skb->pkt_type == PACKET_HOST &&
		       xenio_stated_cause(reason) == XENIO_DROP_SOCKET;

	/* These are a capture's copies, and those of dom0's own multicast. */
	return skb->pkt_type != PACKET_OUTGOING &&
	       skb->pkt_type != PACKET_LOOPBACK;
}

/**
 * xenio_cause_of - judge a call of kfree_skb() that xenio_may_be_drop() passed
 * @skb: the packet
 * @dev: its skb->dev if that is known to be a device, or else NULL
 * @reason: the caller's
 * @location: the caller
 *
 * Return: the cause, or XENIO_NO_DROP.
 */
enum xenio_cause xenio_cause_of(const struct sk_buff *skb,
				const struct net_device *dev,
				enum skb_drop_reason reason, void *location)
{
	enum xenio_cause cause = xenio_stated_cause(reason);

	if (xenio_arrived(skb))
		return cause;

	if (!dev) {
		/* dom0's own packets meet a filter before they have a device. */
		if (cause == XENIO_DROP_FILTER && skb->pkt_type == PACKET_HOST)
			return cause;
		return XENIO_NO_DROP;
	}

	if (!xenio_leaving(skb, dev))
		return xenio_entering_cause(skb, dev, cause);

	if (reason == SKB_DROP_REASON_NOT_SPECIFIED)
		cause = xenio_unstated_cause(skb, dev, location);

	return xenio_leaving_cause(skb, dev, cause);
}
