// SPDX-License-Identifier: GPL-2.0-only
/*
 * VLAN filtering for the short paths. See br_xenio_vlan.h.
 *
 * Locking: RCU, with bottom halves off.
 */

#include <linux/if_vlan.h>

#include "br_xenio_vlan.h"

/* An 802.1ad tag on an 802.1Q bridge, or the reverse, is only payload. */
static bool br_xenio_foreign_tag(const struct net_bridge *br,
				 const struct sk_buff *skb)
{
	return skb_vlan_tag_present(skb) && skb->vlan_proto != br->vlan_proto;
}

/* 0 for a frame that has no tag, or a tag with only a priority. */
static u16 br_xenio_tag_id(const struct sk_buff *skb)
{
	return skb_vlan_tag_present(skb) ? skb_vlan_tag_get_id(skb) : 0;
}

/* The VLAN in which a filtering bridge would look the frame up, or 0. */
u16 br_xenio_vlan_id(const struct net_bridge_port *p, const struct sk_buff *skb)
{
	u16 vid = br_xenio_foreign_tag(p->br, skb) ? 0 : br_xenio_tag_id(skb);

	return vid ?: br_get_pvid(nbp_vlan_group_rcu(p));
}

/* The port's entry for @vid, if it has one that is forwarding. */
static const struct net_bridge_vlan *
br_xenio_vlan_find(struct net_bridge_vlan_group *vg, u16 vid)
{
	const struct net_bridge_vlan *v = br_vlan_find(vg, vid);

	if (!v || !br_vlan_should_use(v) ||
	    br_vlan_get_state(v) != BR_STATE_FORWARDING)
		return NULL;

	return v;
}

bool br_xenio_vlan_may_enter(struct br_xenio_vlan *vlan,
			     const struct net_bridge_port *p,
			     const struct sk_buff *skb)
{
	struct net_bridge_vlan_group *vg = nbp_vlan_group_rcu(p);

	vlan->growth = br_xenio_foreign_tag(p->br, skb) ? VLAN_HLEN : 0;
	vlan->counted = br_opt_get(p->br, BROPT_VLAN_STATS_ENABLED);
	vlan->vid = vlan->growth ? 0 : br_xenio_tag_id(skb);
	if (!vlan->vid) {
		vlan->vid = br_get_pvid(vg);
		if (!vlan->vid ||
		    br_vlan_get_pvid_state(vg) != BR_STATE_FORWARDING)
			return false;

		/* A port is always a member of its PVID. */
		if (!vlan->counted)
			return true;
	}

	vlan->in = br_xenio_vlan_find(vg, vlan->vid);

	return vlan->in;
}

bool br_xenio_vlan_may_leave(struct br_xenio_vlan *vlan,
			     const struct net_bridge_port *to)
{
	vlan->out = br_xenio_vlan_find(nbp_vlan_group_rcu(to), vlan->vid);

	return vlan->out;
}

static void br_xenio_vlan_count(const struct net_bridge_vlan *v,
				const struct sk_buff *skb, bool rx)
{
	struct pcpu_sw_netstats *stats = this_cpu_ptr(v->stats);

	u64_stats_update_begin(&stats->syncp);
	u64_stats_inc(rx ? &stats->rx_packets : &stats->tx_packets);
	u64_stats_add(rx ? &stats->rx_bytes : &stats->tx_bytes, skb->len);
	u64_stats_update_end(&stats->syncp);
}

/* Puts the frame's tag back in its data. On failure the frame is freed. */
static bool br_xenio_bury_tag(struct sk_buff *skb)
{
	skb_push(skb, ETH_HLEN);
	if (!vlan_insert_tag_set_proto(skb, skb->vlan_proto,
				       skb_vlan_tag_get(skb)))
		return false;

	skb_pull(skb, ETH_HLEN);
	skb_reset_mac_len(skb);
	__vlan_hwaccel_clear_tag(skb);

	return true;
}

bool br_xenio_vlan_enter(const struct br_xenio_vlan *vlan,
			 const struct net_bridge *br, struct sk_buff *skb)
{
	u16 tci;

	if (vlan->growth && !br_xenio_bury_tag(skb))
		return false;

	/* A tag keeps its priority, and holds either this VLAN or none. */
	tci = skb_vlan_tag_present(skb) ? skb_vlan_tag_get(skb) : 0;
	__vlan_hwaccel_put_tag(skb, br->vlan_proto, tci | vlan->vid);

	if (vlan->counted)
		br_xenio_vlan_count(vlan->in, skb, true);

	return true;
}

void br_xenio_vlan_leave(const struct br_xenio_vlan *vlan, struct sk_buff *skb)
{
	if (vlan->counted)
		br_xenio_vlan_count(vlan->out, skb, false);

	if (vlan->out->flags & BRIDGE_VLAN_INFO_UNTAGGED)
		__vlan_hwaccel_clear_tag(skb);
}
