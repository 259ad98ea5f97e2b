/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What xenio adds to a netback queue, and the calls between upstream's files
 * and ours. common.h includes it.
 *
 * As in upstream, tx and rx are the guest's: tx is out of it, rx is into it.
 *
 * Every shortcut asks xenio_enabled() each time, and has upstream's path to
 * fall back on. So the switch needs no step of its own on a live queue.
 */
#ifndef __XEN_NETBACK__XENIO_H__
#define __XEN_NETBACK__XENIO_H__

#include "xenio_built.h"

struct xenvif;
struct xenvif_queue;

/* Each has a file in sysfs. */
enum xenio_counter {
	XENIO_TX_COPIED,
	XENIO_TX_COPIED_LARGE,
	XENIO_TX_MAPPED,
	XENIO_TX_BATCHES,
	XENIO_TX_THROTTLED,
	XENIO_TX_GSO,
	XENIO_TX_UNSEGMENTED,
	XENIO_TX_UNOFFLOADED,
	XENIO_TX_QUIET,
	XENIO_TX_OVERDUE,
	XENIO_POLLS,
	XENIO_POLL_HITS,
	XENIO_NAPS,
	XENIO_RX_DIRECT,
	XENIO_RX_BATCHES,
	XENIO_RX_DEFERRED,
	XENIO_RX_SPREAD,
	XENIO_RX_TRACED,
	XENIO_UNMAPPED_DIRECT,
	XENIO_STEERED,
	XENIO_GATHERS,
	XENIO_REBINDS,
	XENIO_WAKE_HINTS,
	XENIO_COUNTERS
};

/**
 * struct xenio_tx - packets out of the guest
 * @active: the current run of the transmit NAPI instance is ours, not upstream's
 * @holders: how many are writing responses that they will push later
 * @push_due: our NAPI instance has been left some to push
 * @unawaited: packets in the current run whose responses can be told of later
 * @moving: the interrupt has been moved, and the instance has yet to follow
 * @csd: schedules the instance on the interrupt's CPU
 * @sender_cpu: for the guest's skbs, or 0
 * @to_guest: the last large packet went straight to a vif
 * @head_len: of each packet that is being copied, by its first pending index
 */
struct xenio_tx {
	bool			active;
	atomic_t		holders;
	int			push_due;
	unsigned int		unawaited;
	int			moving;
	call_single_data_t	csd;
	unsigned int		sender_cpu;
	bool			to_guest;
	u16			head_len[XEN_NETIF_TX_RING_SIZE];
};

/**
 * struct xenio_quiet - events for transmit responses. Its times are in jiffies.
 * @owed: the guest has asked for one that was not sent
 * @since: when that was
 * @timer: sends it in the end
 * @overdue_at: when it last did
 * @batches: how many have come in a steady flow
 * @last_batch: when the last one came
 * @resume_at: no flow counts as steady until then
 */
struct xenio_quiet {
	bool			owed;
	unsigned long		since;
	struct timer_list	timer;
	u64			overdue_at;
	unsigned int		batches;
	u64			last_batch;
	u64			resume_at;
};

/**
 * struct xenio_nap - polling from a timer. Only the transmit NAPI instance uses
 * it, and its times are in ns.
 * @timer: ends a nap
 * @ns: the length of a nap while a stream is polled, or else 0
 * @batches: how many in a row have been timed, or polled for
 * @backoff: the logarithm of how much longer than usual a stream is timed
 * @packets_in: what the vif had delivered by the last batch
 * @batch_start: when the current batch began
 * @gap: between the stream's packets, as timed with events
 * @credit: how much more the naps may hold the stream back
 * @timed: since the stream began, or while it is polled, since the last batch
 * @timed.start: when that was
 * @timed.first_byte: the queue's total then
 * @timed.packets: how many have come
 * @timed.work: how long their batches took
 */
struct xenio_nap {
	struct hrtimer	timer;
	u64		ns;
	unsigned int	batches;
	unsigned int	backoff;
	u64		packets_in;
	u64		batch_start;
	u64		gap;
	s64		credit;
	struct xenio_nap_timed {
		u64		start;
		u64		first_byte;
		unsigned int	packets;
		u64		work;
	} timed;
};

/* Enough for a 64 KiB packet in as many pieces as GRO makes. */
#define XENIO_RX_COPIES	256

/**
 * struct xenio_rx - delivery to the guest from NAPI
 * @lock: held while NAPI uses the ring, and by the thread to take it back
 * @lent: NAPI, not the thread, consumes the ring and the queue of packets
 * @lend_from: the thread keeps both until then, in jiffies
 * @copies: one batch's grant copies
 * @slot_of: the slot that each of them fills, counted from the batch's first
 * @slots: the batch's responses, until its copies have been made
 */
struct xenio_rx {
	spinlock_t			lock;
	bool				lent;
	u64				lend_from;
	struct gnttab_copy		copies[XENIO_RX_COPIES];
	u8				slot_of[XENIO_RX_COPIES];
	union xenio_rx_slot {
		struct xen_netif_rx_response	data;
		struct xen_netif_extra_info	extra;
	} slots[XEN_NETIF_RX_RING_SIZE];
};

/**
 * struct xenio_steer - where a queue's work should run
 * @watching: @work is queued or running
 * @copying: the copy to the guest is steered
 * @cpu: the one chosen in the guest's LLC, or -1
 * @vcpu: the guest's vCPU that reads this queue
 * @failed: when a search for @cpu last found none, in jiffies
 * @may_hint: Xen has had no hint in this period
 * @csd: schedules NAPI on @cpu
 * @node: in the list of all started queues
 * @lock: guards @started
 * @started: @work may be queued
 * @port: the frontend's receive event channel
 * @work: runs each period, and alone uses the rest
 * @bound: the CPU that steering binds the queue to, or -1
 * @score: busy periods, less idle ones
 * @bytes: the queue's total, both ways, at the last period
 * @packets: the same
 */
struct xenio_steer {
	bool			watching;
	bool			copying;
	int			cpu;
	unsigned int		vcpu;
	unsigned long		failed;
	int			may_hint;
	call_single_data_t	csd;
	struct list_head	node;
	spinlock_t		lock;
	bool			started;
	evtchn_port_t		port;
	struct delayed_work	work;
	int			bound;
	int			score;
	u64			bytes;
	u64			packets;
};

/**
 * struct xenio_gather - which CPU a queue's packets are on anyway
 * @leader: the one that most of its recent batches ran on
 * @lead: by how many votes
 * @candidate: the one that this period checks
 * @batches: all that have voted
 * @agreed: those of them that ran on the candidate
 * @seen_batches: @batches at the last period
 * @seen_agreed: @agreed then
 * @cpu: where the queue has been gathered, or -1
 * @linger: periods until it is given back
 * @wait: periods to let pass after it last overloaded a CPU
 * @next_try: when those end, in jiffies
 */
struct xenio_gather {
	unsigned int	leader;
	unsigned int	lead;
	unsigned int	candidate;
	unsigned int	batches;
	unsigned int	agreed;
	unsigned int	seen_batches;
	unsigned int	seen_agreed;
	int		cpu;
	unsigned int	linger;
	unsigned int	wait;
	u64		next_try;
};

/* In each, cpu is what steering has bound it to, or -1. The was_ fields are
 * what it had before that.
 */
struct xenio_bindings {
	unsigned int	sender_cpu;	/* for the guest's skbs, or 0 */
	struct xenio_irq_binding {
		int				cpu;
		int				written;
		bool				placed;	/* by the administrator */
		struct irq_affinity_notify	notify;
		unsigned int			was_on;
		struct cpumask			was_allowed;
	} tx_irq, rx_irq;
	struct xenio_thread_binding {
		int		cpu;
		const void	*user_mask;	/* only ever compared */
		struct cpumask	was_allowed;
	} rx, dealloc;
};

/**
 * struct xenio_queue - xenio's part of a queue
 * @napi: does what the queue's two threads would be woken for
 * @started: @napi may be scheduled
 * @unmap_lock: lets @napi and the dealloc thread take turns
 * @tx: see its type
 * @quiet: see its type
 * @nap: see its type
 * @steer: see its type
 * @gather: see its type
 * @bindings: see its type
 * @counters: each has one writer at a time
 * @rx: see its type
 */
struct xenio_queue {
	struct napi_struct	napi;
	bool			started;
	spinlock_t		unmap_lock;
	struct xenio_tx		tx;
	struct xenio_quiet	quiet;
	struct xenio_nap	nap;
	struct xenio_steer	steer;
	struct xenio_gather	gather;
	struct xenio_bindings	bindings;
	unsigned long		counters[XENIO_COUNTERS];
	struct xenio_rx		rx;
};

/* xenio_stats.c */
extern const struct attribute_group xenio_group;
void xenio_stats_attach(struct xenvif *vif);
int xenio_ethtool_count(void);
void xenio_ethtool_strings(u8 *names);
void xenio_ethtool_stats(const struct xenvif *vif, u64 *values);

/* xenio_params.c */
void xenio_init(void);
void xenio_exit(void);

/* xenio_tx.c */
int xenio_tx_action(struct xenvif_queue *queue, int budget);
void xenio_tx_receive(struct xenvif_queue *queue, struct sk_buff *skb);
bool xenio_tx_holding(const struct xenvif_queue *queue);

/* xenio_copy.c. Upstream's own packets have a copy_count of at least 1. */
#define xenio_copied(skb)	(XENIO_BUILT_NETBACK_TX && !copy_count(skb))
bool xenio_copy_requests(struct xenvif_queue *queue, struct sk_buff *skb,
			 const struct xen_netif_tx_request *first,
			 const struct xen_netif_tx_request *rest,
			 unsigned int nr_rest, unsigned int *copy_ops,
			 unsigned int extra_count, unsigned int head_len);
int xenio_copy_finish(struct xenvif_queue *queue, struct sk_buff *skb,
		      struct gnttab_copy **copy);
bool xenio_copy_release(struct xenvif_queue *queue,
			struct ubuf_info_msgzc *ubuf, bool zerocopy);

/* xenio_bind.c */
bool xenio_tx_hand_over(struct xenvif_queue *queue);

/* xenio_quiet.c */
bool xenio_quiet_settle(struct xenvif_queue *queue, bool asked);

/* xenio_nap.c */
bool xenio_nap_take(struct xenvif_queue *queue);

/* xenio_napi.c */
void xenio_queue_init(struct xenvif_queue *queue);
void xenio_queue_start(struct xenvif_queue *queue, evtchn_port_t rx_port);
void xenio_queue_stop(struct xenvif_queue *queue);
bool xenio_rx_queue_tail(struct xenvif_queue *queue, struct sk_buff *skb);
void xenio_rx_reclaim(struct xenvif_queue *queue);
void xenio_rx_lend(struct xenvif_queue *queue);
bool xenio_napi_kick(struct xenvif_queue *queue);
void xenio_unmap(struct xenvif_queue *queue);

/* xenio_trace.c */
void xenio_trace_done(struct xenvif_queue *queue, const struct sk_buff *skb);

/* Upstream's, and static there. */
struct sk_buff *xenvif_rx_dequeue(struct xenvif_queue *queue);
void xenvif_tx_dealloc_action(struct xenvif_queue *queue);
void xenvif_idx_release(struct xenvif_queue *queue, u16 pending_idx, s8 status);

#endif
