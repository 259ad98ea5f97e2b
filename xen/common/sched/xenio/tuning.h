/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Every tuning number of co-scheduling, credit stealing and the boost. Each
 * comment gives the unit, and then the reason. Other constants derive from
 * these, or are the size of something.
 */

#ifndef __XENIO_TUNING_H__
#define __XENIO_TUNING_H__

/* Planning. */

/* ms: the shortest round. It is credit's accounting period, which loans use. */
#define XENIO_PERIOD_MS             30
/* vCPUs or CPUs: a step's work. With cold caches, each takes 2 to 3 us. */
#define XENIO_STEP_VISITS           32
/* ms: between steps, which holds the planner under a tenth of one CPU. */
#define XENIO_STEP_GAP_MS           1

/* Recognising I/O. */

/* Senders: those that a vCPU tells apart. A large dom0 has so many vCPUs. */
#define XENIO_LINKS                 16
/* Bytes: what an event counts as. It dirties about four cache lines. */
#define XENIO_EVENT_BYTES           256
/* Signals a second: above consoles, xenstore and a quiet LAN's broadcasts. */
#define XENIO_MIN_RATE              30
/* Millionths of a CPU: low enough for one backend vCPU to serve hundreds. */
#define XENIO_MIN_SHARE             1000
/* ms: what counts as lasting. It outlasts a burst of xenstore traffic. */
#define XENIO_BRIEF_MS              300
/* ms: how long a state outlives its cause. It bridges TCP's timeouts. */
#define XENIO_EXPIRY_MS             2000

/* Placement. */

/* ms: over which traffic and load are averaged. It spans several bursts. */
#define XENIO_WINDOW_MS             4000
/* Per cent: the hysteresis. It is above the noise left in those averages. */
#define XENIO_MARGIN                125
/* Per cent of a CPU: a busier backend peaks where netback sheds its queues. */
#define XENIO_BUSY_BACKEND          70
/* Per cent of a node's CPUs: with less idle, a wake-up seldom finds one. */
#define XENIO_SATURATED_IDLE        6

/* Credit stealing, and the boost. */

/* Per cent of a CPU: a vCPU that wants less will not miss what it lends. */
#define XENIO_DONOR_LOAD            10
/* Per cent of its balance: a donor keeps the rest, in case it wakes. */
#define XENIO_OFFER                 50
/* Its domain's weights: a greater loan speeds up credit2's resets too much. */
#define XENIO_MAX_LOAN              3
/* Parts of a tick: a vCPU that has run for one is not merely answering I/O. */
#define XENIO_BOOST_TICK_PARTS      2
/* Parts of a slice's credit: with less than one, the next tick means debt. */
#define XENIO_SOLVENT_SLICE_PARTS   3

/* The defaults of settings. */

/* Signals in a period, for cosched-rule=events: the figure in Liao's thesis. */
#define XENIO_DEFAULT_EVENTS        150
/* us: half of credit2's longest slice, and far above the cost of a move. */
#define XENIO_DEFAULT_WAIT_US       5000

#endif /* __XENIO_TUNING_H__ */
