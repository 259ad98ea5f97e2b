// SPDX-License-Identifier: GPL-2.0-only
/*
 * The receive handler of every bridge port.
 *
 * It forwards a frame itself only when br_handle_frame() would do nothing but
 * refresh two timestamps, apply the ports' VLANs and send the frame out of one
 * other port. Everything else goes there untouched, including every frame that
 * is for the host or is to be dropped. No decision is cached: each frame reads
 * the live hooks, ports, VLANs and FDB entries, so a change takes effect as
 * soon as it would on the slow path.
 *
 * Locking: RCU, with bottom halves off, both from the caller.
 */

#include <linux/if_vlan.h>

#include "br_xenio_checks.h"
#include "br_xenio_table.h"
#include "br_xenio_vlan.h"

/* Would the slow path show a forwarded frame to a filter? */
static __always_inline bool br_xenio_filtered(const struct br_xenio *bx,
					      const struct net_bridge_port *p)
{
	if (!br_xenio_hook_used(NF_BR_PRE_ROUTING) &&
	    !br_xenio_hook_used(NF_BR_FORWARD) &&
	    !br_xenio_hook_used(NF_BR_POST_ROUTING))
		return false;

	if (br_xenio_mode(bx) == BR_XENIO_BYPASS)
		return false;

	return br_xenio_hooked(p, NF_BR_PRE_ROUTING) ||
	       br_xenio_hooked(p, NF_BR_FORWARD) ||
	       br_xenio_hooked(p, NF_BR_POST_ROUTING);
}

static bool br_xenio_plain_skb(struct sk_buff *skb)
{
	/* A segment size with no type is LRO's work, and cannot be undone. */
	if (skb_is_nonlinear(skb) && skb_is_gso(skb) &&
	    !skb_shinfo(skb)->gso_type)
		return false;

	return likely(!skb->offload_fwd_mark) &&
	       likely(skb->pkt_type != PACKET_LOOPBACK) &&
	       likely(!skb_shared(skb)) && likely(!skb_has_extensions(skb));
}

/* @growth is what VLAN filtering will add to the frame's data. */
static __always_inline bool br_xenio_fits(const struct net_device *dev,
					  const struct sk_buff *skb,
					  unsigned int growth)
{
	unsigned int limit;

	if (unlikely(!(dev->flags & IFF_UP)))
		return false;

	/* The header is pulled now, but counts. A VLAN tag is allowed for. */
	limit = dev->mtu + dev->hard_header_len + VLAN_HLEN;

	return likely(skb->len + growth + ETH_HLEN <= limit) || skb_is_gso(skb);
}

/* It finds the bridge again, to spare its callers a register. */
static noinline rx_handler_result_t
br_xenio_slow(struct sk_buff **pskb, enum br_xenio_counter reason)
{
	const struct net_bridge_port *p = br_port_get_rcu((*pskb)->dev);

	br_xenio_count(br_xenio_of(p->br->dev), reason);

	return br_handle_frame(pskb);
}

/* The last step: the checks that need both addresses' entries. @vlan is NULL
 * unless the bridge filters VLANs, and @src is if the port does not learn.
 * @common is a constant, which promises an IP frame and a @src.
 */
static __always_inline rx_handler_result_t
br_xenio_forward(struct sk_buff **pskb, struct sk_buff *skb,
		 struct br_xenio_pcpu __percpu *pcpu,
		 const struct net_bridge_port *p,
		 struct net_bridge_fdb_entry *src,
		 struct net_bridge_fdb_entry *dst, struct br_xenio_vlan *vlan,
		 bool common)
{
	const bool learning = common || src;
	const struct net_bridge_port *to = READ_ONCE(dst->dst);
	struct net_device *dev;
	unsigned long now;

	if (unlikely(!to || br_xenio_is_local(dst)))
		return br_xenio_slow(pskb, BR_XENIO_SLOW_LOCAL);

	if (unlikely(to == p))
		return br_xenio_slow(pskb, BR_XENIO_SLOW_SAME_PORT);

	if (unlikely(!br_xenio_plain_port(to) ||
		     to->flags & p->flags & BR_ISOLATED ||
		     rcu_access_pointer(to->backup_port)))
		return br_xenio_slow(pskb, BR_XENIO_SLOW_PORT);

	if (unlikely(learning && !br_xenio_plain_sender(src, p)))
		return br_xenio_slow(pskb, BR_XENIO_SLOW_SOURCE);

	dev = to->dev;
	if (unlikely(!br_xenio_fits(dev, skb, vlan ? vlan->growth : 0)))
		return br_xenio_slow(pskb, BR_XENIO_SLOW_MTU);

	if (unlikely(vlan && !br_xenio_vlan_may_leave(vlan, to)))
		return br_xenio_slow(pskb, BR_XENIO_SLOW_VLAN);

	__this_cpu_inc(pcpu->frames[BR_XENIO_FAST]);

	if (vlan) {
		if (unlikely(!br_xenio_vlan_enter(vlan, p->br, skb)))
			return RX_HANDLER_CONSUMED;
		br_xenio_vlan_leave(vlan, skb);
	}

	now = jiffies;
	if (likely(learning))
		br_xenio_refresh(&src->updated, now);
	br_xenio_refresh(&dst->used, now);

	/* There is no fake route to drop. Only br_netfilter attaches one, and
	 * only while the frame also has its skb extension.
	 */
	skb->dev = dev;
	memset(skb->cb, 0, sizeof(struct br_input_skb_cb));
	skb_forward_csum(skb);
	skb_clear_tstamp(skb);

	/* Upstream finds the IP header behind a tag that is in the data. */
	if (!common && unlikely(eth_type_vlan(skb->protocol))) {
		br_dev_queue_push_xmit(dev_net(dev), NULL, skb);
	} else {
		__skb_push(skb, ETH_HLEN);
		dev_queue_xmit(skb);
	}

	return RX_HANDLER_CONSUMED;
}

/* For a frame that is in a VLAN or has two tags, whose port does not learn, or
 * whose addresses are not those of the port's last. It is apart so that the
 * handler makes no call before it transmits.
 */
static noinline rx_handler_result_t br_xenio_look_up(struct sk_buff **pskb)
{
	struct sk_buff *skb = *pskb;
	const struct net_bridge_port *p = br_port_get_rcu(skb->dev);
	const struct br_xenio *bx = br_xenio_of(p->br->dev);
	const struct ethhdr *eth = eth_hdr(skb);
	struct net_bridge_fdb_entry *src, *dst;
	struct br_xenio_vlan vlan = {};

	if (p->br->options & BR_XENIO_SLOW_OPTIONS)
		return br_xenio_slow(pskb, BR_XENIO_SLOW_BRIDGE);

	if (is_multicast_ether_addr(eth->h_dest))
		return br_xenio_slow(pskb, BR_XENIO_SLOW_MULTICAST);

	if (br_opt_get(p->br, BROPT_VLAN_ENABLED) &&
	    !br_xenio_vlan_may_enter(&vlan, p, skb))
		return br_xenio_slow(pskb, BR_XENIO_SLOW_VLAN);

	dst = br_xenio_find_dst(bx, p, skb, vlan.vid);
	if (!dst)
		return br_xenio_slow(pskb, BR_XENIO_SLOW_UNKNOWN);

	if (!br_xenio_find_src(bx, p, skb, vlan.vid, &src))
		return br_xenio_slow(pskb, BR_XENIO_SLOW_SOURCE);

	return br_xenio_forward(pskb, skb, bx->pcpu, p, src, dst,
				vlan.vid ? &vlan : NULL, false);
}

rx_handler_result_t br_xenio_handle_frame(struct sk_buff **pskb)
{
	struct sk_buff *skb = *pskb;
	const struct net_bridge_port *p = br_port_get_rcu(skb->dev);
	const struct net_bridge *br = p->br;
	const struct br_xenio *bx = br_xenio_of(br->dev);
	struct net_bridge_fdb_entry *src, *dst;
	struct br_xenio_hint __percpu *hint;
	const struct ethhdr *eth;

	if (br_xenio_mode(bx) == BR_XENIO_OFF)
		return br_handle_frame(pskb);

	if (!XENIO_BUILT_BRIDGE_FORWARD)
		return br_xenio_slow(pskb, BR_XENIO_SLOW_BUILT_OFF);

	if (unlikely(br_xenio_filtered(bx, p)))
		return br_xenio_slow(pskb, BR_XENIO_SLOW_NETFILTER);

	/* The bridge's own address makes a frame PACKET_HOST, even if its entry
	 * has been pointed at a port.
	 */
	if (unlikely(br_xenio_to_bridge(br, skb)))
		return br_xenio_slow(pskb, BR_XENIO_SLOW_LOCAL);

	if (unlikely(!br_xenio_plain_skb(skb)))
		return br_xenio_slow(pskb, BR_XENIO_SLOW_SKB);

	if (unlikely(!br_xenio_plain_protocol(skb)))
		return br_xenio_slow(pskb, BR_XENIO_SLOW_PROTOCOL);

	if (unlikely(!br_xenio_learns(br)))
		return br_xenio_slow(pskb, BR_XENIO_SLOW_BRIDGE);

	if (unlikely(br->dev->flags & IFF_PROMISC))
		return br_xenio_slow(pskb, BR_XENIO_SLOW_PROMISC);

	if (unlikely(!br_xenio_plain_port(p)))
		return br_xenio_slow(pskb, BR_XENIO_SLOW_PORT);

	if (unlikely(!br_xenio_is_ip(skb) || !(p->flags & BR_LEARNING) ||
		     br->options & (BR_XENIO_SLOW_OPTIONS |
				    BIT(BROPT_VLAN_ENABLED))))
		return br_xenio_look_up(pskb);

	/* Frames come in runs with the same addresses, so most need no hash. */
	eth = eth_hdr(skb);
	hint = br_xenio_hint(bx, p);

	dst = br_xenio_entry(bx, __this_cpu_read(hint->dst));
	if (unlikely(br_xenio_fdb_key(dst) != br_xenio_dst_key(eth, 0)))
		return br_xenio_look_up(pskb);

	src = br_xenio_entry(bx, __this_cpu_read(hint->src));
	if (unlikely(br_xenio_fdb_key(src) != br_xenio_src_key(eth, 0)))
		return br_xenio_look_up(pskb);

	return br_xenio_forward(pskb, skb, bx->pcpu, p, src, dst, NULL, true);
}
