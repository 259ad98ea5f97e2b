/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The Jhash table: a cache of fixed size in front of the FDB. These are its
 * readers, inline because they run for every frame.
 *
 * A slot points at the FDB's own entry, so a move or a change of flags shows
 * at once and only deletion needs a hook. The invariants:
 *
 *  - An entry in the table is in the FDB.
 *  - It is in exactly one of the BR_XENIO_PROBES slots from its key's hash on.
 *    Deletion leaves holes, so an empty slot does not end a search.
 *  - Its address is neither multicast nor zero, so a hit proves an address
 *    valid.
 *  - No slot is NULL. An empty one points at an entry that matches no key.
 *
 * Locking: RCU, with bottom halves off. What a lookup returns lasts until the
 * read-side section ends.
 */
#ifndef _BR_XENIO_TABLE_H
#define _BR_XENIO_TABLE_H

#include <linux/bits.h>
#include <linux/etherdevice.h>

#include "br_xenio_private.h"

/* A key is a struct net_bridge_fdb_key, read as one little-endian word. */
static inline u64 br_xenio_fdb_key(const struct net_bridge_fdb_entry *fdb)
{
	BUILD_BUG_ON(sizeof(fdb->key) != sizeof(u64));

	return get_unaligned_le64(&fdb->key);
}

static inline u64 br_xenio_vid_key(u16 vid)
{
	return (u64)get_unaligned_le16(&vid) << 48;
}

/* Each reads a word of the header, and drops the two bytes that are not its. */
static inline u64 br_xenio_dst_key(const struct ethhdr *eth, u16 vid)
{
	return (get_unaligned_le64(eth) & GENMASK_ULL(47, 0)) |
	       br_xenio_vid_key(vid);
}

static inline u64 br_xenio_src_key(const struct ethhdr *eth, u16 vid)
{
	return get_unaligned_le64((const u8 *)eth + ETH_ALEN - 2) >> 16 |
	       br_xenio_vid_key(vid);
}

static inline struct net_bridge_fdb_entry *
br_xenio_entry(const struct br_xenio *bx, unsigned int slot)
{
	return rcu_dereference(bx->slots[slot]);
}

static inline struct br_xenio_hint __percpu *
br_xenio_hint(const struct br_xenio *bx, const struct net_bridge_port *p)
{
	return &bx->pcpu->hints[p->port_no % BR_XENIO_HINTS];
}

struct net_bridge_fdb_entry *br_xenio_search(struct net_bridge *br, u64 key,
					     u32 __percpu *hint);

/**
 * br_xenio_find - look an address up, and bring it into the table
 * @br: the bridge
 * @bx: its fast path
 * @key: the address and its VLAN
 * @hint: the slot to try first, updated if the entry is in another
 *
 * Return: the FDB's entry, or NULL if it has none or the address is invalid.
 */
static __always_inline struct net_bridge_fdb_entry *
br_xenio_find(struct net_bridge *br, const struct br_xenio *bx, u64 key,
	      u32 __percpu *hint)
{
	struct net_bridge_fdb_entry *fdb;

	fdb = br_xenio_entry(bx, __this_cpu_read(*hint));
	if (likely(br_xenio_fdb_key(fdb) == key))
		return fdb;

	return br_xenio_search(br, key, hint);
}

static __always_inline struct net_bridge_fdb_entry *
br_xenio_find_dst(const struct br_xenio *bx, const struct net_bridge_port *p,
		  const struct sk_buff *skb, u16 vid)
{
	return br_xenio_find(p->br, bx, br_xenio_dst_key(eth_hdr(skb), vid),
			     &br_xenio_hint(bx, p)->dst);
}

/**
 * br_xenio_find_src - find the entry that learning from a frame would refresh
 * @bx: the bridge's fast path
 * @p: the port that the frame came from
 * @skb: the frame
 * @vid: its VLAN
 * @src: gets the entry, or NULL if the port does not learn
 *
 * Return: false if the source address is invalid, or has yet to be learned.
 */
static __always_inline bool
br_xenio_find_src(const struct br_xenio *bx, const struct net_bridge_port *p,
		  const struct sk_buff *skb, u16 vid,
		  struct net_bridge_fdb_entry **src)
{
	if (!(p->flags & BR_LEARNING)) {
		*src = NULL;
		return is_valid_ether_addr(eth_hdr(skb)->h_source);
	}

	*src = br_xenio_find(p->br, bx, br_xenio_src_key(eth_hdr(skb), vid),
			     &br_xenio_hint(bx, p)->src);

	return *src;
}

#endif
