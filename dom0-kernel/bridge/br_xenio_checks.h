/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What must hold before a frame may take a short path, to a port or to the
 * host.
 *
 * Locking: RCU. Most of these fields can change under us. As on the slow path,
 * one that is only tested is read without READ_ONCE(): either value will do,
 * and the compiler can then compare it in place.
 */
#ifndef _BR_XENIO_CHECKS_H
#define _BR_XENIO_CHECKS_H

#include <linux/etherdevice.h>
#include <linux/if_vlan.h>
#include <linux/netfilter_bridge.h>

#include "br_xenio_private.h"

/* Port flags that have no bearing on known unicast. Any other flag, such as
 * one that a later kernel adds, means the slow path.
 */
#define BR_XENIO_HARMLESS_FLAGS						\
	(BR_ADMIN_COST | BR_BPDU_GUARD | BR_ROOT_BLOCK | BR_PROMISC |	\
	 BR_FLOOD | BR_MCAST_FLOOD | BR_BCAST_FLOOD | BR_LEARNING_SYNC | \
	 BR_MULTICAST_FAST_LEAVE | BR_MULTICAST_TO_UNICAST)

/* Those that the short paths honour themselves. */
#define BR_XENIO_KNOWN_FLAGS						\
	(BR_XENIO_HARMLESS_FLAGS | BR_LEARNING | BR_ISOLATED)

#define BR_XENIO_SLOW_OPTIONS						\
	(BIT(BROPT_MST_ENABLED) | BIT(BROPT_NEIGH_SUPPRESS_ENABLED))

/* A frame from such an entry needs more than a new timestamp. */
#define BR_XENIO_SLOW_SENDERS						\
	(BIT(BR_FDB_LOCAL) | BIT(BR_FDB_NOTIFY_INACTIVE) | BIT(BR_FDB_LOCKED))

/* False if no namespace uses @hook, which must be a constant. */
static __always_inline bool br_xenio_hook_used(unsigned int hook)
{
#if defined(CONFIG_NETFILTER_FAMILY_BRIDGE) && defined(CONFIG_JUMP_LABEL)
	return static_key_false(&nf_hooks_needed[NFPROTO_BRIDGE][hook]);
#else
	return true;
#endif
}

/* Is ebtables, nftables, conntrack or br_netfilter at @hook for this port? */
static inline bool br_xenio_hooked(const struct net_bridge_port *p,
				   unsigned int hook)
{
#ifdef CONFIG_NETFILTER_FAMILY_BRIDGE
	return rcu_access_pointer(dev_net(p->dev)->nf.hooks_bridge[hook]);
#else
	return false;
#endif
}

static inline bool br_xenio_is_ip(const struct sk_buff *skb)
{
	return likely(skb->protocol == htons(ETH_P_IP)) ||
	       skb->protocol == htons(ETH_P_IPV6);
}

/* The bridge looks into neither unicast IP nor what follows a second VLAN tag. */
static inline bool br_xenio_plain_protocol(const struct sk_buff *skb)
{
	return likely(br_xenio_is_ip(skb)) ||
	       (eth_type_vlan(skb->protocol) && skb_vlan_tag_present(skb));
}

/* With a hold time of zero the bridge is a hub, and refreshes nothing. */
static inline bool br_xenio_learns(const struct net_bridge *br)
{
	return likely(br->ageing_time) &&
	       (likely(!br->topology_change) || br->forward_delay);
}

static inline bool br_xenio_plain_port(const struct net_bridge_port *p)
{
	return likely(!(p->flags & ~BR_XENIO_KNOWN_FLAGS)) &&
	       likely(p->state == BR_STATE_FORWARDING);
}

/* Would learning from a frame do no more than refresh @src? */
static inline bool br_xenio_plain_sender(const struct net_bridge_fdb_entry *src,
					 const struct net_bridge_port *p)
{
	return likely(src->dst == p) &&
	       likely(!(src->flags & BR_XENIO_SLOW_SENDERS));
}

static inline bool br_xenio_is_local(const struct net_bridge_fdb_entry *fdb)
{
	return fdb->flags & BIT(BR_FDB_LOCAL);
}

/* A device's address has room for the two bytes that this reads beyond it. */
static inline bool br_xenio_to_bridge(const struct net_bridge *br,
				      const struct sk_buff *skb)
{
	return ether_addr_equal_64bits(eth_hdr(skb)->h_dest, br->dev->dev_addr);
}

/* Writes at most once a tick, so that CPUs can share the cache line. */
static inline void br_xenio_refresh(unsigned long *stamp, unsigned long now)
{
	if (unlikely(*stamp != now))
		WRITE_ONCE(*stamp, now);
}

#endif
