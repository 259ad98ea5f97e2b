"""What Xen and dom0 hold while there is no guest, and whether that has grown."""

import re
import time
from dataclasses import dataclass

from xenio_lab import Host

from . import SoakError

PAGE_KIB = 4
# Some of Xen's tables grow and never shrink: each CPU's heap of timers may gain 2 KiB. Its small
# objects are counted in bytes, since their leaks would pass for fragmentation.
HEAP_SLACK_PAGES = 16
XMALLOC_SLACK_BYTES = 8500
# dom0 has some objects waiting to be freed, and keeps pools of skb heads and of debug objects.
SLAB_SLACK_OBJECTS = 50
SLAB_SLACK_BY_CACHE = {"skbuff_head_cache": 300, "debug_objects_cache": 1200}
SETTLING_SECONDS = 60
LINGERING_SECONDS = 120

XEN = "xl dmesg -c > /dev/null; xl debug-keys qgm; xl dmesg"
EXACT_SLABS = "slub_debug=Z"
"""For dom0's kernel. Other caches count the free objects on each CPU's own slabs as in use."""
# Linux keeps freed vmalloc areas until it has many, so only those in use are counted.
SLABS = """
    sync; echo 3 > /proc/sys/vm/drop_caches; sleep 1; echo 3 > /proc/sys/vm/drop_caches; sleep 1
    grep -v '^vmap_area ' /proc/slabinfo
    echo vmap_area $(grep -vc unpurged /proc/vmallocinfo)
"""


@dataclass(frozen=True)
class Holdings:
    domains: list[int]
    """Dying ones too."""
    grants: int
    """Entries that are mapped, in any domain's table."""
    spare_pages: int
    """Xen's free pages, and those that dom0's balloon and its table of mappings account for."""
    xmalloc_pages: int
    xmalloc_bytes: int
    """In use in those pages, by Xen's objects that are smaller than one."""
    slabs: dict[str, int]
    """Objects in use in dom0, by cache."""


def parse(dump: str, slabinfo: str) -> Holdings:
    """`dump` is what Xen prints for the keys q, g and m."""

    def numbers(pattern: str) -> list[int]:
        if not (found := re.findall(pattern, dump)):
            raise SoakError(f"Xen's dump has nothing like {pattern!r}:\n{dump[-2000:]}")
        return [int(each) for each in found]

    free = sum(numbers(r"(?:Xen|DMA|Dom) heap: (\d+)kB free")) // PAGE_KIB
    dom0s = numbers(r"nr_pages=(\d+)")[0] + numbers(r"(\d+) maptrack frames")[0]
    rows = [line.split() for line in slabinfo.splitlines()[2:]]
    return Holdings(
        domains=numbers(r"grant-table for remote d(\d+)"),
        grants=len(re.findall(r"\[0x[0-9a-f]+\] +\d+ 0x", dump)),
        spare_pages=free + dom0s,
        xmalloc_pages=numbers(r"xmalloc: .* in (\d+) pages")[0],
        xmalloc_bytes=numbers(r"xmalloc: (\d+) bytes")[0],
        slabs={row[0]: int(row[1]) for row in rows},
    )


def measure(host: Host) -> Holdings:
    return parse(host.succeed(XEN), host.succeed(SLABS))


def pages_lost(before: Holdings, after: Holdings) -> int:
    """Other than to xmalloc, whose pages depend on where its objects happen to lie."""
    return before.spare_pages + before.xmalloc_pages - after.spare_pages - after.xmalloc_pages


def leaks(before: Holdings, after: Holdings) -> list[str]:
    found = [f"domain {domid} lingers" for domid in after.domains if domid not in before.domains]
    if after.grants > before.grants:
        found.append(f"{after.grants - before.grants} more grants are mapped")
    if (pages := pages_lost(before, after)) > HEAP_SLACK_PAGES:
        found.append(f"Xen's heap has lost {pages} pages")
    if (more := after.xmalloc_bytes - before.xmalloc_bytes) > XMALLOC_SLACK_BYTES:
        found.append(f"Xen's small objects take {more} more bytes")
    for cache, objects in after.slabs.items():
        more = objects - before.slabs.get(cache, 0)
        if more > SLAB_SLACK_BY_CACHE.get(cache, SLAB_SLACK_OBJECTS):
            found.append(f"dom0's {cache} has {more} more objects")
    return found


def settle(host: Host, before: Holdings) -> Holdings:
    """Much is freed only after a grace period or a timer, so this tries for a while."""
    deadline = time.monotonic() + SETTLING_SECONDS
    while leaks(before, after := measure(host)) and time.monotonic() < deadline:
        pass
    return after


def await_end(host: Host, domid: int) -> None:
    """Xen keeps a dead domain for as long as one of its pages is mapped."""
    wait = f"while xl list {domid}; do ((SECONDS < {LINGERING_SECONDS})) || exit; sleep 2; done"
    if host.run(wait, 2 * LINGERING_SECONDS).status:
        raise SoakError(f"a leak: domain {domid} lingers {LINGERING_SECONDS} s after its end")
