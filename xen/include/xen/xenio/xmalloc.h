/* SPDX-License-Identifier: GPL-2.0-only */

#ifndef __XEN_XENIO_XMALLOC_H__
#define __XEN_XENIO_XMALLOC_H__

#ifdef CONFIG_XENIO
/* Print what the pool of allocations smaller than a page holds. */
void xenio_xmalloc_info(void);
#else
static inline void xenio_xmalloc_info(void) {}
#endif

#endif /* __XEN_XENIO_XMALLOC_H__ */
