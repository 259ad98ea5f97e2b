/* SPDX-License-Identifier: GPL-2.0-only */
/* What xenio needs of cpupool.c's static functions. Included by cpupool.c. */

#ifdef CONFIG_XENIO

#include "xenio.h"

struct cpupool *xenio_get_next_pool(unsigned int id)
{
    return cpupool_get_next_by_id(id);
}

#endif /* CONFIG_XENIO */
