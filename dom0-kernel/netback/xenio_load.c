// SPDX-License-Identifier: GPL-2.0-only
/*
 * Notices when packets saturate a CPU, and has it pass work on.
 *
 * A NIC's driver, GRO and the copy into a guest are cheapest on one CPU, but
 * that CPU then caps a flow that stock would spread over two. So a saturated
 * CPU sheds the copy to the guests' threads, for as long as it then feeds them
 * clearly faster than it could alone. Where that does not happen, as when no
 * other CPU is free, it tries less and less often. Steering gives it fewer
 * queues too.
 *
 * Locking: each CPU uses its own state, with bottom halves off. Others may read
 * whether it is full, and take its room.
 */

#include "xenio_private.h"

#include <linux/kernel_stat.h>

/* In percent of the time that Xen gave a CPU. It is saturated if it ran for
 * FULL, with packets taking at least SHARE. It can take more under SPARE, and
 * has nothing to shed if packets take under QUIET.
 */
#define XENIO_LOAD_FULL		90
#define XENIO_LOAD_SPARE	60
#define XENIO_LOAD_SHARE	33
#define XENIO_LOAD_QUIET	10

/* Shedding takes about an eighth more CPU time, so it must gain as much. */
#define XENIO_LOAD_GAIN_SHIFT	3

/* Shedding cannot multiply a CPU's rate by this. If it seems to, something else
 * had saturated the CPU.
 */
#define XENIO_LOAD_TOO_GOOD	4

/* It has paid once it has lasted so many periods. */
#define XENIO_LOAD_PAID		5

/* The least and the most periods to wait after a try that has not. */
#define XENIO_LOAD_WAIT_MIN	10U
#define XENIO_LOAD_WAIT_MAX	160U

/**
 * struct xenio_load - one CPU's
 * @full: it was in its last period
 * @room: it had time to spare then, and has taken no queue since
 * @since: the start of this period, in jiffies
 * @irqs: the CPU's total in hard and soft interrupts by then, in ns
 * @tasks: in tasks
 * @idle: and idle
 * @bytes: what it has queued for guests since
 * @alone: its bytes a jiffy when it was last saturated
 * @shedding: for how many periods it has been, or 0
 * @wait: how many to let pass after the last try
 * @next_try: when that ends, in jiffies
 */
struct xenio_load {
	bool		full;
	int		room;
	u64		since;
	u64		irqs;
	u64		tasks;
	u64		idle;
	u64		bytes;
	u64		alone;
	unsigned int	shedding;
	unsigned int	wait;
	u64		next_try;
};

static DEFINE_PER_CPU(struct xenio_load, xenio_load);

static void xenio_load_judge_try(struct xenio_load *load, u64 now, u64 rate,
				 bool quiet)
{
	bool pays = !quiet && rate > load->alone + (load->alone >> XENIO_LOAD_GAIN_SHIFT) &&
		    rate < XENIO_LOAD_TOO_GOOD * load->alone;
	/* At first, steering may still have the threads bound here. */
	bool settling = load->shedding == 1 && now - load->since < 2 * XENIO_PERIOD;

	if (pays || settling) {
		load->shedding += load->shedding <= XENIO_LOAD_PAID;
		return;
	}

	if (load->shedding > XENIO_LOAD_PAID)
		load->wait = 0;
	else
		load->wait = clamp(2 * load->wait, XENIO_LOAD_WAIT_MIN, XENIO_LOAD_WAIT_MAX);

	/* A thread keeps its ring for up to a period more, and the one after
	 * that is the first to show what this CPU does alone.
	 */
	load->next_try = now + (load->wait + 2) * XENIO_PERIOD;
	load->shedding = 0;
}

static void xenio_load_end_period(struct xenio_load *load, u64 now)
{
	const u64 *times = kcpustat_this_cpu->cpustat;
	u64 irqs = times[CPUTIME_SOFTIRQ] + times[CPUTIME_IRQ] - load->irqs;
	u64 tasks = times[CPUTIME_USER] + times[CPUTIME_NICE] +
		    times[CPUTIME_SYSTEM] - load->tasks;
	u64 idle = times[CPUTIME_IDLE] + times[CPUTIME_IOWAIT] - load->idle;
	u64 percent = div_u64(irqs + tasks + idle, 100);
	bool quiet, saturated, spare;
	u64 rate;

	/* The kernel samples these times each tick, so a few say nothing. */
	if (irqs + tasks + idle < jiffies_to_nsecs(XENIO_PERIOD / 2))
		return;

	rate = div64_u64(load->bytes, now - load->since);
	quiet = irqs < XENIO_LOAD_QUIET * percent;
	/* A task that fills it is no obstacle to a few packets, which come first. */
	WRITE_ONCE(load->full, irqs + tasks >= XENIO_LOAD_FULL * percent && !quiet);
	saturated = load->full && irqs >= XENIO_LOAD_SHARE * percent;
	spare = irqs + tasks < XENIO_LOAD_SPARE * percent;

	if (load->shedding) {
		xenio_load_judge_try(load, now, rate, quiet);
	} else if (saturated && rate && now >= load->next_try && num_online_cpus() > 1) {
		load->alone = rate;
		load->shedding = 1;
	}

	if (saturated)
		xenio_steer_fewer();
	else if (spare)
		xenio_steer_more();

	WRITE_ONCE(load->room, spare || quiet);

	load->since = now;
	load->irqs += irqs;
	load->tasks += tasks;
	load->idle += idle;
	load->bytes = 0;
}

/* As it was when it last handled packets. */
bool xenio_load_is_full(unsigned int cpu)
{
	return READ_ONCE(per_cpu(xenio_load, cpu).full);
}

/* True once in a period at most, since only the next shows what that queue costs. */
bool xenio_load_takes_queue(unsigned int cpu)
{
	return xchg(&per_cpu(xenio_load, cpu).room, false);
}

/* This CPU is handling packets. */
void xenio_load_update(void)
{
	struct xenio_load *load = this_cpu_ptr(&xenio_load);
	u64 now = get_jiffies_64();

	if (unlikely(now - load->since >= XENIO_PERIOD))
		xenio_load_end_period(load, now);
}

/* This CPU has queued @len bytes for a guest. True if it should not copy them. */
bool xenio_load_sheds(unsigned int len)
{
	xenio_load_update();
	__this_cpu_add(xenio_load.bytes, len);

	return __this_cpu_read(xenio_load.shedding);
}
