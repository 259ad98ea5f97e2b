/* SPDX-License-Identifier: GPL-2.0-only */
/* What xenio needs of core.c's static functions. Included by core.c. */

#ifdef CONFIG_XENIO

#include "xenio.h"

void xenio_migrate_start(struct sched_unit *unit)
{
    sched_unit_migrate_start(unit);
}

void xenio_migrate_finish(struct sched_unit *unit)
{
    sched_unit_migrate_finish(unit);
}

#endif /* CONFIG_XENIO */
