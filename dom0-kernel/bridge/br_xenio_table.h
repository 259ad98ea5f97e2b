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
 *
 * Locking: RCU, with bottom halves off. What a lookup returns lasts until the
 * read-side section ends.
 */
#ifndef _BR_XENIO_TABLE_H
#define _BR_XENIO_TABLE_H

#include <linux/bits.h>
#include <linux/etherdevice.h>
#include <linux/jhash.h>

#include "br_xenio_private.h"

#define BR_XENIO_PROBES	4

/* A key is a struct net_bridge_fdb_key, read as one little-endian word. */
static inline u64 br_xenio_fdb_key(const struct net_bridge_fdb_entry *fdb)
{
	BUILD_BUG_ON(sizeof(fdb->key) != sizeof(u64));

	return get_unaligned_le64(&fdb->key);
}

/* Reads two bytes beyond @addr, as both addresses in a header allow. */
static inline u64 br_xenio_key(const u8 *addr, u16 vid)
{
	return (get_unaligned_le64(addr) & GENMASK_ULL(47, 0)) |
	       (u64)get_unaligned_le16(&vid) << 48;
}

static inline u32 br_xenio_hash(const struct br_xenio *bx, u64 key)
{
	return jhash_2words(lower_32_bits(key), upper_32_bits(key), bx->seed);
}

static inline unsigned int br_xenio_slot(u32 hash, unsigned int probe)
{
	return (hash + probe) % BR_XENIO_SLOTS;
}

/* The entry in @slot, if it is the one for @key. */
static inline struct net_bridge_fdb_entry *
br_xenio_probe(const struct br_xenio *bx, unsigned int slot, u64 key)
{
	struct net_bridge_fdb_entry *fdb = rcu_dereference(bx->slots[slot]);

	return likely(fdb && br_xenio_fdb_key(fdb) == key) ? fdb : NULL;
}

struct net_bridge_fdb_entry *br_xenio_miss(struct net_bridge *br, u64 key,
					   u32 hash);

/**
 * br_xenio_find - look an address up, and bring it into the table
 * @br: the bridge
 * @bx: its fast path
 * @key: from br_xenio_key()
 * @hint: the slot to try first, updated if the entry is in another
 *
 * Return: the FDB's entry, or NULL if it has none or the address is invalid.
 */
static __always_inline struct net_bridge_fdb_entry *
br_xenio_find(struct net_bridge *br, const struct br_xenio *bx, u64 key,
	      u16 __percpu *hint)
{
	struct net_bridge_fdb_entry *fdb;
	unsigned int i;
	u32 hash;

	fdb = br_xenio_probe(bx, __this_cpu_read(*hint), key);
	if (fdb)
		return fdb;

	hash = br_xenio_hash(bx, key);
	for (i = 0; i < BR_XENIO_PROBES; i++) {
		unsigned int slot = br_xenio_slot(hash, i);

		fdb = br_xenio_probe(bx, slot, key);
		if (fdb) {
			__this_cpu_write(*hint, slot);
			return fdb;
		}
	}

	return br_xenio_miss(br, key, hash);
}

#endif
