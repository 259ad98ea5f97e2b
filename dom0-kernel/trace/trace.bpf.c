// SPDX-License-Identifier: GPL-2.0-only
/*
 * Follows sampled packets through dom0 for `xenio trace`, and stamps each step.
 *
 * The network stack's tracepoints see a packet as far as its device's queue, and
 * netback's from there on. Matching their events in user space would need one
 * for every packet at every step, and could not be sound: an skb's address is
 * used again at once, and TCP frees some with no event. So a sample is kept
 * beside its packet, and ends before the address can be used again:
 *
 * - From the driver to the stack, and in a device's queue, it is in a table, by
 *   the skb's address. There, every way to free an skb has a tracepoint.
 * - In between, some have none. But that stretch is one call on one CPU, so the
 *   sample is the CPU's until the call is over. It goes by the packet's buffer,
 *   which a flood's clones share. A packet that is put aside is not timed.
 *
 * There is no lock. A slot is claimed atomically, and then belongs to whoever
 * holds its skb. Linux skips a program that would interrupt itself, so a sample
 * may miss a step or its skb's end. It is then reported as unfinished, unless a
 * dropped packet's address goes straight to a segment of another.
 */

#include "kernel.h"

#define SLOT_BITS	11
#define END_BITS	13
#define GOLDEN_RATIO	0x61c8864680b583ebull
#define MAX_QUEUES	16384
#define RING_BYTES	(1 << 20)

/* An end of a packet's path is a guest's domid, or one of these. */
#define END_HOST	0x7ff0
#define END_NIC		0x7ff4
#define ANY_GUEST	END_NIC

enum stamp {
	ARRIVED,	/* from the driver, or netback began to fetch its batch */
	RECEIVED,	/* by the network stack */
	QUEUED,		/* for the device that it leaves by */
	TAKEN,		/* from that queue, by netback or the NIC's driver */
	COPIED,		/* into the guest */
	NOTIFIED,	/* its response is pushed, and any event sent */
	STAMPS
};

/* tools/xenio/samples.py reads it, and fills in the request. */
struct record {
	__u64	ns[STAMPS];	/* CLOCK_MONOTONIC, or 0 for a step not taken */
	__u16	from, to;
	__u32	frames;		/* how many it stands for on a wire */
};

const volatile struct {
	__u32	every;		/* one packet in so many, on average */
	__u32	domid;
} request SEC(".rodata.request");

__u64 lost SEC(".data.lost");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, RING_BYTES);
} records SEC(".maps");

struct slot {
	__u64		skb;
	struct record	record;
} slots[1 << SLOT_BITS];

__u64 ends[1 << END_BITS];

struct cpu {
	__u64		fetched;	/* when the running transmit batch began */
	__u64		in_gro;		/* the sampled skb that GRO is looking at */
	__u64		head;		/* the buffer of the one being received */
	struct record	record;		/* that one's */
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu);
} cpus SEC(".maps");

/* The last batch of each queue that a sample was taken from. */
struct batch {
	__u64		copied, notified;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_QUEUES);
	__type(key, __u64);
	__type(value, struct batch);
} batches SEC(".maps");

static __always_inline struct cpu *this_cpu(void)
{
	__u32 only = 0;

	return bpf_map_lookup_elem(&cpus, &only);
}

static __always_inline struct slot *slot_for(__u64 skb)
{
	return &slots[skb * GOLDEN_RATIO >> (64 - SLOT_BITS)];
}

static __always_inline struct slot *sample_of(__u64 skb)
{
	struct slot *slot = slot_for(skb);

	return *(volatile __u64 *)&slot->skb == skb ? slot : NULL;
}

static __always_inline void lose(void)
{
	__sync_fetch_and_add(&lost, 1);
}

static __always_inline void keep(__u64 skb, const struct record *record)
{
	struct slot *slot = slot_for(skb);

	if (__sync_val_compare_and_swap(&slot->skb, 0, skb))
		lose();
	else
		slot->record = *record;
}

static __always_inline void release(struct slot *slot)
{
	__sync_lock_test_and_set(&slot->skb, 0);
}

/* Ends @skb's sample, if it has one. One that got to a queue is reported. */
static __always_inline void finish(__u64 skb)
{
	struct slot *slot = sample_of(skb);

	if (!slot)
		return;

	/* A wake-up for each would change the times that are being measured. */
	if (slot->record.ns[QUEUED] &&
	    bpf_ringbuf_output(&records, &slot->record, sizeof(slot->record),
			       BPF_RB_NO_WAKEUP))
		lose();
	release(slot);
}

/* At random: a fixed gap would pick the same place in every batch. */
static __always_inline bool pick(void)
{
	return !(bpf_get_prandom_u32() % request.every);
}

/* Reading a name would take longer than the stage that is being timed, so the
 * answer is kept in the low bits of a word that identifies the device.
 */
static __always_inline __u16 end_at(const struct net_device *dev)
{
	__u64 key = (device_address(dev) ^ (__u64)dev->ifindex << 32) * GOLDEN_RATIO;
	volatile __u64 *known = &ends[key >> (64 - END_BITS)];
	__u64 word = *known;
	long domid;

	if (word >> 16 != key >> 16) {
		domid = vif_domid(dev);
		*known = word = (key & ~0xffffull) | (domid < 0 ? END_NIC : (__u16)domid);
	}

	return word;
}

static __always_inline bool wanted(__u16 end)
{
	return end < END_HOST &&
	       (request.domid == ANY_GUEST || request.domid == end);
}

/* Returns whether the packet was picked. */
static __always_inline bool arrive(__u64 address)
{
	const struct sk_buff *skb = skb_at(address);
	struct record record = {};
	struct cpu *cpu;

	finish(address);

	/* With an skb_iif it has been received before, as by a bridge's port. */
	if (skb->skb_iif || !pick() || !(cpu = this_cpu()))
		return false;

	record.from = end_at(skb->dev);
	record.ns[ARRIVED] = record.from == END_NIC ? bpf_ktime_get_ns() :
						      cpu->fetched;
	if (!record.ns[ARRIVED])
		return false;

	keep(address, &record);

	return true;
}

static __always_inline void gro_begins(__u64 skb)
{
	struct cpu *cpu;

	if (arrive(skb) && (cpu = this_cpu()))
		cpu->in_gro = skb;
}

/* A merged packet goes by its first frame, whose skb it keeps. */
static __always_inline void gro_ends(__u32 result)
{
	struct cpu *cpu = this_cpu();

	if (!cpu || !cpu->in_gro)
		return;

	if (result != bpf_core_enum_value(enum gro_result, GRO_HELD) &&
	    result != bpf_core_enum_value(enum gro_result, GRO_NORMAL))
		finish(cpu->in_gro);
	cpu->in_gro = 0;
}

static __always_inline void receive_begins(__u64 address)
{
	const struct sk_buff *skb = skb_at(address);
	struct cpu *cpu = this_cpu();
	struct slot *slot;

	/* A bridge has passed it up, and the host may yet route it. */
	if (!cpu || (skb->skb_iif && skb_head(skb) == cpu->head))
		return;

	cpu->head = 0;
	slot = sample_of(address);
	if (!slot)
		return;

	cpu->head = skb_head(skb);
	cpu->record = slot->record;
	cpu->record.ns[RECEIVED] = bpf_ktime_get_ns();
	release(slot);
}

static __always_inline void receive_ends(bool whole_poll)
{
	struct cpu *cpu = this_cpu();

	if (!cpu)
		return;

	cpu->head = 0;
	if (whole_poll)
		cpu->fetched = 0;
}

static __always_inline void queued(__u64 address)
{
	const struct sk_buff *skb = skb_at(address);
	struct record record = { .from = END_HOST };
	const struct cpu *cpu = this_cpu();

	finish(address);

	/* A bridge, bond or VLAN will queue it again, for the device below. A
	 * shared skb could be dropped here, and freed unseen by its other user.
	 */
	if (!cpu || has_lower_device(skb->dev) || skb_shared(skb))
		return;

	if (skb->skb_iif && skb_head(skb) == cpu->head)
		record = cpu->record;
	else if (skb->skb_iif || !pick())
		return;

	record.to = end_at(skb->dev);
	if (!wanted(record.from) && !wanted(record.to))
		return;

	record.frames = skb_frames(skb);
	record.ns[QUEUED] = bpf_ktime_get_ns();
	keep(address, &record);
}

/* Segments pass no earlier tracepoint, and one may have its parent's address. */
static __always_inline struct slot *sample_leaving_queue(__u64 skb)
{
	struct slot *slot = sample_of(skb);

	if (!slot || slot->record.frames == 1 || skb_frames(skb_at(skb)) > 1)
		return slot;

	finish(skb);

	return NULL;
}

static __always_inline void driver_takes(__u64 skb)
{
	struct slot *slot = sample_leaving_queue(skb);

	if (!slot || slot->record.to != END_NIC)
		return;

	slot->record.ns[TAKEN] = bpf_ktime_get_ns();
	finish(skb);
}

static __always_inline void fetching(void)
{
	struct cpu *cpu = this_cpu();

	if (cpu)
		cpu->fetched = bpf_ktime_get_ns();
}

static __always_inline void netback_takes(__u64 queue, __u64 skb)
{
	struct slot *slot = sample_leaving_queue(skb);
	struct batch none = {};

	if (!slot)
		return;

	slot->record.ns[TAKEN] = bpf_ktime_get_ns();
	if (!bpf_map_lookup_elem(&batches, &queue))
		bpf_map_update_elem(&batches, &queue, &none, BPF_NOEXIST);
}

static __always_inline void batch_reaches(__u64 queue, enum stamp stamp)
{
	struct batch *batch = bpf_map_lookup_elem(&batches, &queue);

	if (batch)
		*(stamp == COPIED ? &batch->copied : &batch->notified) =
			bpf_ktime_get_ns();
}

static __always_inline void delivered(__u64 queue, __u64 skb)
{
	struct slot *slot = sample_of(skb);
	const struct batch *batch;
	__u64 *ns;

	if (!slot)
		return;

	ns = slot->record.ns;
	batch = bpf_map_lookup_elem(&batches, &queue);
	if (batch && ns[TAKEN] && ns[TAKEN] <= batch->copied &&
	    batch->copied <= batch->notified) {
		ns[COPIED] = batch->copied;
		ns[NOTIFIED] = batch->notified;
	}
	finish(skb);
}

#define ON(tracepoint, action)						\
	SEC("raw_tp/" #tracepoint)					\
	int on_##tracepoint(const __u64 *args __attribute__((unused)))	\
	{								\
		action;							\
		return 0;						\
	}

/* Attached in this order, so that nothing starts a stretch whose end is missed. */
ON(kfree_skb,				finish(args[0]))
ON(consume_skb,				finish(args[0]))
ON(xenvif_rx_done,			delivered(args[0], args[1]))
ON(xenvif_rx_notify,			batch_reaches(args[0], NOTIFIED))
ON(xenvif_rx_copy,			batch_reaches(args[0], COPIED))
ON(xenvif_rx_take,			netback_takes(args[0], args[1]))
ON(net_dev_start_xmit,			driver_takes(args[0]))
ON(net_dev_queue,			queued(args[0]))
ON(napi_poll,				receive_ends(true))
ON(netif_receive_skb_exit,		receive_ends(false))
ON(netif_receive_skb_list_exit,		receive_ends(false))
ON(netif_receive_skb,			receive_begins(args[0]))
ON(napi_gro_receive_exit,		gro_ends(args[0]))
ON(napi_gro_frags_exit,			gro_ends(args[0]))
ON(napi_gro_receive_entry,		gro_begins(args[0]))
ON(napi_gro_frags_entry,		gro_begins(args[0]))
ON(netif_receive_skb_entry,		arrive(args[0]))
ON(netif_receive_skb_list_entry,	arrive(args[0]))
ON(netif_rx,				arrive(args[0]))
ON(xenvif_tx_fetch,			fetching())

char LICENSE[] SEC("license") = "GPL";
