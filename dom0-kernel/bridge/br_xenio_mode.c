// SPDX-License-Identifier: GPL-2.0-only
/*
 * The names of the modes, and the mode in which a new bridge starts.
 *
 * Locking: none. The module parameter is one word.
 */

#include <linux/moduleparam.h>
#include <linux/string.h>

#include "br_xenio_private.h"
#include "xenio_hypervisor.h"

static const char * const br_xenio_mode_names[] = {
	[BR_XENIO_OFF]		= "off",
	[BR_XENIO_AUTO]		= "auto",
	[BR_XENIO_BYPASS]	= "bypass",
};

/* Negative until the administrator chooses. */
static int br_xenio_chosen_mode = -1;

/* Returns the mode that @buf names, or -EINVAL. */
int br_xenio_mode_parse(const char *buf)
{
	if (sysfs_streq(buf, "no") || sysfs_streq(buf, "false"))
		return BR_XENIO_OFF;

	return sysfs_match_string(br_xenio_mode_names, buf);
}

int br_xenio_mode_show(enum br_xenio_mode mode, char *buf)
{
	return sysfs_emit(buf, "%s\n", br_xenio_mode_names[mode]);
}

enum br_xenio_mode br_xenio_default_mode(void)
{
	int mode = READ_ONCE(br_xenio_chosen_mode);

	if (mode >= 0)
		return mode;

	return xenio_is_hypervisor() ? BR_XENIO_AUTO : BR_XENIO_OFF;
}

static int br_xenio_param_set(const char *buf, const struct kernel_param *kp)
{
	int mode = br_xenio_mode_parse(buf);

	if (mode < 0)
		return mode;

	/* It would open bridges that others make and filter, such as Docker. */
	if (mode == BR_XENIO_BYPASS)
		return -EINVAL;

	WRITE_ONCE(br_xenio_chosen_mode, mode);

	return 0;
}

static int br_xenio_param_get(char *buf, const struct kernel_param *kp)
{
	return br_xenio_mode_show(br_xenio_default_mode(), buf);
}

static const struct kernel_param_ops br_xenio_param_ops = {
	.set	= br_xenio_param_set,
	.get	= br_xenio_param_get,
};

module_param_cb(xenio_mode, &br_xenio_param_ops, NULL, 0644);
MODULE_PARM_DESC(xenio_mode,
		 "Fast path of new bridges: off or auto (default: auto under xenio, else off)");
