/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The gate, which keeps units and cpupools' masks in place for those inside.
 * It is a per-CPU rwlock, so to enter costs no shared write. It is shut for
 * long spells, so nobody waits for it: they give up, or try again later.
 */

#include <xen/preempt.h>
#include <xen/rwlock.h>

#include "xenio.h"

static DEFINE_PERCPU_RWLOCK_GLOBAL(gate_readers);
static DEFINE_PERCPU_RWLOCK_RESOURCE(gate, gate_readers);
static unsigned int holds; /* under the gate's write lock */

bool xenio_in_gate(void)
{
    return this_cpu(gate_readers) == &gate;
}

bool xenio_gate_is_shut(void)
{
    return ACCESS_ONCE(holds);
}

bool xenio_enter(void)
{
    ASSERT(!xenio_in_gate());

    percpu_read_lock(gate_readers, &gate);
    if ( holds || system_state != SYS_STATE_active )
    {
        percpu_read_unlock(gate_readers, &gate);
        return false;
    }

    rcu_read_lock(&domlist_read_lock);
    rcu_read_lock(&sched_res_rculock);

    return true;
}

/*
 * Finishing a migration takes the domain's event lock and IRQ locks. A timer
 * can be run by process_pending_softirqs(), under any lock at all.
 */
bool xenio_enter_from_timer(void)
{
    return !preempt_count() && xenio_enter();
}

void xenio_leave(void)
{
    ASSERT(xenio_in_gate());

    rcu_read_unlock(&sched_res_rculock);
    rcu_read_unlock(&domlist_read_lock);
    percpu_read_unlock(gate_readers, &gate);
}

/* Returns once nobody is inside. */
void xenio_shut_gate(void)
{
    ASSERT(!xenio_in_gate());

    percpu_write_lock(gate_readers, &gate);
    holds++;
    percpu_write_unlock(gate_readers, &gate);
}

void xenio_release(void)
{
    percpu_write_lock(gate_readers, &gate);
    ASSERT(holds);
    holds--;
    percpu_write_unlock(gate_readers, &gate);
}
