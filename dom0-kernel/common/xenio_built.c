// SPDX-License-Identifier: GPL-2.0-only
/*
 * A read-only module parameter that says which paths were built off, and why.
 * It is a line of column names and then a line a cause, with tabs between.
 *
 * Locking: none. It is a constant.
 */

#include <linux/moduleparam.h>
#include <linux/sysfs.h>

#include "xenio_built.h"

/* insmod reaches this whatever the file's mode. */
static int xenio_built_off_set(const char *buf, const struct kernel_param *kp)
{
	return -EPERM;
}

static int xenio_built_off_get(char *buf, const struct kernel_param *kp)
{
	BUILD_BUG_ON(sizeof(XENIO_BUILT_OFF) > PAGE_SIZE);

	return sysfs_emit(buf, "%s", XENIO_BUILT_OFF);
}

static const struct kernel_param_ops xenio_built_off_ops = {
	.set	= xenio_built_off_set,
	.get	= xenio_built_off_get,
};

module_param_cb(xenio_built_off, &xenio_built_off_ops, NULL, 0444);
MODULE_PARM_DESC(xenio_built_off,
		 "Fast paths that are off because upstream's code has changed (read-only)");
