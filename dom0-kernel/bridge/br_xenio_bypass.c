// SPDX-License-Identifier: GPL-2.0-only
/*
 * The slow path in bypass mode: forwarded frames skip netfilter, and the host's
 * do not.
 *
 * Prerouting comes before the bridge decides where a frame goes, so frames are
 * sorted before it, by the destination that they arrive with:
 *
 *  - One for the host takes the stock path. If a rule then turns it towards a
 *    port, it passes the forward and postrouting hooks too.
 *  - Any other is forwarded at once, past every hook.
 *  - If the host should have that frame as well, as it should a broadcast, a
 *    clone is forwarded. The original then goes through prerouting as it
 *    arrived, and from there to the host or nowhere. It cannot be the frame
 *    that was forwarded: that has gained its port's VLAN tag, and br_netfilter
 *    ignores tagged frames.
 *
 * Two marks carry this. BR_XENIO_SKIPS() is in the control block, and is valid
 * only inside __br_handle_frame_finish(), whose callers both set it. The
 * host's copy needs a mark that outlasts prerouting, which may overwrite the
 * control block, reassemble the frame or queue it. That is offload_fwd_mark,
 * which already means "forwarded by someone else". So if the bridge leaves
 * bypass while a copy is queued, the stock path does not send it out again
 * either, except to another switch chip's ports, and then through the filters.
 *
 * Locking: RCU, from the caller.
 */

#include "br_xenio_checks.h"
#include "br_xenio_table.h"
#include "br_xenio_vlan.h"

static bool br_xenio_for_host(const struct br_xenio *bx,
			      const struct net_bridge_port *p,
			      const struct sk_buff *skb, u16 vid)
{
	const struct net_bridge_fdb_entry *dst;

	if (is_multicast_ether_addr(eth_hdr(skb)->h_dest))
		return false;

	dst = br_xenio_find_dst(bx, p, skb, vid);

	return dst && br_xenio_is_local(dst);
}

/* Returns true if it kept a frame from the host for want of prerouting. */
static bool br_xenio_forward_unfiltered(struct sk_buff *skb, u8 skips)
{
	BUILD_BUG_ON(sizeof(struct br_input_skb_cb) >= sizeof(skb->cb));

	BR_XENIO_SKIPS(skb) = skips;

	return __br_handle_frame_finish(skb) == BR_XENIO_KEPT_BACK;
}

/* For a frame that is not addressed to the host. Returns as its caller does. */
static bool br_xenio_split(const struct net_bridge_port *p, struct sk_buff *skb)
{
	const u8 skips = BR_XENIO_SKIP_FILTERS | BR_XENIO_SKIP_HOST;
	struct sk_buff *clone;

	if (!br_xenio_hooked(p, NF_BR_PRE_ROUTING)) {
		br_xenio_forward_unfiltered(skb, BR_XENIO_SKIP_FILTERS);
		return true;
	}

	/* Should the address become the host's just now, the frame is lost. */
	if (!is_multicast_ether_addr(eth_hdr(skb)->h_dest) &&
	    !(p->br->dev->flags & IFF_PROMISC)) {
		br_xenio_forward_unfiltered(skb, skips);
		return true;
	}

	clone = skb_clone(skb, GFP_ATOMIC);
	if (!clone) {
		DEV_STATS_INC(p->br->dev, rx_dropped);
		kfree_skb(skb);
		return true;
	}

	if (!br_xenio_forward_unfiltered(clone, skips)) {
		consume_skb(skb);
		return true;
	}

	skb->offload_fwd_mark = 1;

	return false;
}

static noinline bool br_xenio_sort(const struct br_xenio *bx,
				   const struct net_bridge_port *p,
				   struct sk_buff *skb)
{
	u16 vid = 0;

	if (br_opt_get(p->br, BROPT_VLAN_ENABLED))
		vid = br_xenio_vlan_id(p, skb);

	if (br_xenio_to_bridge(p->br, skb) ||
	    br_xenio_for_host(bx, p, skb, vid)) {
		/* It is no copy, whatever a switch chip has said. */
		skb->offload_fwd_mark = 0;
		return false;
	}

	br_xenio_count(bx, BR_XENIO_BYPASSED);

	return br_xenio_split(p, skb);
}

/**
 * br_xenio_bypass - forward a frame ahead of prerouting, if the mode says so
 * @p: the port that it came from
 * @skb: the frame, not shared
 *
 * Return: true if @skb is consumed, false if it must go on to prerouting.
 */
bool br_xenio_bypass(const struct net_bridge_port *p, struct sk_buff *skb)
{
	const struct br_xenio *bx = br_xenio_of(p->br->dev);

	return br_xenio_mode(bx) == BR_XENIO_BYPASS &&
	       br_xenio_sort(bx, p, skb);
}

/**
 * br_xenio_bypass_xmit - send a forwarded frame past the remaining hooks
 * @to: the port that it leaves by
 * @skb: the frame, ready for the forward hook
 *
 * Return: true if @skb is consumed, false if it must pass the hooks.
 */
bool br_xenio_bypass_xmit(const struct net_bridge_port *to, struct sk_buff *skb)
{
	struct net_device *brdev = to->br->dev;

	/* br_forward() has other callers, such as MRP, which set neither the
	 * mark nor brdev. Nothing in a control block can open another mode.
	 */
	if (!(BR_XENIO_SKIPS(skb) & BR_XENIO_SKIP_FILTERS) ||
	    BR_INPUT_SKB_CB(skb)->brdev != brdev ||
	    br_xenio_mode(br_xenio_of(brdev)) != BR_XENIO_BYPASS)
		return false;

	skb_clear_tstamp(skb);
	br_dev_queue_push_xmit(dev_net(brdev), NULL, skb);

	return true;
}

/* Takes the host's copy from prerouting. Its clone has been through the port's
 * checks, learning, snooping and proxy ARP, none of which may happen twice.
 */
int br_xenio_bypass_finish(const struct net_bridge_port *p, struct sk_buff *skb)
{
	bool promisc = p->br->dev->flags & IFF_PROMISC;
	u8 state = BR_STATE_FORWARDING;
	struct net_bridge_vlan *vlan;
	u16 vid = 0;

	memset(skb->cb, 0, sizeof(struct br_input_skb_cb));
	BR_INPUT_SKB_CB(skb)->brdev = p->br->dev;

	if (!br_allowed_ingress(p->br, nbp_vlan_group_rcu(p), skb, &vid, &state,
				&vlan))
		return 0;

	if (state != BR_STATE_FORWARDING)
		goto drop;

	/* A rule may have changed the destination. */
	if (br_xenio_for_host(br_xenio_of(p->br->dev), p, skb, vid))
		return br_pass_frame_up(skb, false);

	if (promisc || is_multicast_ether_addr(eth_hdr(skb)->h_dest))
		return br_pass_frame_up(skb, promisc);

drop:
	kfree_skb(skb);

	return 0;
}
