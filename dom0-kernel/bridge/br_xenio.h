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

/* RTNL */
int br_xenio_attach(struct net_device *dev);

/* br->hash_lock */
void br_xenio_forget(struct net_bridge *br,
		     const struct net_bridge_fdb_entry *fdb);

/* RCU, with bottom halves off. The second is upstream's: the slow path. */
rx_handler_result_t br_xenio_handle_frame(struct sk_buff **pskb);
rx_handler_result_t br_handle_frame(struct sk_buff **pskb);

#endif
