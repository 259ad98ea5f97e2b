"""Guests that misbehave, and a dom0 that runs short of memory."""

import itertools
import re
from collections.abc import Iterator
from shlex import quote

from xenio_frontend import cases
from xenio_frontend.netif import Entry
from xenio_lab import loads

from .. import SoakError
from ..scene import SLOW_SECONDS, Scene

# It gives memory back when others need it, or Linux would kill something, and say so in a warning.
HOG = """
import os, sys, time
spare, seconds, step = int(sys.argv[1]) << 20, int(sys.argv[2]), 8 << 20
hoard, size, end = os.memfd_create("hoard"), 0, None
while not end or time.monotonic() < end:
    with open("/proc/meminfo") as file:
        available = int(file.read().partition("MemAvailable:")[2].split()[0]) << 10
    if available > spare + step:
        os.posix_fallocate(hoard, size, step)
        size += step
        continue
    end = end or time.monotonic() + seconds
    if available < spare and size:
        size -= step
        os.ftruncate(hoard, size)
    else:
        time.sleep(0.05)
"""
# The hog can take free memory below Linux's default reserve of under 4 MiB, on a stock host too.
# The NIC's driver may then fail to refill its ring, and say so in a warning. Our own atomic
# allocations are made to fail in tests/nested/test_allocation_failures.py.
KEEP_RESERVE = "echo 16384 > /proc/sys/vm/min_free_kbytes"
RECLAIMED = "grep ^pgsteal_[kd] /proc/vmstat"


def draw_rings(seed: int, disabling: bool = False) -> Iterator[tuple[str, list[Entry]]]:
    for number in itertools.count():
        name = f"{seed}/{number}"
        yield f"random_ring({name!r}, {disabling})", cases.random_ring(name, disabling)


def rings(scene: Scene, seed: int, count: int) -> None:
    """Rings of good and bad packets, and then one that disables the vif."""
    drawn = [*itertools.islice(draw_rings(seed), count), next(draw_rings(seed, disabling=True))]
    for title, ring in drawn:
        try:
            scene.vif.check(title, ring)
        except AssertionError as error:
            raise SoakError(f"netback mishandled a malformed ring: {error}") from None
        scene.tally["ring_entries"] += len(ring)


def flood(scene: Scene, seconds: int) -> None:
    """It ends itself, since an order to stop would have to come through a flooded channel."""
    result = scene.steady.run(
        f"exec 3< <({loads.FLOOD_EVENTS}); read -u 3 said; sleep {seconds}; "
        "kill -0 $! && echo $said; kill -KILL 0"
    )
    if not (ports := result.out.split()[1:]):
        raise SoakError(f"the flood did not last: {result}")
    scene.tally["channels_flooded"] += len(ports)


def squeeze(scene: Scene, spare_mib: int, seconds: int) -> None:
    scene.host.succeed(KEEP_RESERVE)
    hog = f"python3 -IS -c {quote(HOG)} {spare_mib} {seconds}"
    said = scene.host.succeed(f"{RECLAIMED}; {hog}; echo after; {RECLAIMED}", SLOW_SECONDS)
    before, after = (sum(map(int, re.findall(r"\d+", part))) for part in said.split("after"))
    scene.tally["pages_reclaimed"] += after - before
