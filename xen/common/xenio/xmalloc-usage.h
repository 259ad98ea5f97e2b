/* SPDX-License-Identifier: GPL-2.0-only */
/* The use of xmalloc's pool. Included by xmalloc_tlsf.c, whose pool it is. */

#ifdef CONFIG_XENIO

#include <xen/xenio/xmalloc.h>

void xenio_xmalloc_info(void)
{
    /* No lock: a crashing CPU that holds it may run the key's handler. */
    unsigned long pages = ACCESS_ONCE(xenpool->num_regions);
    unsigned long bytes = ACCESS_ONCE(xenpool->used_size) -
                          pages * BHDR_OVERHEAD;

    printk("    xmalloc: %lu bytes used, in %lu pages\n", bytes, pages);
}

#endif /* CONFIG_XENIO */
