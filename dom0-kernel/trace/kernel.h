/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the sampler reads of the kernel's structures. libbpf finds each field in
 * the running kernel's. A raw tracepoint's arguments are plain numbers.
 */
#ifndef XENIO_TRACE_KERNEL_H
#define XENIO_TRACE_KERNEL_H

#include <stdbool.h>

#include <linux/bpf.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head {
	struct list_head	*next;
};

struct kobject {
	const char		*name;
};

struct device {
	struct kobject		kobj;
	struct device		*parent;
};

struct net_device {
	int			ifindex;
	struct device		dev;
	struct {
		struct list_head lower;
	} adj_list;
};

struct sk_buff {
	struct net_device	*dev;
	int			skb_iif;
	unsigned int		end;
	unsigned char		*head;
	struct {
		struct {
			int	counter;
		} refs;
	} users;
};

struct skb_shared_info {
	unsigned short		gso_segs;
};

#pragma clang attribute pop

enum gro_result { GRO_HELD, GRO_NORMAL };

#define skb_at(address)	bpf_core_cast((void *)(address), struct sk_buff)

static __always_inline __u64 skb_head(const struct sk_buff *skb)
{
	return (__u64)skb->head;
}

static __always_inline bool skb_shared(const struct sk_buff *skb)
{
	return skb->users.refs.counter != 1;
}

static __always_inline __u32 skb_frames(const struct sk_buff *skb)
{
	void *info = (void *)(skb_head(skb) + skb->end);

	return bpf_core_cast(info, struct skb_shared_info)->gso_segs ?: 1;
}

/* The verifier allows no arithmetic on a pointer, but does on a difference. */
static __always_inline __u64 device_address(const struct net_device *dev)
{
	const char *zero = (const char *)bpf_core_cast(NULL, struct net_device);

	return (const char *)dev - zero;
}

static __always_inline bool has_lower_device(const struct net_device *dev)
{
	return dev->adj_list.lower.next != &dev->adj_list.lower;
}

/* A vif may be renamed, but its parent on the Xen bus is always vif-DOMID-HANDLE. */
static __always_inline long vif_domid(const struct net_device *dev)
{
	char name[16] = {};
	long domid, digits;

	bpf_probe_read_kernel_str(name, sizeof(name), dev->dev.parent->kobj.name);
	if (bpf_strncmp(name, 4, "vif-"))
		return -1;

	digits = bpf_strtol(name + 4, sizeof(name) - 4, 10, &domid);
	if (digits < 1 || digits > 5)
		return -1;

	/* A driver domain's own frontend is vif-HANDLE. */
	return name[4 + digits] == '-' ? domid : -1;
}

#endif
