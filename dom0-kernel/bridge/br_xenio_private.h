/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the fast path keeps for each bridge.
 *
 * It hangs off the bridge device's ml_priv. struct net_bridge cannot grow,
 * since modules that we do not rebuild share its layout.
 *
 * Locking: the state exists from before the device is registered until after
 * it is unregistered, so whoever holds a port or a sysfs file may use it.
 * br->hash_lock guards writes to the slots, and RCU guards reads. The mode is
 * one word, read and written without a lock. The seed never changes.
 */
#ifndef _BR_XENIO_PRIVATE_H
#define _BR_XENIO_PRIVATE_H

#include <linux/netdevice.h>
#include <linux/percpu.h>
#include <linux/sysfs.h>

#include "br_xenio.h"

#if !defined(CONFIG_BRIDGE_VLAN_FILTERING) || !defined(CONFIG_NET_SWITCHDEV)
#error "xenio's bridge needs BRIDGE_VLAN_FILTERING and NET_SWITCHDEV"
#endif

#define BR_XENIO_SLOTS	4096
#define BR_XENIO_HINTS	256

enum br_xenio_mode {
	BR_XENIO_OFF,
	BR_XENIO_AUTO,
	BR_XENIO_BYPASS,
};

/* Each has a file in sysfs. */
enum br_xenio_counter {
	/* Which way the receive handler sent a frame, and why. */
	BR_XENIO_FAST,
	BR_XENIO_SLOW_NETFILTER,
	BR_XENIO_SLOW_SKB,
	BR_XENIO_SLOW_PROTOCOL,
	BR_XENIO_SLOW_VLAN,
	BR_XENIO_SLOW_BRIDGE,
	BR_XENIO_SLOW_PROMISC,
	BR_XENIO_SLOW_PORT,
	BR_XENIO_SLOW_MULTICAST,
	BR_XENIO_SLOW_UNKNOWN,
	BR_XENIO_SLOW_LOCAL,
	BR_XENIO_SLOW_SAME_PORT,
	BR_XENIO_SLOW_SOURCE,
	BR_XENIO_SLOW_MTU,
	BR_XENIO_SLOW_BUILT_OFF,
	/* What then became of some of the slow ones. */
	BR_XENIO_LOCAL_FAST,
	BR_XENIO_BYPASSED,
	BR_XENIO_COUNTERS
};

/* The slots that held the addresses of the last frame from a port. They are
 * only guesses, so ports may share a pair and nothing ever clears one.
 */
struct br_xenio_hint {
	u32	dst;
	u32	src;
};

/**
 * struct br_xenio_pcpu - one CPU's part of a bridge's state
 * @frames: frames seen, by &enum br_xenio_counter
 * @hints: by port number
 */
struct br_xenio_pcpu {
	u64			frames[BR_XENIO_COUNTERS];
	struct br_xenio_hint	hints[BR_XENIO_HINTS];
};

/**
 * struct br_xenio - a bridge's fast path
 * @mode: whether it is in use, and whether it skips filters
 * @seed: keeps senders from choosing addresses that collide
 * @pcpu: all that a frame writes here
 * @slots: %BR_XENIO_SLOTS entries of the FDB; see br_xenio_table.h
 */
struct br_xenio {
	enum br_xenio_mode			mode;
	u32					seed;
	struct br_xenio_pcpu __percpu		*pcpu;
	struct net_bridge_fdb_entry __rcu	**slots;
};

static inline struct br_xenio *br_xenio_of(const struct net_device *dev)
{
	return dev->ml_priv;
}

static inline enum br_xenio_mode br_xenio_mode(const struct br_xenio *bx)
{
	return READ_ONCE(bx->mode);
}

static inline void br_xenio_count(const struct br_xenio *bx,
				  enum br_xenio_counter counter)
{
	__this_cpu_inc(bx->pcpu->frames[counter]);
}

/* br_xenio_bypass.c */
int br_xenio_bypass_finish(const struct net_bridge_port *p,
			   struct sk_buff *skb);

/* br_xenio_mode.c */
enum br_xenio_mode br_xenio_default_mode(void);
int br_xenio_mode_parse(const char *buf);
int br_xenio_mode_show(enum br_xenio_mode mode, char *buf);

/* br_xenio_sysfs.c */
extern const struct attribute_group br_xenio_group;

/* br_xenio_table.c */
void br_xenio_table_init(struct br_xenio *bx);

#endif
