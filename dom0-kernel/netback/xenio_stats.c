// SPDX-License-Identifier: GPL-2.0-only
/*
 * A vif's counters, summed over its queues: a file for each in
 * /sys/class/net/VIF/xenio, all of them in xenio_stats, and `ethtool -S`.
 *
 * Locking: RCU keeps a vif's queues while they are read.
 */

#include "xenio_private.h"

#include <linux/ethtool.h>

/* After the counters come these, which are numbers of packets now. */
enum {
	XENIO_RX_QUEUED = XENIO_COUNTERS,
	XENIO_TX_HELD,
	XENIO_STATS
};

struct xenio_counter_file {
	struct device_attribute	attr;
	enum xenio_counter	counter;
};

static unsigned long xenio_queue_stat(const struct xenvif_queue *queue,
				      unsigned int stat)
{
	switch (stat) {
	case XENIO_RX_QUEUED:
		return skb_queue_len_lockless(&queue->rx_queue);
	case XENIO_TX_HELD:
		return atomic_read(&queue->inflight_packets);
	default:
		return READ_ONCE(queue->xenio.counters[stat]);
	}
}

static unsigned long xenio_stat(const struct xenvif *vif, unsigned int stat)
{
	unsigned int i, num_queues;
	unsigned long sum = 0;

	rcu_read_lock();
	num_queues = READ_ONCE(vif->num_queues);
	for (i = 0; i < num_queues; i++)
		sum += xenio_queue_stat(&vif->queues[i], stat);
	rcu_read_unlock();

	return sum;
}

static ssize_t xenio_counter_show(struct device *d,
				  struct device_attribute *attr, char *buf)
{
	const struct xenvif *vif = netdev_priv(to_net_dev(d));
	const struct xenio_counter_file *file;

	file = container_of(attr, struct xenio_counter_file, attr);

	return sysfs_emit(buf, "%lu\n", xenio_stat(vif, file->counter));
}

#define XENIO_COUNTER(_name, _counter)					\
	[_counter] = &(&(struct xenio_counter_file) {			\
		.attr = __ATTR(_name, 0444, xenio_counter_show, NULL),	\
		.counter = _counter,					\
	})->attr.attr

static struct attribute *xenio_attrs[] = {
	XENIO_COUNTER(tx_copied, XENIO_TX_COPIED),
	XENIO_COUNTER(tx_copied_large, XENIO_TX_COPIED_LARGE),
	XENIO_COUNTER(tx_mapped, XENIO_TX_MAPPED),
	XENIO_COUNTER(tx_batches, XENIO_TX_BATCHES),
	XENIO_COUNTER(tx_throttled, XENIO_TX_THROTTLED),
	XENIO_COUNTER(tx_gso, XENIO_TX_GSO),
	XENIO_COUNTER(tx_unsegmented, XENIO_TX_UNSEGMENTED),
	XENIO_COUNTER(tx_unoffloaded, XENIO_TX_UNOFFLOADED),
	XENIO_COUNTER(tx_quiet, XENIO_TX_QUIET),
	XENIO_COUNTER(tx_overdue, XENIO_TX_OVERDUE),
	XENIO_COUNTER(polls, XENIO_POLLS),
	XENIO_COUNTER(poll_hits, XENIO_POLL_HITS),
	XENIO_COUNTER(naps, XENIO_NAPS),
	XENIO_COUNTER(rx_direct, XENIO_RX_DIRECT),
	XENIO_COUNTER(rx_batches, XENIO_RX_BATCHES),
	XENIO_COUNTER(rx_deferred, XENIO_RX_DEFERRED),
	XENIO_COUNTER(rx_spread, XENIO_RX_SPREAD),
	XENIO_COUNTER(rx_traced, XENIO_RX_TRACED),
	XENIO_COUNTER(unmapped_direct, XENIO_UNMAPPED_DIRECT),
	XENIO_COUNTER(steered, XENIO_STEERED),
	XENIO_COUNTER(gathers, XENIO_GATHERS),
	XENIO_COUNTER(rebinds, XENIO_REBINDS),
	XENIO_COUNTER(wake_hints, XENIO_WAKE_HINTS),
	[XENIO_COUNTERS] = NULL
};

const struct attribute_group xenio_group = {
	.name	= "xenio",
	.attrs	= xenio_attrs,
};

static const char *xenio_stat_name(unsigned int stat)
{
	switch (stat) {
	case XENIO_RX_QUEUED:
		return "rx_queued";
	case XENIO_TX_HELD:
		return "tx_held";
	default:
		return xenio_attrs[stat]->name;
	}
}

/* For a reader that has a thousand vifs. Unlike ethtool, it takes no RTNL. */
static ssize_t xenio_stats_show(struct device *d, struct device_attribute *attr,
				char *buf)
{
	const struct xenvif *vif = netdev_priv(to_net_dev(d));
	int stat, len = 0;

	for (stat = 0; stat < XENIO_STATS; stat++)
		len += sysfs_emit_at(buf, len, "%s %lu\n", xenio_stat_name(stat),
				     xenio_stat(vif, stat));

	return len;
}

static DEVICE_ATTR_RO(xenio_stats);

/* Call once @vif's device is registered. The file goes when that does. */
void xenio_stats_attach(struct xenvif *vif)
{
	if (device_create_file(&vif->dev->dev, &dev_attr_xenio_stats))
		netdev_warn(vif->dev, "cannot show its counters\n");
}

int xenio_ethtool_count(void)
{
	return XENIO_STATS + 2 * XENIO_CAUSES;
}

void xenio_ethtool_strings(u8 *names)
{
	unsigned int i;

	for (i = 0; i < XENIO_STATS; i++)
		ethtool_puts(&names, xenio_stat_name(i));

	for (i = 0; i < XENIO_CAUSES; i++) {
		ethtool_sprintf(&names, "rx_drop_%s", xenio_cause_names[i]);
		ethtool_sprintf(&names, "tx_drop_%s", xenio_cause_names[i]);
	}
}

void xenio_ethtool_stats(const struct xenvif *vif, u64 *values)
{
	unsigned int i;

	for (i = 0; i < XENIO_STATS; i++)
		*values++ = xenio_stat(vif, i);

	for (i = 0; i < XENIO_CAUSES; i++) {
		*values++ = atomic_long_read(&vif->drops.receive[i]);
		*values++ = atomic_long_read(&vif->drops.transmit[i]);
	}
}
