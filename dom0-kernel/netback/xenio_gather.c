// SPDX-License-Identifier: GPL-2.0-only
/*
 * Keeps a queue's way through dom0 on one CPU, while that CPU has time for it.
 *
 * A request and its reply, or data and its ACKs, otherwise wake two vCPUs: the
 * one with the NIC's interrupt, and the one with the vif's. So the vif's goes
 * to the CPU that nearly all its packets arrive on, or are freed on. Where RSS
 * leaves no such CPU, it stays. A CPU takes one queue a period, and gives them
 * back faster if it fills, so the vCPUs in use follow the load.
 *
 * A running majority vote names a candidate, and the next period checks it.
 *
 * Locking: the queue's second NAPI instance casts the votes, and its steering
 * work does the rest. A stale word costs only a period.
 */

#include "xenio_private.h"

/* A CPU leads the vote by at most so many batches, so it is soon overtaken. */
#define XENIO_GATHER_LEAD	16U

/* With fewer batches in a period, a move would not repay its cost. */
#define XENIO_GATHER_BATCHES	16

/* A queue is given back after so many periods that do not bear its CPU out. */
#define XENIO_GATHER_LINGER	10

/* The least and the most periods to wait after overloading a CPU. */
#define XENIO_GATHER_WAIT_MIN	10U
#define XENIO_GATHER_WAIT_MAX	160U

/* The queue has work on this CPU. */
void xenio_gather_vote(struct xenvif_queue *queue)
{
	struct xenio_gather *gather = &queue->xenio.gather;
	unsigned int cpu = smp_processor_id();

	WRITE_ONCE(gather->batches, gather->batches + 1);
	if (cpu == READ_ONCE(gather->candidate))
		WRITE_ONCE(gather->agreed, gather->agreed + 1);

	if (cpu == gather->leader)
		gather->lead = min(gather->lead + 1, XENIO_GATHER_LEAD);
	else if (gather->lead)
		gather->lead--;
	else
		WRITE_ONCE(gather->leader, cpu);
}

/* Returns the CPU that had two thirds of the period's batches, or -1. */
static int xenio_gather_count(struct xenio_gather *gather)
{
	unsigned int batches = READ_ONCE(gather->batches) - gather->seen_batches;
	unsigned int agreed = READ_ONCE(gather->agreed) - gather->seen_agreed;

	gather->seen_batches += batches;
	gather->seen_agreed += agreed;

	if (batches >= XENIO_GATHER_BATCHES && 3 * agreed >= 2 * batches)
		return gather->candidate;

	WRITE_ONCE(gather->candidate, READ_ONCE(gather->leader));

	return -1;
}

/* One queue moves in a tick, in the whole host. Two guests that talk to each
 * other would otherwise change places.
 */
static bool xenio_gather_takes_turn(void)
{
	static unsigned long last;
	unsigned long now = jiffies;

	return xchg(&last, now) != now;
}

static void xenio_gather_give_back(struct xenio_gather *gather)
{
	u64 now = get_jiffies_64();

	if (now > gather->next_try + XENIO_GATHER_WAIT_MAX * XENIO_PERIOD)
		gather->wait = 0;

	gather->wait = clamp(2 * gather->wait, XENIO_GATHER_WAIT_MIN, XENIO_GATHER_WAIT_MAX);
	gather->next_try = now + gather->wait * XENIO_PERIOD;
	gather->cpu = -1;
}

static bool xenio_may_gather_on(const struct xenvif_queue *queue, int cpu)
{
	return cpu >= 0 && xenio_gathering() && cpu_online(cpu) &&
	       !queue->xenio.bindings.tx_irq.placed && xenio_steer_allows(queue, cpu);
}

/* Call once a period. Returns the CPU that the queue should be bound to, or -1. */
int xenio_gather(struct xenvif_queue *queue)
{
	struct xenio_gather *gather = &queue->xenio.gather;
	int winner = xenio_gather_count(gather);

	if (!xenio_may_gather_on(queue, gather->cpu))
		gather->cpu = -1;
	else if (xenio_load_is_full(gather->cpu) && xenio_gather_takes_turn())
		xenio_gather_give_back(gather);
	else if (winner == gather->cpu)
		gather->linger = XENIO_GATHER_LINGER;
	else if (!--gather->linger)
		gather->cpu = -1;

	if (winner != gather->cpu && xenio_may_gather_on(queue, winner) &&
	    winner != xenio_irq_cpu(queue->tx_irq) && get_jiffies_64() >= gather->next_try &&
	    xenio_gather_takes_turn() && xenio_load_takes_queue(winner)) {
		gather->cpu = winner;
		gather->linger = XENIO_GATHER_LINGER;
		xenio_count(queue, XENIO_GATHERS, 1);
	}

	return gather->cpu;
}
