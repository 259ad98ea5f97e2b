// SPDX-License-Identifier: GPL-2.0-only
/*
 * Follows sampled packets through dom0, and stamps each step.
 *
 * The network stack's own tracepoints see a packet as far as its device's
 * queue, and netback calls in from there. No skb is written to or held, so a
 * sample is kept beside its packet, and must end before the packet's address
 * can be used again:
 *
 * - From the driver to the stack, and in a device's queue, it is in a table, by
 *   the skb's address. There, every way to free an skb has a tracepoint.
 * - In between, some have none. But that stretch is one call on one CPU, so the
 *   sample is the CPU's until the call is over. It goes by the packet's buffer,
 *   which a flood's clones share. A packet that is put aside is not timed.
 *
 * Locking: xenio_sample_lock guards the table, and is taken from any context.
 * A packet that is not sampled only reads one slot's key, without it.
 */

#include "xenio_trace.h"

#include <linux/hash.h>
#include <linux/random.h>
#include <linux/tracepoint.h>

#define XENIO_SAMPLE_BITS	11

/**
 * struct xenio_sample_cpu - one CPU's part
 * @countdown: packets until the next sample
 * @fetch_ns: when netback began the transmit batch that is running here, or 0
 * @in_gro: the sampled skb that GRO is looking at
 * @head: the buffer of the sampled packet that is being received
 * @record: that packet's
 */
struct xenio_sample_cpu {
	int				countdown;
	u64				fetch_ns;
	const struct sk_buff		*in_gro;
	const unsigned char		*head;
	struct xenio_trace_record	record;
};

/* Static, so that a call from netback may overlap the end of a trace. */
static struct xenio_sample {
	const struct sk_buff		*skb;
	struct xenio_trace_record	record;
} xenio_samples[1 << XENIO_SAMPLE_BITS];

static DEFINE_SPINLOCK(xenio_sample_lock);
static DEFINE_PER_CPU(struct xenio_sample_cpu, xenio_sample_cpu);
static struct xenio_trace_request xenio_request __read_mostly;

DEFINE_STATIC_KEY_FALSE(xenio_sample_key);

static struct xenio_sample *xenio_slot(const struct sk_buff *skb)
{
	return &xenio_samples[hash_ptr(skb, XENIO_SAMPLE_BITS)];
}

static bool xenio_sampled(const struct sk_buff *skb)
{
	return unlikely(READ_ONCE(xenio_slot(skb)->skb) == skb);
}

static void xenio_keep(const struct sk_buff *skb,
		       const struct xenio_trace_record *record)
{
	struct xenio_sample *slot = xenio_slot(skb);
	unsigned long flags;

	spin_lock_irqsave(&xenio_sample_lock, flags);
	if (slot->skb) {
		xenio_trace_lose();
	} else {
		slot->record = *record;
		WRITE_ONCE(slot->skb, skb);
	}
	spin_unlock_irqrestore(&xenio_sample_lock, flags);
}

/* Ends @skb's sample, if it has one. One that got to a queue is reported. */
static bool xenio_finish(const struct sk_buff *skb, u64 copied, u64 notified)
{
	struct xenio_sample *slot = xenio_slot(skb);
	unsigned long flags;
	bool found;

	if (!xenio_sampled(skb))
		return false;

	spin_lock_irqsave(&xenio_sample_lock, flags);
	found = slot->skb == skb;
	if (found) {
		slot->record.ns[XENIO_COPIED] = copied;
		slot->record.ns[XENIO_NOTIFIED] = notified;
		if (slot->record.ns[XENIO_QUEUED])
			xenio_trace_emit(&slot->record);
		WRITE_ONCE(slot->skb, NULL);
	}
	spin_unlock_irqrestore(&xenio_sample_lock, flags);

	return found;
}

static void xenio_forget(const struct sk_buff *skb)
{
	xenio_finish(skb, 0, 0);
}

static void xenio_take(const struct sk_buff *skb)
{
	struct xenio_sample *slot = xenio_slot(skb);
	unsigned long flags;

	if (!xenio_sampled(skb))
		return;

	spin_lock_irqsave(&xenio_sample_lock, flags);
	if (slot->skb == skb)
		slot->record.ns[XENIO_TAKEN] = ktime_get_ns();
	spin_unlock_irqrestore(&xenio_sample_lock, flags);
}

/* The gaps are random: fixed ones would pick the same place in every batch. */
static bool xenio_pick(void)
{
	if (this_cpu_dec_return(xenio_sample_cpu.countdown) > 0)
		return false;

	this_cpu_write(xenio_sample_cpu.countdown,
		       1 + get_random_u32_below(2 * xenio_request.every - 1));

	return true;
}

static domid_t xenio_end_at(const struct net_device *dev)
{
	const struct xenvif *vif = netdev_priv(dev);

	return xenio_is_vif(dev) ? vif->domid : XENIO_END_NIC;
}

static bool xenio_wanted(domid_t end)
{
	return end < DOMID_FIRST_RESERVED &&
	       (xenio_request.domid == DOMID_INVALID ||
		xenio_request.domid == end);
}

/* Returns whether @skb was picked. */
static bool xenio_arrive(const struct sk_buff *skb)
{
	struct xenio_trace_record record = {};

	xenio_forget(skb);

	/* With an skb_iif it has been received before, as by a bridge's port. */
	if (skb->skb_iif || !xenio_pick())
		return false;

	record.from = xenio_end_at(skb->dev);
	record.ns[XENIO_ARRIVED] = record.from == XENIO_END_NIC ?
		ktime_get_ns() : this_cpu_read(xenio_sample_cpu.fetch_ns);
	if (!record.ns[XENIO_ARRIVED])
		return false;

	xenio_keep(skb, &record);

	return true;
}

static void xenio_on_arrival(void *data, const struct sk_buff *skb)
{
	xenio_arrive(skb);
}

static void xenio_on_gro(void *data, const struct sk_buff *skb)
{
	if (xenio_arrive(skb))
		this_cpu_write(xenio_sample_cpu.in_gro, skb);
}

/* A merged packet goes by its first frame, whose skb it keeps. */
static void xenio_on_gro_exit(void *data, int result)
{
	const struct sk_buff *skb = this_cpu_read(xenio_sample_cpu.in_gro);

	this_cpu_write(xenio_sample_cpu.in_gro, NULL);
	if (skb && result != GRO_HELD && result != GRO_NORMAL)
		xenio_forget(skb);
}

static void xenio_on_receive(void *data, const struct sk_buff *skb)
{
	struct xenio_sample_cpu *cpu = this_cpu_ptr(&xenio_sample_cpu);
	struct xenio_sample *slot = xenio_slot(skb);
	unsigned long flags;

	/* A bridge has passed it up, and the host may yet route it. */
	if (skb->skb_iif && skb->head == cpu->head)
		return;

	cpu->head = NULL;
	if (!xenio_sampled(skb))
		return;

	spin_lock_irqsave(&xenio_sample_lock, flags);
	if (slot->skb == skb) {
		cpu->head = skb->head;
		cpu->record = slot->record;
		cpu->record.ns[XENIO_RECEIVED] = ktime_get_ns();
		WRITE_ONCE(slot->skb, NULL);
	}
	spin_unlock_irqrestore(&xenio_sample_lock, flags);
}

static void xenio_on_receive_exit(void *data)
{
	this_cpu_write(xenio_sample_cpu.head, NULL);
}

static void xenio_on_poll_exit(void *data)
{
	this_cpu_write(xenio_sample_cpu.head, NULL);
	this_cpu_write(xenio_sample_cpu.fetch_ns, 0);
}

static void xenio_on_queue(void *data, const struct sk_buff *skb)
{
	const struct xenio_sample_cpu *cpu = this_cpu_ptr(&xenio_sample_cpu);
	domid_t to = xenio_end_at(skb->dev);
	struct xenio_trace_record record;

	xenio_forget(skb);

	/* A bridge, bond or VLAN will queue it again, for the device below. A
	 * shared skb could be dropped here, and freed unseen by its other user.
	 */
	if (!list_empty(&skb->dev->adj_list.lower) || skb_shared(skb))
		return;

	if (skb->skb_iif && skb->head == cpu->head)
		record = cpu->record;
	else if (!skb->skb_iif && xenio_wanted(to) && xenio_pick())
		record = (struct xenio_trace_record) { .from = XENIO_END_HOST };
	else
		return;

	if (!xenio_wanted(record.from) && !xenio_wanted(to))
		return;

	record.to = to;
	record.frames = skb_shinfo(skb)->gso_segs ?: 1;
	record.ns[XENIO_QUEUED] = ktime_get_ns();
	xenio_keep(skb, &record);
}

static void xenio_on_xmit(void *data, const struct sk_buff *skb,
			  const struct net_device *dev)
{
	if (xenio_end_at(dev) != XENIO_END_NIC)
		return;

	xenio_take(skb);
	xenio_forget(skb);
}

static void xenio_on_free(void *data, const struct sk_buff *skb)
{
	xenio_forget(skb);
}

/* netback is about to fetch a batch from a guest. */
void xenio_sample_fetching(void)
{
	this_cpu_write(xenio_sample_cpu.fetch_ns, ktime_get_ns());
}

/* netback is about to copy @n packets, from @skb on, into a guest. */
void xenio_sample_taken(const struct sk_buff *skb, unsigned int n)
{
	/* The last one's link is not read: a sender may be writing it. */
	for (; n; skb = --n ? skb->next : NULL)
		xenio_take(skb);
}

void xenio_sample_copied(struct xenvif_queue *queue)
{
	queue->xenio.copied_ns = ktime_get_ns();
}

void xenio_sample_notified(struct xenvif_queue *queue,
			   const struct sk_buff *skb, unsigned int n)
{
	u64 now = ktime_get_ns();

	for (; n; skb = --n ? skb->next : NULL)
		if (xenio_finish(skb, queue->xenio.copied_ns, now))
			xenio_count(queue, XENIO_RX_TRACED, 1);
}

/* Attached in this order and detached in reverse, so that nothing starts a
 * stretch whose end would be missed. A probe declares only the arguments that it
 * reads, since the later ones differ between kernels.
 */
static struct xenio_probe {
	const char		*name;
	void			*function;
	struct tracepoint	*tracepoint;
} xenio_probes[] = {
	{ "kfree_skb",				xenio_on_free },
	{ "consume_skb",			xenio_on_free },
	{ "net_dev_start_xmit",			xenio_on_xmit },
	{ "net_dev_queue",			xenio_on_queue },
	{ "napi_poll",				xenio_on_poll_exit },
	{ "netif_receive_skb_exit",		xenio_on_receive_exit },
	{ "netif_receive_skb_list_exit",	xenio_on_receive_exit },
	{ "netif_receive_skb",			xenio_on_receive },
	{ "napi_gro_receive_exit",		xenio_on_gro_exit },
	{ "napi_gro_frags_exit",		xenio_on_gro_exit },
	{ "napi_gro_receive_entry",		xenio_on_gro },
	{ "napi_gro_frags_entry",		xenio_on_gro },
	{ "netif_receive_skb_entry",		xenio_on_arrival },
	{ "netif_receive_skb_list_entry",	xenio_on_arrival },
	{ "netif_rx",				xenio_on_arrival },
};

/* Most of them have no exported symbol. */
static void xenio_find_probe(struct tracepoint *tracepoint, void *data)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(xenio_probes); i++)
		if (!strcmp(tracepoint->name, xenio_probes[i].name))
			xenio_probes[i].tracepoint = tracepoint;
}

static void xenio_detach(unsigned int attached)
{
	unsigned int i;

	while (attached--)
		tracepoint_probe_unregister(xenio_probes[attached].tracepoint,
					    xenio_probes[attached].function,
					    NULL);
	tracepoint_synchronize_unregister();

	/* From here on, a call from netback finds nothing to report. */
	spin_lock_irq(&xenio_sample_lock);
	for (i = 0; i < ARRAY_SIZE(xenio_samples); i++)
		WRITE_ONCE(xenio_samples[i].skb, NULL);
	spin_unlock_irq(&xenio_sample_lock);

	static_branch_disable(&xenio_sample_key);
}

int xenio_sample_start(const struct xenio_trace_request *request)
{
	unsigned int i;
	int cpu;

	/* It would insist on each probe's exact type. */
	if (IS_ENABLED(CONFIG_CFI_CLANG))
		return -EOPNOTSUPP;

	xenio_request = *request;
	for_each_possible_cpu(cpu)
		per_cpu(xenio_sample_cpu, cpu) = (struct xenio_sample_cpu) {};

	for_each_kernel_tracepoint(xenio_find_probe, NULL);
	static_branch_enable(&xenio_sample_key);

	for (i = 0; i < ARRAY_SIZE(xenio_probes); i++) {
		const struct xenio_probe *probe = &xenio_probes[i];
		int err = -EOPNOTSUPP;

		if (probe->tracepoint)
			err = tracepoint_probe_register(probe->tracepoint,
							probe->function, NULL);
		if (err) {
			xenio_detach(i);
			return err;
		}
	}

	return 0;
}

void xenio_sample_stop(void)
{
	xenio_detach(ARRAY_SIZE(xenio_probes));
}
