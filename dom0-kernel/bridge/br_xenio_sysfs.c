// SPDX-License-Identifier: GPL-2.0-only
/*
 * /sys/class/net/BRIDGE/xenio: the mode, and a frame counter for each path.
 *
 * Locking: none. sysfs waits for these methods before it removes their files,
 * and the state outlives the files.
 */

#include <linux/capability.h>
#include <linux/device.h>

#include "br_xenio_private.h"

struct br_xenio_counter_attr {
	struct device_attribute	attr;
	enum br_xenio_counter	index;
};

static ssize_t mode_show(struct device *d, struct device_attribute *attr,
			 char *buf)
{
	const struct br_xenio *bx = br_xenio_of(to_net_dev(d));

	return br_xenio_mode_show(br_xenio_mode(bx), buf);
}

static ssize_t mode_store(struct device *d, struct device_attribute *attr,
			  const char *buf, size_t len)
{
	struct net_device *dev = to_net_dev(d);
	int mode;

	if (!ns_capable(dev_net(dev)->user_ns, CAP_NET_ADMIN))
		return -EPERM;

	mode = br_xenio_mode_parse(buf);
	if (mode < 0)
		return mode;

	/* This is the only way into the mode. */
	if (mode == BR_XENIO_BYPASS && !XENIO_BUILT_BRIDGE_BYPASS)
		return -EOPNOTSUPP;

	WRITE_ONCE(br_xenio_of(dev)->mode, mode);

	/* When the write returns, no frame is still using the old mode. */
	synchronize_net();

	return len;
}
static DEVICE_ATTR_RW(mode);

static ssize_t counter_show(struct device *d, struct device_attribute *attr,
			    char *buf)
{
	const struct br_xenio *bx = br_xenio_of(to_net_dev(d));
	const struct br_xenio_counter_attr *counter;
	u64 sum = 0;
	int cpu;

	counter = container_of(attr, struct br_xenio_counter_attr, attr);
	for_each_possible_cpu(cpu) {
		const struct br_xenio_pcpu *pcpu = per_cpu_ptr(bx->pcpu, cpu);

		sum += READ_ONCE(pcpu->frames[counter->index]);
	}

	return sysfs_emit(buf, "%llu\n", sum);
}

#define BR_XENIO_COUNTER(_name, _index)					\
	[_index] = &(&(struct br_xenio_counter_attr) {			\
		.attr = __ATTR(_name, 0444, counter_show, NULL),	\
		.index = _index,					\
	})->attr.attr

static struct attribute *br_xenio_attrs[] = {
	BR_XENIO_COUNTER(fast, BR_XENIO_FAST),
	BR_XENIO_COUNTER(slow_netfilter, BR_XENIO_SLOW_NETFILTER),
	BR_XENIO_COUNTER(slow_skb, BR_XENIO_SLOW_SKB),
	BR_XENIO_COUNTER(slow_protocol, BR_XENIO_SLOW_PROTOCOL),
	BR_XENIO_COUNTER(slow_vlan, BR_XENIO_SLOW_VLAN),
	BR_XENIO_COUNTER(slow_bridge, BR_XENIO_SLOW_BRIDGE),
	BR_XENIO_COUNTER(slow_promisc, BR_XENIO_SLOW_PROMISC),
	BR_XENIO_COUNTER(slow_port, BR_XENIO_SLOW_PORT),
	BR_XENIO_COUNTER(slow_multicast, BR_XENIO_SLOW_MULTICAST),
	BR_XENIO_COUNTER(slow_unknown, BR_XENIO_SLOW_UNKNOWN),
	BR_XENIO_COUNTER(slow_local, BR_XENIO_SLOW_LOCAL),
	BR_XENIO_COUNTER(slow_same_port, BR_XENIO_SLOW_SAME_PORT),
	BR_XENIO_COUNTER(slow_source, BR_XENIO_SLOW_SOURCE),
	BR_XENIO_COUNTER(slow_mtu, BR_XENIO_SLOW_MTU),
	BR_XENIO_COUNTER(slow_built_off, BR_XENIO_SLOW_BUILT_OFF),
	BR_XENIO_COUNTER(local_fast, BR_XENIO_LOCAL_FAST),
	BR_XENIO_COUNTER(bypassed, BR_XENIO_BYPASSED),
	[BR_XENIO_COUNTERS] = &dev_attr_mode.attr,
	NULL
};

const struct attribute_group br_xenio_group = {
	.name	= "xenio",
	.attrs	= br_xenio_attrs,
};
