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

void xenio_set_runstate(struct vcpu *v, int new_state, s_time_t now)
{
    vcpu_runstate_change(v, new_state, now);
}

#endif /* CONFIG_XENIO */
