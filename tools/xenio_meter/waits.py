"""The functions of Xen and Linux that spin for a lock, or for another CPU to answer an IPI.

Only in these can a long spin be the emulator's doing. Anywhere else it is a poll, and real work.
"""

import re

WAITS = re.compile(
    # Xen's locks, which Linux's are named like too.
    r"_*(raw_)?r?spin_(lock|barrier)\w*|queue_(read|write)_lock_slowpath|_percpu_write_lock"
    # Xen's IPIs, and its waits for a CPU to let go of a vCPU.
    r"|on_selected_cpus|flush_area_mask|vcpu_sleep_sync|sync_vcpu_execstate"
    r"|time_calibration_\w*rendezvous"
    # Linux's locks, and its wait for a CPU to let go of a task.
    r"|\w*queued_(spin|read|write)_lock_slowpath|osq_lock|(mutex|rwsem)_spin_on_owner"
    r"|try_to_wake_up"
    # Linux's IPIs.
    r"|smp_call_function_(single|many_cond)"
    # What those call in each lap.
    r"|__bitmap_(empty|weight)|__x86_return_thunk"
)


def is_wait(function: str) -> bool:
    """The compiler may have added a suffix, such as `.part.0`."""
    return bool(WAITS.fullmatch(function.partition(".")[0]))
