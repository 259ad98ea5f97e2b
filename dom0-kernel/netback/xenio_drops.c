// SPDX-License-Identifier: GPL-2.0-only
/*
 * Charges each packet that dom0 drops to the vif that it came from or was for,
 * and shows the counts in /sys/class/net/VIF/xenio_drops.
 *
 * netback reports its own drops. The rest come from the kfree_skb tracepoint,
 * which a packet that arrives does not pass. xenio_cause.c says which of them
 * are drops, and why. One vif is charged: the one that the packet was about to
 * leave by, or else its sender. netfilter's drops go to the sender first, so
 * that a guest that spoofs shows up, and not its target.
 *
 * The probe sees every subsystem's skbs, whose dev and _skb_refdst may be stale,
 * or hold something else. So it follows neither, until Linux's table of devices
 * has confirmed the result. It knows only the initial network namespace.
 *
 * Locking: none. The probe runs in any context, and writes only atomic counters.
 * RCU keeps a device that it has found in the table, and with it the counters.
 */

#include "common.h"

#include <linux/uaccess.h>
#include <net/dst.h>
#include <trace/events/skb.h>

const char * const xenio_cause_names[XENIO_CAUSES] = {
	[XENIO_DROP_QDISC]	= "qdisc",
	[XENIO_DROP_MTU]	= "mtu",
	[XENIO_DROP_FILTER]	= "filter",
	[XENIO_DROP_ROUTE]	= "route",
	[XENIO_DROP_SOCKET]	= "socket",
	[XENIO_DROP_RING]	= "ring",
	[XENIO_DROP_MALFORMED]	= "malformed",
	[XENIO_DROP_OTHER]	= "other",
};

static bool xenio_probing __ro_after_init;

/* Returns @maybe if it is a registered device. It may be any value. */
static struct net_device *xenio_confirm(const struct net_device *maybe)
{
	struct net_device *dev;
	int ifindex;

	if (!maybe || get_kernel_nofault(ifindex, &maybe->ifindex))
		return NULL;

	dev = dev_get_by_index_rcu(&init_net, ifindex);

	return dev == maybe ? dev : NULL;
}

/* The device that @skb's route leads out of. */
static struct net_device *xenio_routed_to(const struct sk_buff *skb)
{
	const struct dst_entry *dst = (void *)(skb->_skb_refdst & SKB_DST_PTRMASK);
	struct net_device *dev;

	if (!dst || get_kernel_nofault(dev, &dst->dev))
		return NULL;

	return xenio_confirm(dev);
}

static struct xenvif *xenio_vif_of(struct net_device *dev)
{
	return xenio_is_vif(dev) ? netdev_priv(dev) : NULL;
}

static struct xenvif *xenio_sender(const struct sk_buff *skb,
				   const struct net_device *dev)
{
	u32 tag = skb_shinfo(skb)->tskey;
	int ifindex;

	/* A copy or a segment has no tag. Its skb_iif is of @dev's namespace. */
	if (tag & XENIO_SENDER_TAG)
		ifindex = tag & ~XENIO_SENDER_TAG;
	else if (dev && skb->skb_iif)
		ifindex = skb->skb_iif;
	else
		return NULL;

	return xenio_vif_of(dev_get_by_index_rcu(&init_net, ifindex));
}

static struct xenvif *xenio_receiver(const struct sk_buff *skb,
				     struct net_device *dev)
{
	if (dev && xenio_leaving(skb, dev))
		return xenio_vif_of(dev);

	/* Forwarding checks the MTU and runs its filters before it sets dev. */
	return xenio_vif_of(xenio_routed_to(skb));
}

static void xenio_charge(const struct sk_buff *skb, void *location,
			 enum skb_drop_reason reason)
{
	struct net_device *dev = xenio_confirm(skb->dev);
	struct xenvif *from = xenio_sender(skb, dev);
	struct xenvif *to = xenio_receiver(skb, dev);
	enum xenio_cause cause;

	if (!from && !to)
		return;

	cause = xenio_cause_of(skb, dev, reason, location);
	if (cause == XENIO_NO_DROP)
		return;

	if (to && !(from && reason == SKB_DROP_REASON_NETFILTER_DROP))
		atomic_long_inc(&to->drops.receive[cause]);
	else
		atomic_long_inc(&from->drops.transmit[cause]);
}

/* Later kernels pass more arguments. */
static void xenio_on_kfree_skb(void *data, const struct sk_buff *skb,
			       void *location, enum skb_drop_reason reason)
{
	if (!skb->head || !xenio_may_be_drop(skb, reason))
		return;

	rcu_read_lock();
	xenio_charge(skb, location, reason);
	rcu_read_unlock();
}

/* The probe ignores an skb that is freed with neither a reason nor a device. */
static void xenio_counted(struct sk_buff *skb)
{
	if (skb && !skb_shared(skb))
		skb->dev = NULL;
}

/* A packet that netback cannot take from the guest. It may have no @skb yet. */
void xenio_drop_tx(struct xenvif *vif, struct sk_buff *skb)
{
	atomic_long_inc(&vif->drops.transmit[XENIO_DROP_MALFORMED]);
	xenio_counted(skb);
}

/* A packet that the guest has not taken in time. */
void xenio_drop_rx(struct xenvif *vif, struct sk_buff *skb)
{
	atomic_long_inc(&vif->drops.receive[XENIO_DROP_RING]);
	xenio_counted(skb);
}

/* One file and not one for each count, as a reader may have a thousand vifs. */
static ssize_t xenio_drops_show(struct device *d, struct device_attribute *attr,
				char *buf)
{
	const struct xenvif *vif = netdev_priv(to_net_dev(d));
	int cause, len = 0;

	for (cause = 0; cause < XENIO_CAUSES; cause++)
		len += sysfs_emit_at(buf, len, "%s %lu %lu\n",
				     xenio_cause_names[cause],
				     atomic_long_read(&vif->drops.receive[cause]),
				     atomic_long_read(&vif->drops.transmit[cause]));

	return len;
}

static DEVICE_ATTR_RO(xenio_drops);

/* Call once @vif's device is registered. The file goes when that does. */
void xenio_drops_attach(struct xenvif *vif)
{
	if (xenio_probing &&
	    device_create_file(&vif->dev->dev, &dev_attr_xenio_drops))
		netdev_warn(vif->dev, "cannot show its drops\n");
}

/* The probe stays while the module does: attaching one patches kernel text. */
void __init xenio_drops_init(void)
{
	/* CFI would insist on the probe's exact type. */
	xenio_probing = !IS_ENABLED(CONFIG_CFI_CLANG) &&
			!tracepoint_probe_register(&__tracepoint_kfree_skb,
						   xenio_on_kfree_skb, NULL);
	if (!xenio_probing)
		pr_warn("cannot count guests' drops by cause\n");
}

void xenio_drops_exit(void)
{
	if (!xenio_probing)
		return;

	tracepoint_probe_unregister(&__tracepoint_kfree_skb, xenio_on_kfree_skb,
				    NULL);
	tracepoint_synchronize_unregister();
}
