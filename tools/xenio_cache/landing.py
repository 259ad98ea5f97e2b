"""Scores where packets landed against where the meter saw their domains run.

Nothing here comes from the core map, which is what a policy may have got wrong.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

PLACES = ("core", "llc", "elsewhere", "memory")
STATES = ("running", "waiting")


class Run(NamedTuple):
    """From now on a CPU runs this domain; or, with None, no domain."""

    cpu: int
    domid: int | None


class Packet(NamedTuple):
    domid: int | None
    cores: Sequence[int | None]
    """Each policy's choice. None is memory."""


class Landing(NamedTuple):
    domid: int
    policy: int
    state: str
    place: str


def _place(core: int | None, cpus: Collection[int], llc_of_cpu: Sequence[int]) -> str:
    if core is None:
        return "memory"
    if core in cpus:
        return "core"
    return "llc" if any(llc_of_cpu[cpu] == llc_of_cpu[core] for cpu in cpus) else "elsewhere"


def score(timeline: Iterable[Run | Packet], llc_of_cpu: Sequence[int]) -> Counter[Landing]:
    """A packet for a domain that is not running is scored by where that next runs, if it does."""
    scores: Counter[Landing] = Counter()
    running: dict[int, int | None] = {}
    waiting: dict[int, list[Packet]] = defaultdict(list)

    def add(domid: int, packet: Packet, state: str, cpus: Collection[int]) -> None:
        for policy, core in enumerate(packet.cores):
            scores[Landing(domid, policy, state, _place(core, cpus, llc_of_cpu))] += 1

    for event in timeline:
        if isinstance(event, Run):
            running[event.cpu] = event.domid
        if (domid := event.domid) is None:
            continue
        if isinstance(event, Run):
            for packet in waiting.pop(domid, ()):
                add(domid, packet, "waiting", [event.cpu])
        elif cpus := [cpu for cpu, there in running.items() if there == domid]:
            add(domid, event, "running", cpus)
        else:
            waiting[domid].append(event)
    return scores
