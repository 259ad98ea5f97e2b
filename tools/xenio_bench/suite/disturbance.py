"""How much of the CPU time that a nested host could use went to something else."""

import os
import time
from collections.abc import Collection
from typing import NamedTuple

from xenio_lab import Host

QUIET = 0.1
"""A run that lost a greater share is disturbed."""
IDLE_FIELDS = slice(4, 6)  # of /proc/stat: idle, and waiting for I/O
TIME_FIELDS = slice(11, 15)  # of /proc/PID/stat after the name: its own times, and its children's
TICK = 1 / os.sysconf("SC_CLK_TCK")


class Reading(NamedTuple):
    seconds: float
    accounted: float
    """CPU seconds that were idle, or the lab's own."""


def idle_seconds(stat: str, cpus: Collection[int]) -> float:
    """Idle time is exact, where busy time is sampled. What a hypervisor steals is not in it."""
    names = {f"cpu{cpu}" for cpu in cpus}
    rows = (row for line in stat.splitlines() if (row := line.split())[0] in names)
    return TICK * sum(int(field) for row in rows for field in row[IDLE_FIELDS])


def used_seconds(stats: str) -> float:
    rows = (line.rpartition(")")[2].split() for line in stats.splitlines())
    return TICK * sum(int(field) for row in rows for field in row[TIME_FIELDS])


def read(host: Host) -> Reading:
    # The lab's process namespace holds QEMU and the senders, and nothing else.
    ours = used_seconds(host.outside.run("cat /proc/[0-9]*/stat").out) + time.process_time()
    with open("/proc/stat", encoding="ascii") as stat:
        return Reading(time.monotonic(), ours + idle_seconds(stat.read(), os.sched_getaffinity(0)))


def share_lost(before: Reading, after: Reading, cpus: int, wanted: int) -> float:
    """Of `wanted` CPUs, on a build machine with `cpus`. Work on CPUs beyond those is harmless."""
    available = (after.accounted - before.accounted) / (after.seconds - before.seconds)
    return max(1 - available / min(cpus, wanted), 0)


def since(before: Reading, host: Host) -> float:
    wanted = host.options.cpus + 1  # QEMU's main thread is the NIC
    return share_lost(before, read(host), len(os.sched_getaffinity(0)), wanted)
