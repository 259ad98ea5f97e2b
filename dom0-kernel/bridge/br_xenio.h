/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The calls between upstream's bridge and xenio's fast path.
 *
 * Upstream's files include this header and no other of ours. It defines no
 * type, because the checksum of an exported symbol depends on which types its
 * file can see, and the distribution's br_netfilter.ko checks those sums.
 *
 * Locking: noted at each function.
 */
#ifndef _BR_XENIO_H
#define _BR_XENIO_H

#include "br_private.h"
#include "xenio_built.h"

/* RTNL */
int br_xenio_attach(struct net_device *dev);

/* br->hash_lock */
void br_xenio_forget(struct net_bridge *br,
		     const struct net_bridge_fdb_entry *fdb);

/* The rest need RCU. Bottom halves are off, except for a frame that comes back
 * from an nfqueue, which can at worst lose a count or spoil a hint.
 */
rx_handler_result_t br_xenio_handle_frame(struct sk_buff **pskb);
int br_xenio_frame_finish(struct sk_buff *skb);
bool br_xenio_bypass(const struct net_bridge_port *p, struct sk_buff *skb);
bool br_xenio_bypass_xmit(const struct net_bridge_port *to,
			  struct sk_buff *skb);

/* Upstream's: the slow path up to prerouting, after it, and to the host. */
rx_handler_result_t br_handle_frame(struct sk_buff **pskb);
int __br_handle_frame_finish(struct sk_buff *skb);
int br_pass_frame_up(struct sk_buff *skb, bool promisc);

/* What __br_handle_frame_finish() must leave out; see br_xenio_bypass.c. */
#define BR_XENIO_SKIPS(skb)	((skb)->cb[sizeof_field(struct sk_buff, cb) - 1])
#define BR_XENIO_SKIP_FILTERS	BIT(0)	/* the forward and postrouting hooks */
#define BR_XENIO_SKIP_HOST	BIT(1)	/* the host: prerouting has not run */
#define BR_XENIO_KEEPS_BACK(skb) \
	(XENIO_BUILT_BRIDGE_BYPASS && BR_XENIO_SKIPS(skb) & BR_XENIO_SKIP_HOST)

/* What it returns if the host would have had the frame. No NET_RX_ code. */
#define BR_XENIO_KEPT_BACK	INT_MAX

#endif
