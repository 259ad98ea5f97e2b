// SPDX-License-Identifier: GPL-2.0-only
/*
 * Ties the fast path's state to the life of a bridge device.
 *
 * The networking core does most of it. It adds sysfs_groups[0] before it
 * announces the device and removes the group before it calls priv_destructor,
 * which it also calls if registration fails after NETDEV_POST_INIT. That event
 * comes once in a device's life, unlike NETDEV_REGISTER, which is replayed.
 *
 * Locking: attaching runs under RTNL, before the bridge can have a port.
 * Detaching runs a grace period after the last port has gone, and needs none.
 */

#include <linux/slab.h>

#include "br_xenio_private.h"

static void br_xenio_free(struct br_xenio *bx)
{
	free_percpu(bx->pcpu);
	kvfree(bx->slots);
	kfree(bx);
}

static void br_xenio_detach(struct net_device *dev)
{
	br_xenio_free(br_xenio_of(dev));
	dev->ml_priv = NULL;
}

int br_xenio_attach(struct net_device *dev)
{
	struct br_xenio *bx;

	/* Upstream's bridge uses none of these. Notice if that changes. */
	if (WARN_ON_ONCE(dev->ml_priv || dev->priv_destructor ||
			 dev->sysfs_groups[0]))
		return -EBUSY;

	/* Any user with a network namespace can make bridges: charge them. */
	bx = kzalloc(sizeof(*bx), GFP_KERNEL_ACCOUNT);
	if (!bx)
		return -ENOMEM;

	bx->slots = kvcalloc(BR_XENIO_SLOTS, sizeof(*bx->slots),
			     GFP_KERNEL_ACCOUNT);
	bx->pcpu = alloc_percpu_gfp(struct br_xenio_pcpu, GFP_KERNEL_ACCOUNT);
	if (!bx->slots || !bx->pcpu) {
		br_xenio_free(bx);
		return -ENOMEM;
	}

	bx->mode = br_xenio_default_mode();
	br_xenio_table_init(bx);

	dev->ml_priv = bx;
	dev->priv_destructor = br_xenio_detach;
	dev->sysfs_groups[0] = &br_xenio_group;

	return 0;
}
