/* SPDX-License-Identifier: GPL-2.0-only */
/* What xenio needs of page_alloc.c's static functions. Included by that file. */

#ifdef CONFIG_XENIO

#include <xen/xenio/sched.h>

bool xenio_scrub_due(void)
{
    return node_to_scrub(false) != NUMA_NO_NODE;
}

#endif /* CONFIG_XENIO */
