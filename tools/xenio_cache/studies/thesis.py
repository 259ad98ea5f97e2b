"""The figures of chapter 7 of Liao's thesis, and ours on the nearest measure."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from .figures import Json, against_none, cycles, events, median

HEADINGS = ("Measure", "Thesis", "Ours, modelled", "Why they differ")
NOTE = (
    "Guangdeng Liao's thesis of 2011, chapter 7. It measured Xen 3.1 on Xeons, and simulated "
    "DCA with no hypervisor. Our pairs of figures have every prefetch in time, and every one late."
)


class Claim(NamedTuple):
    measure: str
    theirs: str
    where: tuple[str, str, bool | None]
    """Our machine, workload and co-scheduling."""
    ours: Callable[[Json], str]
    reason: str


def _user_copy(result: Json) -> str:
    waited, ahead = (
        median(result, "none", events(event, "user_copy")) for event in ("misses", "prefetched")
    )
    return f"{waited:.2f}, and {ahead:.1f} lines prefetched"


def _share_of_cycles(part: str, result: Json) -> str:
    def share(late: bool) -> float:
        return median(result, "none", cycles(part, late)) / median(
            result, "none", cycles(None, late)
        )

    return f"{share(False):.0%} to {share(True):.0%}"


def _cost(policy: str, result: Json) -> str:
    ratios = (against_none(result, policy, cycles(late=late)) for late in (False, True))
    return "{:.3f} to {:.3f} of the cycles".format(*ratios)


CLAIMS = [
    Claim(
        "LLC misses a packet in the user copy; Xeon, TCP, no DCA, no co-scheduling",
        "about 3.5 (section 7.1.2)",
        ("xeon-5335", "tcp", False),
        _user_copy,
        "Our prefetcher is never late, so only the start of each stream misses. Real ones are "
        "sometimes late, which puts hardware between our misses and all the lines fetched.",
    ),
    Claim(
        "The same, with the guest and dom0 in one LLC",
        "much cheaper, with no figure (section 7.1.1)",
        ("xeon-5335", "tcp", True),
        _user_copy,
        "The thesis pins them. Here co-scheduling places them.",
    ),
    Claim(
        "The domain copy's share of the time; Xeon, TCP, no DCA, no co-scheduling",
        "about 25% (section 7.1.1)",
        ("xeon-5335", "tcp", False),
        partial(_share_of_cycles, "domain_copy"),
        "It rests on how late prefetches are. The thesis also includes the grant operation, and "
        "we only the copying of bytes.",
    ),
    Claim(
        "The user copy's share of the time; the same host",
        "about 15% (section 7.1.1)",
        ("xeon-5335", "tcp", False),
        partial(_share_of_cycles, "user_copy"),
        "It rests on how late prefetches are, and on whether the two happen to share an LLC.",
    ),
    Claim(
        "Conventional DCA against none; Table 7.4, TCP",
        "a small gain, with no figure (section 7.5.2)",
        ("table-7.4", "tcp", None),
        partial(_cost, "conventional"),
        "In real Xen a packet's first readers are dom0's driver and the grant copy, on or near "
        "the interrupt's core. It saves their misses, and none in the user copy.",
    ),
    Claim(
        "Virtualization-aware DCA against none; Table 7.4, TCP",
        "0.67 of the CPU for each gigabit, and 5 Gb/s for 3.9 (section 7.5.2)",
        ("table-7.4", "tcp", None),
        partial(_cost, "aware"),
        "The thesis's simulator runs no hypervisor, and adds its cost as a charge on each packet. "
        "In real Xen the guest never reads the lines that the NIC wrote: dom0 copies them, on its "
        "own core, into other lines. A packet in the guest's cache is a remote miss for dom0.",
    ),
    Claim(
        "Virtualization-aware DCA against none; Table 7.4, a web server",
        "2.2 times the bandwidth, with its software changes too (section 7.5.2)",
        ("table-7.4", "web", None),
        partial(_cost, "aware"),
        "The thesis's figure is against a system with none of its changes, on SPECweb99. Ours is "
        "DCA alone, and nginx receives only requests and acknowledgements.",
    ),
]


def rows(stored: Json) -> list[tuple[str, ...]]:
    """For each claim, as many as the study has results for it."""
    return [
        (f"{claim.measure} ({result['sched']})", claim.theirs, claim.ours(result), claim.reason)
        for claim in CLAIMS
        for result in stored["results"]
        if (result["machine"], result["workload"], result["cosched"]) == claim.where
    ]
