// SPDX-License-Identifier: GPL-2.0-only
/*
 * Keeps a queue's way through dom0 on one CPU, while that CPU has time for it.
 *
 * A request and its reply, or data and its ACKs, otherwise wake two vCPUs: the
 * one with the NIC's interrupt, and the one with the vif's. So the vif's goes
 * to the CPU that nearly all its packets arrive on, or are freed on. Where RSS
 * leaves no such CPU, it stays. A CPU that fills up gives queues back one by
 * one, so the vCPUs in use follow the load.
 *
 * Locking: the queue's second NAPI instance casts the votes, and its steering
 * work does the rest. A stale word costs only a period.
 */

#include "xenio_private.h"

/* A CPU leads by at most so many. One against it takes two off, so to get there
 * it needs over two thirds of them.
 */
#define XENIO_GATHER_LEAD	32

/* With fewer batches in a period, a move would not repay its cost. */
#define XENIO_GATHER_BATCHES	16

/* A queue is given back after so many such periods. */
#define XENIO_GATHER_LINGER	10

/* The least and the most periods to wait after overloading a CPU. */
#define XENIO_GATHER_WAIT_MIN	10U
#define XENIO_GATHER_WAIT_MAX	160U

/* The queue has work on this CPU. */
void xenio_gather_vote(struct xenvif_queue *queue)
{
	struct xenio_gather *gather = &queue->xenio.gather;

	WRITE_ONCE(gather->batches, gather->batches + 1);

	if (gather->leader == smp_processor_id())
		WRITE_ONCE(gather->lead, min(gather->lead + 1, XENIO_GATHER_LEAD));
	else if (gather->lead > 0)
		WRITE_ONCE(gather->lead, gather->lead - 2);
	else
		WRITE_ONCE(gather->leader, smp_processor_id());
}

/* One queue moves in a tick, in the whole host. Two guests that talk to each
 * other would otherwise change places, and a CPU would fill or empty at once.
 */
static bool xenio_gather_takes_turn(void)
{
	static unsigned long last;
	unsigned long now = jiffies;

	return xchg(&last, now) != now;
}

static void xenio_gather_give_back(struct xenio_gather *gather)
{
	gather->wait = clamp(2 * gather->wait, XENIO_GATHER_WAIT_MIN, XENIO_GATHER_WAIT_MAX);
	gather->next_try = get_jiffies_64() + gather->wait * XENIO_PERIOD;
	gather->cpu = -1;
}

static void xenio_gather_follow(struct xenvif_queue *queue)
{
	struct xenio_gather *gather = &queue->xenio.gather;
	unsigned int leader = READ_ONCE(gather->leader);

	if (READ_ONCE(gather->lead) < XENIO_GATHER_LEAD || leader == gather->cpu ||
	    leader == xenio_irq_cpu(queue->tx_irq) || queue->xenio.bindings.tx_irq.placed ||
	    get_jiffies_64() < gather->next_try ||
	    xenio_load_of(leader) != XENIO_LOAD_LIGHT || !xenio_gather_takes_turn())
		return;

	gather->cpu = leader;
	xenio_count(queue, XENIO_GATHERS, 1);
}

/* Call once a period. Returns the CPU that the queue should be bound to, or -1. */
int xenio_gather(struct xenvif_queue *queue)
{
	struct xenio_gather *gather = &queue->xenio.gather;
	unsigned int batches = READ_ONCE(gather->batches) - gather->seen;

	gather->seen += batches;

	if (batches >= XENIO_GATHER_BATCHES)
		gather->linger = XENIO_GATHER_LINGER;
	else if (gather->linger)
		gather->linger--;

	if (!gather->linger || !xenio_gathering()) {
		gather->cpu = -1;
		gather->wait = 0;
	} else if (gather->cpu >= 0 && !cpu_online(gather->cpu)) {
		gather->cpu = -1;
	} else if (gather->cpu >= 0 && xenio_load_of(gather->cpu) == XENIO_LOAD_SATURATED) {
		if (xenio_gather_takes_turn())
			xenio_gather_give_back(gather);
	} else if (batches >= XENIO_GATHER_BATCHES) {
		xenio_gather_follow(queue);
	}

	return gather->cpu;
}
