// SPDX-License-Identifier: GPL-2.0-only
/*
 * The receive handler of every bridge port.
 *
 * It forwards a frame itself only when br_handle_frame() would do nothing but
 * refresh two timestamps and send the frame out of one other port. Everything
 * else goes there untouched, including every frame that is to be dropped. No
 * decision is cached: each frame reads the live hooks, ports and FDB entries,
 * so a change takes effect as soon as it would on the slow path.
 *
 * Locking: RCU, with bottom halves off, both from the caller.
 */

#include <linux/etherdevice.h>
#include <linux/if_vlan.h>
#include <linux/netfilter_bridge.h>

#include "br_xenio_table.h"

/* Port flags that have no bearing on known unicast. Any other flag, such as
 * one that a later kernel adds, means the slow path.
 */
#define BR_XENIO_HARMLESS_FLAGS						\
	(BR_ADMIN_COST | BR_BPDU_GUARD | BR_ROOT_BLOCK | BR_PROMISC |	\
	 BR_FLOOD | BR_MCAST_FLOOD | BR_BCAST_FLOOD | BR_LEARNING_SYNC | \
	 BR_MULTICAST_FAST_LEAVE | BR_MULTICAST_TO_UNICAST)

#define BR_XENIO_SLOW_OPTIONS						\
	(BIT(BROPT_VLAN_ENABLED) | BIT(BROPT_MST_ENABLED) |		\
	 BIT(BROPT_NEIGH_SUPPRESS_ENABLED))

/* Locked entries came with MAC authentication bypass, after Linux 6.1. */
#ifdef BR_PORT_MAB
#define BR_XENIO_FDB_LOCKED	BIT(BR_FDB_LOCKED)
#else
#define BR_XENIO_FDB_LOCKED	0
#endif

/* A frame from such an entry needs more than a new timestamp. */
#define BR_XENIO_SLOW_SENDERS						\
	(BIT(BR_FDB_LOCAL) | BIT(BR_FDB_NOTIFY_INACTIVE) | BR_XENIO_FDB_LOCKED)

/* Could ebtables, nftables, conntrack or br_netfilter see a forwarded frame? */
static bool br_xenio_filtered(const struct net *net)
{
#ifdef CONFIG_NETFILTER_FAMILY_BRIDGE
	struct nf_hook_entries __rcu * const *hooks = net->nf.hooks_bridge;

	return (unsigned long)rcu_access_pointer(hooks[NF_BR_PRE_ROUTING]) |
	       (unsigned long)rcu_access_pointer(hooks[NF_BR_FORWARD]) |
	       (unsigned long)rcu_access_pointer(hooks[NF_BR_POST_ROUTING]);
#else
	return false;
#endif
}

static bool br_xenio_plain_skb(struct sk_buff *skb)
{
#ifdef CONFIG_NET_SWITCHDEV
	if (skb->offload_fwd_mark)
		return false;
#endif
	/* A segment size with no type is LRO's work, and cannot be undone. */
	if (skb_is_nonlinear(skb) && skb_is_gso(skb) &&
	    !skb_shinfo(skb)->gso_type)
		return false;

	return skb->pkt_type != PACKET_LOOPBACK && !skb_shared(skb) &&
	       !skb_has_extensions(skb);
}

static bool br_xenio_plain_port(const struct net_bridge_port *p)
{
	return (READ_ONCE(p->flags) & ~BR_XENIO_HARMLESS_FLAGS) == BR_LEARNING &&
	       READ_ONCE(p->state) == BR_STATE_FORWARDING;
}

/* At zero the bridge is a hub, and refreshes nothing. */
static unsigned long br_xenio_hold_time(const struct net_bridge *br)
{
	if (unlikely(br->topology_change))
		return br->forward_delay;

	return br->ageing_time;
}

static bool br_xenio_fits(const struct net_device *dev,
			  const struct sk_buff *skb)
{
	unsigned int limit;

	if (unlikely(!(dev->flags & IFF_UP)))
		return false;

	/* The header is pulled now, but counts. A VLAN tag is allowed for. */
	limit = READ_ONCE(dev->mtu) + dev->hard_header_len + VLAN_HLEN;

	return skb->len + ETH_HLEN <= limit || skb_is_gso(skb);
}

/* Writes at most once a tick, so that CPUs can share the cache line. */
static void br_xenio_refresh(unsigned long *stamp, unsigned long now)
{
	if (unlikely(READ_ONCE(*stamp) != now))
		WRITE_ONCE(*stamp, now);
}

static struct br_xenio_hint __percpu *
br_xenio_hint(const struct br_xenio *bx, const struct net_bridge_port *p)
{
	return &bx->pcpu->hints[p->port_no % BR_XENIO_HINTS];
}

static noinline rx_handler_result_t
br_xenio_slow(struct sk_buff **pskb, const struct br_xenio *bx,
	      enum br_xenio_path reason)
{
	__this_cpu_inc(bx->pcpu->frames[reason]);

	return br_handle_frame(pskb);
}

/* The last step: the checks that need both addresses' entries. */
static __always_inline rx_handler_result_t
br_xenio_forward(struct sk_buff **pskb, const struct br_xenio *bx,
		 const struct net_bridge_port *p,
		 struct net_bridge_fdb_entry *src,
		 struct net_bridge_fdb_entry *dst)
{
	const struct net_bridge_port *to = READ_ONCE(dst->dst);
	struct sk_buff *skb = *pskb;
	unsigned long now;

	/* The bridge's own address makes a frame PACKET_HOST, even if its entry
	 * has been pointed at a port.
	 */
	if (unlikely(!to || test_bit(BR_FDB_LOCAL, &dst->flags) ||
		     ether_addr_equal(dst->key.addr.addr, p->br->dev->dev_addr)))
		return br_xenio_slow(pskb, bx, BR_XENIO_SLOW_LOCAL);

	if (unlikely(to == p))
		return br_xenio_slow(pskb, bx, BR_XENIO_SLOW_SAME_PORT);

	if (unlikely(!br_xenio_plain_port(to) ||
		     rcu_access_pointer(to->backup_port)))
		return br_xenio_slow(pskb, bx, BR_XENIO_SLOW_PORT);

	if (unlikely(READ_ONCE(src->dst) != p ||
		     (READ_ONCE(src->flags) & BR_XENIO_SLOW_SENDERS)))
		return br_xenio_slow(pskb, bx, BR_XENIO_SLOW_SOURCE);

	if (unlikely(!br_xenio_fits(to->dev, skb)))
		return br_xenio_slow(pskb, bx, BR_XENIO_SLOW_MTU);

	__this_cpu_inc(bx->pcpu->frames[BR_XENIO_FAST]);

	now = jiffies;
	br_xenio_refresh(&src->updated, now);
	br_xenio_refresh(&dst->used, now);

	/* There is no fake route to drop. Only br_netfilter attaches one, and
	 * only while the frame also has its skb extension.
	 */
	skb->dev = to->dev;
	memset(skb->cb, 0, sizeof(struct br_input_skb_cb));
	skb_forward_csum(skb);
	skb_clear_tstamp(skb);
	skb_push(skb, ETH_HLEN);
	dev_queue_xmit(skb);

	return RX_HANDLER_CONSUMED;
}

/* For a frame whose addresses are not those of the port's last. It is apart so
 * that the handler makes no call, and saves no registers, before it transmits.
 */
static noinline rx_handler_result_t
br_xenio_look_up(struct sk_buff **pskb, const struct br_xenio *bx,
		 const struct net_bridge_port *p)
{
	struct br_xenio_hint __percpu *hint = br_xenio_hint(bx, p);
	const struct ethhdr *eth = eth_hdr(*pskb);
	struct net_bridge_fdb_entry *src, *dst;
	struct net_bridge *br = p->br;

	if (is_multicast_ether_addr(eth->h_dest))
		return br_xenio_slow(pskb, bx, BR_XENIO_SLOW_MULTICAST);

	dst = br_xenio_find(br, bx, br_xenio_key(eth->h_dest, 0), &hint->dst);
	if (!dst)
		return br_xenio_slow(pskb, bx, BR_XENIO_SLOW_UNKNOWN);

	src = br_xenio_find(br, bx, br_xenio_key(eth->h_source, 0), &hint->src);
	if (!src)
		return br_xenio_slow(pskb, bx, BR_XENIO_SLOW_SOURCE);

	return br_xenio_forward(pskb, bx, p, src, dst);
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

	if (READ_ONCE(bx->mode) == BR_XENIO_OFF)
		return br_handle_frame(pskb);

	if (unlikely(br_xenio_filtered(dev_net(skb->dev))))
		return br_xenio_slow(pskb, bx, BR_XENIO_SLOW_NETFILTER);

	if (unlikely(!br_xenio_plain_skb(skb)))
		return br_xenio_slow(pskb, bx, BR_XENIO_SLOW_SKB);

	if (unlikely(skb->protocol != htons(ETH_P_IP) &&
		     skb->protocol != htons(ETH_P_IPV6)))
		return br_xenio_slow(pskb, bx, BR_XENIO_SLOW_PROTOCOL);

	if (unlikely(br->options & BR_XENIO_SLOW_OPTIONS ||
		     !br_xenio_hold_time(br)))
		return br_xenio_slow(pskb, bx,
				     br_opt_get(br, BROPT_VLAN_ENABLED) ?
				     BR_XENIO_SLOW_VLAN : BR_XENIO_SLOW_BRIDGE);

	if (unlikely(br->dev->flags & IFF_PROMISC))
		return br_xenio_slow(pskb, bx, BR_XENIO_SLOW_PROMISC);

	if (unlikely(!br_xenio_plain_port(p)))
		return br_xenio_slow(pskb, bx, BR_XENIO_SLOW_PORT);

	/* Frames come in runs with the same addresses, so most need no hash. */
	eth = eth_hdr(skb);
	hint = br_xenio_hint(bx, p);
	dst = br_xenio_probe(bx, __this_cpu_read(hint->dst),
			     br_xenio_key(eth->h_dest, 0));
	src = br_xenio_probe(bx, __this_cpu_read(hint->src),
			     br_xenio_key(eth->h_source, 0));
	if (unlikely(!dst || !src))
		return br_xenio_look_up(pskb, bx, p);

	return br_xenio_forward(pskb, bx, p, src, dst);
}
