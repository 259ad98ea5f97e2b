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
	return rcu_access_pointer(net->nf.hooks_bridge[NF_BR_PRE_ROUTING]) ||
	       rcu_access_pointer(net->nf.hooks_bridge[NF_BR_FORWARD]) ||
	       rcu_access_pointer(net->nf.hooks_bridge[NF_BR_POST_ROUTING]);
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
	if (skb_is_gso(skb) && !skb_shinfo(skb)->gso_type)
		return false;

	return skb->pkt_type != PACKET_LOOPBACK && !skb_shared(skb) &&
	       !skb_has_extensions(skb);
}

static bool br_xenio_plain_port(const struct net_bridge_port *p)
{
	return (READ_ONCE(p->flags) & ~BR_XENIO_HARMLESS_FLAGS) == BR_LEARNING &&
	       READ_ONCE(p->state) == BR_STATE_FORWARDING;
}

/* With a hold time of zero the bridge is a hub, and refreshes nothing. */
static bool br_xenio_learns(const struct net_bridge *br)
{
	if (unlikely(br->topology_change))
		return br->forward_delay;

	return br->ageing_time;
}

/* Writes at most once a tick, so that CPUs can share the cache line. */
static void br_xenio_refresh(unsigned long *stamp, unsigned long now)
{
	if (unlikely(READ_ONCE(*stamp) != now))
		WRITE_ONCE(*stamp, now);
}

/* The checks that need no address. */
static enum br_xenio_path br_xenio_admit(const struct net_bridge_port *p,
					 struct sk_buff *skb)
{
	const struct net_bridge *br = p->br;
	unsigned long options;

	if (unlikely(br_xenio_filtered(dev_net(skb->dev))))
		return BR_XENIO_SLOW_NETFILTER;

	if (unlikely(!br_xenio_plain_skb(skb)))
		return BR_XENIO_SLOW_SKB;

	if (unlikely(skb->protocol != htons(ETH_P_IP) &&
		     skb->protocol != htons(ETH_P_IPV6)))
		return BR_XENIO_SLOW_PROTOCOL;

	options = READ_ONCE(br->options);
	if (unlikely(options & BR_XENIO_SLOW_OPTIONS))
		return options & BIT(BROPT_VLAN_ENABLED) ? BR_XENIO_SLOW_VLAN :
							   BR_XENIO_SLOW_BRIDGE;

	if (unlikely(!br_xenio_learns(br)))
		return BR_XENIO_SLOW_BRIDGE;

	if (unlikely(br->dev->flags & IFF_PROMISC))
		return BR_XENIO_SLOW_PROMISC;

	if (unlikely(!br_xenio_plain_port(p)))
		return BR_XENIO_SLOW_PORT;

	return BR_XENIO_FAST;
}

/* Leaves @skb as the slow path would, and sends it. */
static void br_xenio_xmit(const struct net_bridge_port *to, struct sk_buff *skb)
{
	*BR_INPUT_SKB_CB(skb) = (struct br_input_skb_cb) {
		.brdev = to->br->dev,
	};

	skb->dev = to->dev;
	skb_forward_csum(skb);
	skb_clear_tstamp(skb);
	br_drop_fake_rtable(skb);
	skb_push(skb, ETH_HLEN);

	dev_queue_xmit(skb);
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

/* Consumes @skb if it returns BR_XENIO_FAST, and otherwise leaves it alone. */
static enum br_xenio_path br_xenio_forward(const struct br_xenio *bx,
					   const struct net_bridge_port *p,
					   struct sk_buff *skb)
{
	const struct ethhdr *eth = eth_hdr(skb);
	struct net_bridge_fdb_entry *src, *dst;
	const struct net_bridge_port *to;
	unsigned long now;

	if (unlikely(is_multicast_ether_addr(eth->h_dest)))
		return BR_XENIO_SLOW_MULTICAST;

	dst = br_xenio_find(p->br, bx, br_xenio_key(eth->h_dest, 0));
	if (unlikely(!dst))
		return BR_XENIO_SLOW_UNKNOWN;

	to = READ_ONCE(dst->dst);
	if (unlikely(!to || test_bit(BR_FDB_LOCAL, &dst->flags)))
		return BR_XENIO_SLOW_LOCAL;

	if (unlikely(to == p))
		return BR_XENIO_SLOW_SAME_PORT;

	if (unlikely(!br_xenio_plain_port(to) ||
		     rcu_access_pointer(to->backup_port)))
		return BR_XENIO_SLOW_PORT;

	src = br_xenio_find_sender(p, bx, br_xenio_key(eth->h_source, 0));
	if (unlikely(!src || READ_ONCE(src->dst) != p ||
		     (READ_ONCE(src->flags) & BR_XENIO_SLOW_SENDERS)))
		return BR_XENIO_SLOW_SOURCE;

	if (unlikely(!br_xenio_fits(to->dev, skb)))
		return BR_XENIO_SLOW_MTU;

	now = jiffies;
	br_xenio_refresh(&src->updated, now);
	br_xenio_refresh(&dst->used, now);
	br_xenio_xmit(to, skb);

	return BR_XENIO_FAST;
}

rx_handler_result_t br_xenio_handle_frame(struct sk_buff **pskb)
{
	struct sk_buff *skb = *pskb;
	const struct net_bridge_port *p = br_port_get_rcu(skb->dev);
	const struct br_xenio *bx = br_xenio_of(p->br->dev);
	enum br_xenio_path path;

	if (READ_ONCE(bx->mode) == BR_XENIO_OFF)
		return br_handle_frame(pskb);

	path = br_xenio_admit(p, skb);
	if (likely(path == BR_XENIO_FAST))
		path = br_xenio_forward(bx, p, skb);

	__this_cpu_inc(bx->pcpu->frames[path]);

	return path == BR_XENIO_FAST ? RX_HANDLER_CONSUMED :
				       br_handle_frame(pskb);
}
