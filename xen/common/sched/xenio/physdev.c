/* SPDX-License-Identifier: GPL-2.0-only */
/* The hardware domain's two calls: finding the core map, and hinting. */

#include <xen/errno.h>
#include <xen/guest_access.h>
#include <xen/nospec.h>

#include "xenio.h"

static int get_map(XEN_GUEST_HANDLE_PARAM(void) arg)
{
    struct physdev_xenio_get_map op = {
        .mfn = xenio_map_info.mfn,
        .nr_frames = xenio_map_info.frames,
        .domid = current->domain->domain_id,
    };

    if ( !op.nr_frames )
        return -ENOMEM;

    return copy_to_guest(arg, &op, 1) ? -EFAULT : 0;
}

static int wake_hint(XEN_GUEST_HANDLE_PARAM(void) arg)
{
    struct physdev_xenio_wake_hint op;
    struct domain *d;
    struct vcpu *v;
    int rc;

    if ( copy_from_guest(&op, arg, 1) )
        return -EFAULT;

    if ( op.pad || op.cpu >= nr_cpu_ids )
        return -EINVAL;

    if ( !xenio_enter() )
        return -EBUSY;

    d = rcu_lock_domain_by_id(op.domid);
    if ( !d || d->is_dying || !(v = domain_vcpu(d, op.vcpu)) )
        rc = -ESRCH;
    else if ( xenio_pool_obstacle(d->cpupool) || xenio_leaves_alone(d) )
        rc = -EACCES;
    else
        rc = xenio_wake_on(v, array_index_nospec(op.cpu + 0U, nr_cpu_ids));

    if ( d )
        rcu_unlock_domain(d);
    xenio_leave();

    xenio_count(rc ? XENIO_COUNT_wake_hints_refused : XENIO_COUNT_wake_hints, 1);

    return rc;
}

int xenio_physdev_op(int cmd, XEN_GUEST_HANDLE_PARAM(void) arg)
{
    if ( !is_hardware_domain(current->domain) )
        return -EPERM;

    return cmd == PHYSDEVOP_xenio_get_map ? get_map(arg) : wake_hint(arg);
}
