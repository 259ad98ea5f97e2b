/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Which hypervisor is this? Every module's defaults depend on it, so that
 * booting any other, or none, is a way back to stock behaviour.
 */
#ifndef _XENIO_HYPERVISOR_H
#define _XENIO_HYPERVISOR_H

#include <linux/string.h>
#include <xen/xen.h>
#include <xen/interface/version.h>
#include <asm/xen/hypercall.h>

static inline bool xenio_is_hypervisor(void)
{
	struct xen_extraversion extra = {};

	if (!xen_domain() ||
	    HYPERVISOR_xen_version(XENVER_extraversion, &extra))
		return false;

	return strnstr(extra.extraversion, "xenio", sizeof(extra.extraversion));
}

#endif
