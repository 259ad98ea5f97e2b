/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A vif's count of what dom0 has dropped, and netback's calls that feed it.
 * common.h includes it. xenio_drops.c has the rules and the locking.
 */
#ifndef __XEN_NETBACK__XENIO_DROPS_H__
#define __XEN_NETBACK__XENIO_DROPS_H__

struct xenvif;

enum xenio_cause {
	XENIO_DROP_QDISC,
	XENIO_DROP_MTU,
	XENIO_DROP_FILTER,
	XENIO_DROP_ROUTE,
	XENIO_DROP_SOCKET,
	XENIO_DROP_RING,
	XENIO_DROP_MALFORMED,
	XENIO_DROP_OTHER,
	XENIO_CAUSES,
	XENIO_NO_DROP = XENIO_CAUSES
};

/* The guest's directions. */
struct xenio_drops {
	atomic_long_t	receive[XENIO_CAUSES];
	atomic_long_t	transmit[XENIO_CAUSES];
};

#define XENIO_SENDER_TAG	BIT(31)

/**
 * xenio_drops_tag - note which vif a packet came from
 * @skb: the packet, which is still netback's alone
 *
 * skb_iif names only the last device that received it, which may be a bridge or
 * a VLAN, and a tunnel clears it. The buffer's tskey outlasts those. Linux reads
 * that only if a local socket has asked for the buffer's transmit timestamp.
 */
static inline void xenio_drops_tag(struct sk_buff *skb)
{
	if (likely(net_eq(dev_net(skb->dev), &init_net)))
		skb_shinfo(skb)->tskey = XENIO_SENDER_TAG | skb->dev->ifindex;
}

extern const char * const xenio_cause_names[XENIO_CAUSES];

void xenio_drops_init(void);
void xenio_drops_exit(void);
void xenio_drops_attach(struct xenvif *vif);

/* netback's own drops. An @skb is about to be freed, and is not counted again. */
void xenio_drop_tx(struct xenvif *vif, struct sk_buff *skb);
void xenio_drop_rx(struct xenvif *vif, struct sk_buff *skb);

/* For delivered packets: __skb_queue_purge() would report each as a drop. */
static inline void xenio_consume_queue(struct sk_buff_head *list)
{
	struct sk_buff *skb;

	while ((skb = __skb_dequeue(list)))
		consume_skb(skb);
}

/* xenio_cause.c */
bool xenio_may_be_drop(const struct sk_buff *skb, enum skb_drop_reason reason);
enum xenio_cause xenio_cause_of(const struct sk_buff *skb,
				const struct net_device *dev,
				enum skb_drop_reason reason, void *location);

static inline bool xenio_is_vif(const struct net_device *dev)
{
	return dev && dev->sysfs_groups[0] == &xenio_group;
}

/* Whether @skb, which is at @dev, is on its way out of that device. */
static inline bool xenio_leaving(const struct sk_buff *skb,
				 const struct net_device *dev)
{
	/* It has its Ethernet header again. */
	if (skb_network_offset(skb) > 0)
		return true;

	if (skb->skb_iif)
		return skb->skb_iif != dev->ifindex;

	/* It is dom0's own, or has yet to be received, as when RPS queues it. */
	return skb_shinfo(skb)->tskey != (XENIO_SENDER_TAG | dev->ifindex);
}

#endif
