// SPDX-License-Identifier: GPL-2.0-only
/*
 * The short path to the host.
 *
 * It starts where prerouting ends, and ends in br_pass_frame_up(), which runs
 * the local-in hook. So it cannot skip a filter, and it serves a host that has
 * some. It stands in for the two FDB lookups in between.
 *
 * Locking: RCU, from the caller.
 */

#include "br_xenio_checks.h"
#include "br_xenio_table.h"
#include "br_xenio_vlan.h"

/* Returns false, with the frame untouched, if it needs the slow path. */
static noinline bool br_xenio_deliver(const struct br_xenio *bx,
				      const struct net_bridge_port *p,
				      struct sk_buff *skb)
{
	struct net_bridge_fdb_entry *src, *dst;
	const struct net_bridge *br = p->br;
	struct br_xenio_vlan vlan = {};

	if (!br_xenio_plain_protocol(skb) ||
	    br->options & BR_XENIO_SLOW_OPTIONS ||
	    !br_xenio_learns(br) || !br_xenio_plain_port(p))
		return false;

	if (br_opt_get(br, BROPT_VLAN_ENABLED) &&
	    !br_xenio_vlan_may_enter(&vlan, p, skb))
		return false;

	dst = br_xenio_find_dst(bx, p, skb, vlan.vid);
	if (!dst || !br_xenio_is_local(dst))
		return false;

	if (!br_xenio_find_src(bx, p, skb, vlan.vid, &src) ||
	    (src && !br_xenio_plain_sender(src, p)))
		return false;

	br_xenio_count(bx, BR_XENIO_LOCAL_FAST);

	if (vlan.vid && !br_xenio_vlan_enter(&vlan, br, skb))
		return true;

	if (src)
		br_xenio_refresh(&src->updated, jiffies);
	br_xenio_refresh(&dst->used, jiffies);	/* so that it keeps its slot */

	BR_INPUT_SKB_CB(skb)->brdev = br->dev;
	BR_INPUT_SKB_CB(skb)->vlan_filtered = vlan.vid != 0;
	br_pass_frame_up(skb, false);

	return true;
}

/* Every frame that has been through prerouting comes here, perhaps long after
 * it arrived and in another mode.
 */
int br_xenio_frame_finish(struct sk_buff *skb)
{
	const struct net_bridge_port *p = br_port_get_rcu(skb->dev);
	const struct br_xenio *bx;
	enum br_xenio_mode mode;

	BR_XENIO_SKIPS(skb) = 0;

	if (unlikely(!p))
		return __br_handle_frame_finish(skb);

	bx = br_xenio_of(p->br->dev);
	mode = br_xenio_mode(bx);

	if (mode == BR_XENIO_BYPASS && skb->offload_fwd_mark)
		return br_xenio_bypass_finish(p, skb);

	if (XENIO_BUILT_BRIDGE_LOCAL && mode != BR_XENIO_OFF &&
	    skb->pkt_type == PACKET_HOST && br_xenio_deliver(bx, p, skb))
		return 0;

	return __br_handle_frame_finish(skb);
}
