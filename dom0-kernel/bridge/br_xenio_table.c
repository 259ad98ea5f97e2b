// SPDX-License-Identifier: GPL-2.0-only
/*
 * Searches, fills and empties the Jhash table. br_xenio_table.h states its
 * invariants.
 *
 * Entries come in when a frame misses. One that finds no room is simply served
 * from the FDB each time, so a flood of addresses costs no memory and cannot
 * push out an address that is in use.
 *
 * Locking: br->hash_lock guards every write to a slot. The FDB deletes under
 * the same lock, and frees an entry a grace period later. The receive path
 * only ever tries the lock: a later frame can do the work.
 */

#include <linux/jhash.h>
#include <linux/jiffies.h>
#include <linux/random.h>

#include "br_xenio_table.h"

#define BR_XENIO_PROBES	4

/* How long an address must be quiet before another may take its slot. */
#define BR_XENIO_IDLE	(2 * HZ)

/* What an empty slot points at. No frame is in this VLAN. */
static struct net_bridge_fdb_entry br_xenio_nobody __ro_after_init = {
	.key.vlan_id = U16_MAX,
};

static u32 br_xenio_hash(const struct br_xenio *bx, u64 key)
{
	return jhash_2words(lower_32_bits(key), upper_32_bits(key), bx->seed);
}

static unsigned int br_xenio_slot(u32 hash, unsigned int probe)
{
	return (hash + probe) % BR_XENIO_SLOTS;
}

void br_xenio_table_init(struct br_xenio *bx)
{
	unsigned int slot;

	bx->seed = get_random_u32();
	for (slot = 0; slot < BR_XENIO_SLOTS; slot++)
		RCU_INIT_POINTER(bx->slots[slot], &br_xenio_nobody);
}

static bool br_xenio_idle(const struct net_bridge_fdb_entry *fdb)
{
	return time_is_before_jiffies(READ_ONCE(fdb->updated) + BR_XENIO_IDLE) &&
	       time_is_before_jiffies(READ_ONCE(fdb->used) + BR_XENIO_IDLE);
}

/* The slot that holds @fdb, or -ENOENT. Needs br->hash_lock. */
static int br_xenio_slot_of(const struct br_xenio *bx,
			    const struct net_bridge_fdb_entry *fdb, u32 hash)
{
	unsigned int i;

	for (i = 0; i < BR_XENIO_PROBES; i++) {
		unsigned int slot = br_xenio_slot(hash, i);

		if (rcu_access_pointer(bx->slots[slot]) == fdb)
			return slot;
	}

	return -ENOENT;
}

/* An empty slot for @hash, or else an idle one, or -ENOSPC. */
static int br_xenio_vacancy(const struct br_xenio *bx, u32 hash)
{
	int vacancy = -ENOSPC;
	unsigned int i;

	for (i = 0; i < BR_XENIO_PROBES; i++) {
		unsigned int slot = br_xenio_slot(hash, i);
		const struct net_bridge_fdb_entry *fdb;

		fdb = br_xenio_entry(bx, slot);
		if (fdb == &br_xenio_nobody)
			return slot;
		if (vacancy < 0 && br_xenio_idle(fdb))
			vacancy = slot;
	}

	return vacancy;
}

static void br_xenio_remember(struct net_bridge *br,
			      struct net_bridge_fdb_entry *fdb, u32 hash)
{
	struct br_xenio *bx = br_xenio_of(br->dev);
	int slot;

	/* Look first, so that a full table does not make the lock hot. */
	if (br_xenio_vacancy(bx, hash) < 0 || !spin_trylock_bh(&br->hash_lock))
		return;

	/* Meanwhile another CPU may have deleted the entry, brought it in, or
	 * taken the vacancy. Nothing would ever remove a deleted entry or a
	 * second copy.
	 */
	slot = br_xenio_vacancy(bx, hash);
	if (slot >= 0 && !hlist_unhashed(&fdb->fdb_node) &&
	    br_xenio_slot_of(bx, fdb, hash) < 0)
		rcu_assign_pointer(bx->slots[slot], fdb);

	spin_unlock_bh(&br->hash_lock);
}

/* The end of a lookup that the table could not answer. */
static noinline struct net_bridge_fdb_entry *
br_xenio_miss(struct net_bridge *br, u64 key, u32 hash)
{
	struct net_bridge_fdb_entry *fdb;
	struct net_bridge_fdb_key wanted;

	put_unaligned_le64(key, &wanted);
	if (!is_valid_ether_addr(wanted.addr.addr))
		return NULL;

	fdb = br_fdb_find_rcu(br, wanted.addr.addr, wanted.vlan_id);
	if (fdb)
		br_xenio_remember(br, fdb, hash);

	return fdb;
}

/* The rest of br_xenio_find(), once the hint has proved wrong. */
struct net_bridge_fdb_entry *br_xenio_search(struct net_bridge *br, u64 key,
					     u32 __percpu *hint)
{
	const struct br_xenio *bx = br_xenio_of(br->dev);
	u32 hash = br_xenio_hash(bx, key);
	unsigned int i;

	for (i = 0; i < BR_XENIO_PROBES; i++) {
		unsigned int slot = br_xenio_slot(hash, i);
		struct net_bridge_fdb_entry *fdb = br_xenio_entry(bx, slot);

		if (br_xenio_fdb_key(fdb) == key) {
			__this_cpu_write(*hint, slot);
			return fdb;
		}
	}

	return br_xenio_miss(br, key, hash);
}

/* The FDB is deleting @fdb, and has yet to start its grace period. */
void br_xenio_forget(struct net_bridge *br,
		     const struct net_bridge_fdb_entry *fdb)
{
	struct br_xenio *bx = br_xenio_of(br->dev);
	int slot;

	lockdep_assert_held(&br->hash_lock);

	/* A bridge whose registration failed early has no table. */
	if (!bx)
		return;

	slot = br_xenio_slot_of(bx, fdb,
				br_xenio_hash(bx, br_xenio_fdb_key(fdb)));
	if (slot >= 0)
		RCU_INIT_POINTER(bx->slots[slot], &br_xenio_nobody);
}
