// SPDX-License-Identifier: GPL-2.0-only
/*
 * The module's settings.
 *
 * Locking: a setting is one word.
 */

#include "xenio_private.h"

#include <linux/moduleparam.h>

#include "xenio_hypervisor.h"
#include "xenio_map.h"

#define XENIO_POLL_US_MAX	2000

/* Steering a queue has a cost each period. At about this rate, the cache lines
 * that it keeps in one LLC begin to repay that.
 */
#define XENIO_STEER_MBPS	20

bool xenio_on __read_mostly;
bool xenio_steer_on __read_mostly = true;
bool xenio_gather_on __read_mostly = true;
bool xenio_quiet_on __read_mostly = true;
bool xenio_copy_large_on __read_mostly = true;
unsigned int xenio_poll_us __read_mostly = XENIO_POLL_US_MAX;
unsigned int xenio_steer_mbps __read_mostly = XENIO_STEER_MBPS;

static bool xenio_chosen, xenio_loaded;

/* In pairs. The first is what is shown. */
static const char * const xenio_states[] = {
	"off", "on", "no", "yes", "false", "true"
};

static int xenio_parse_state(const char *buf)
{
	int word = sysfs_match_string(xenio_states, buf);

	return word < 0 ? word : word % 2;
}

void __init xenio_init(void)
{
	if (!READ_ONCE(xenio_chosen))
		WRITE_ONCE(xenio_on, xenio_is_hypervisor());

	xenio_copy_init();
	xenio_map_attach();
	xenio_drops_init();

	kernel_param_lock(THIS_MODULE);
	xenio_loaded = true;
	if (!xenio_map.base)
		WRITE_ONCE(xenio_steer_on, false);
	kernel_param_unlock(THIS_MODULE);
}

void xenio_exit(void)
{
	xenio_drops_exit();
	xenio_map_detach();
	xenio_copy_exit();
}

static int xenio_switch_set(const char *buf, const struct kernel_param *kp)
{
	int on = xenio_parse_state(buf);

	if (on < 0)
		return on;

	WRITE_ONCE(xenio_chosen, true);
	WRITE_ONCE(xenio_on, on);

	/* When the write returns, no batch is still using the old setting. */
	synchronize_net();
	if (!on)
		xenio_steer_flush();

	return 0;
}

static int xenio_switch_get(char *buf, const struct kernel_param *kp)
{
	const bool *on = kp->arg;

	return sysfs_emit(buf, "%s\n", xenio_states[READ_ONCE(*on)]);
}

static const struct kernel_param_ops xenio_switch_ops = {
	.set	= xenio_switch_set,
	.get	= xenio_switch_get,
};

module_param_cb(xenio, &xenio_switch_ops, &xenio_on, 0644);
MODULE_PARM_DESC(xenio,
		 "The leaner data path: on or off (default: on under xenio, else off)");

static int xenio_steer_set(const char *buf, const struct kernel_param *kp)
{
	int on = xenio_parse_state(buf);

	if (on < 0)
		return on;

	if (on && xenio_loaded && !xenio_map.base)
		return -EOPNOTSUPP;

	WRITE_ONCE(xenio_steer_on, on);
	if (!on)
		xenio_steer_flush();

	return 0;
}

static const struct kernel_param_ops xenio_steer_ops = {
	.set	= xenio_steer_set,
	.get	= xenio_switch_get,
};

module_param_cb(xenio_steer, &xenio_steer_ops, &xenio_steer_on, 0644);
MODULE_PARM_DESC(xenio_steer,
		 "Serve a guest from its own LLC: on or off (default: on if Xen has a core map)");

module_param(xenio_steer_mbps, uint, 0644);
MODULE_PARM_DESC(xenio_steer_mbps, "The least traffic that is steered, in Mb/s for a queue");

static int xenio_flag_set(const char *buf, const struct kernel_param *kp)
{
	int on = xenio_parse_state(buf);

	if (on < 0)
		return on;

	WRITE_ONCE(*(bool *)kp->arg, on);

	return 0;
}

static int xenio_gather_set(const char *buf, const struct kernel_param *kp)
{
	int err = xenio_flag_set(buf, kp);

	if (!err && !xenio_gather_on)
		xenio_steer_flush();

	return err;
}

static const struct kernel_param_ops xenio_gather_ops = {
	.set	= xenio_gather_set,
	.get	= xenio_switch_get,
};

module_param_cb(xenio_gather, &xenio_gather_ops, &xenio_gather_on, 0644);
MODULE_PARM_DESC(xenio_gather,
		 "Take a vif's interrupts where its packets arrive: on or off (default: on)");

static const struct kernel_param_ops xenio_flag_ops = {
	.set	= xenio_flag_set,
	.get	= xenio_switch_get,
};

module_param_cb(xenio_quiet_tx, &xenio_flag_ops, &xenio_quiet_on, 0644);
MODULE_PARM_DESC(xenio_quiet_tx,
		 "Spare a guest the events for a steady flow of small packets: on or off (default: on)");

module_param_cb(xenio_copy_large, &xenio_flag_ops, &xenio_copy_large_on, 0644);
MODULE_PARM_DESC(xenio_copy_large,
		 "Copy large packets that are not for another guest: on or off (default: on)");

static int xenio_poll_us_set(const char *buf, const struct kernel_param *kp)
{
	return param_set_uint_minmax(buf, kp, 0, XENIO_POLL_US_MAX);
}

static const struct kernel_param_ops xenio_poll_us_ops = {
	.set	= xenio_poll_us_set,
	.get	= param_get_uint,
};

module_param_cb(xenio_poll_us, &xenio_poll_us_ops, &xenio_poll_us, 0644);
MODULE_PARM_DESC(xenio_poll_us,
		 "Half the most that polling a one-way stream may delay it: 0 to 2000 us");
