/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * VLAN filtering for the short paths.
 *
 * The slow path tags and counts a frame while it checks it. Here the checks
 * come first and change nothing, so that a frame can still be declined.
 *
 * Locking: RCU, with bottom halves off. A &struct br_xenio_vlan lasts for one
 * frame.
 */
#ifndef _BR_XENIO_VLAN_H
#define _BR_XENIO_VLAN_H

#include "br_xenio_private.h"

/**
 * struct br_xenio_vlan - a frame's VLAN
 * @vid: its number, or 0 if the bridge does not filter
 * @growth: the size of a tag of the other protocol, which goes back in the data
 * @counted: whether the bridge keeps VLAN statistics
 * @in: the ingress port's entry; always set if @counted
 * @out: the egress port's entry
 */
struct br_xenio_vlan {
	u16				vid;
	u8				growth;
	bool				counted;
	const struct net_bridge_vlan	*in;
	const struct net_bridge_vlan	*out;
};

u16 br_xenio_vlan_id(const struct net_bridge_port *p,
		     const struct sk_buff *skb);

/* The checks. False means the slow path. */
bool br_xenio_vlan_may_enter(struct br_xenio_vlan *vlan,
			     const struct net_bridge_port *p,
			     const struct sk_buff *skb);
bool br_xenio_vlan_may_leave(struct br_xenio_vlan *vlan,
			     const struct net_bridge_port *to);

/* The changes, each after its check. False means that the frame has been freed,
 * for want of memory.
 */
bool br_xenio_vlan_enter(const struct br_xenio_vlan *vlan,
			 const struct net_bridge *br, struct sk_buff *skb);
void br_xenio_vlan_leave(const struct br_xenio_vlan *vlan, struct sk_buff *skb);

#endif
