/* SPDX-License-Identifier: GPL-2.0-only */
/* What the idle drivers need of common/sched/xenio/halt.c. */

#ifndef __XEN_XENIO_HALT_H__
#define __XEN_XENIO_HALT_H__

#include <xen/types.h>

#ifdef CONFIG_XENIO

bool xenio_halt_is_over(void);

#else /* !CONFIG_XENIO */

#define xenio_halt_is_over() false

#endif /* CONFIG_XENIO */

#endif /* __XEN_XENIO_HALT_H__ */
