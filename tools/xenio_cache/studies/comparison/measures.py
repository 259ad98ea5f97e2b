"""Figures from the stored replays, each for one packet that the NIC received."""

from collections.abc import Callable

from ..figures import HOG, Json

MACHINE, SPLIT_MACHINE = "table-4.1", "table-7.4"
TITLES = {
    "tcp": "Bulk TCP",
    "small": "Small packets",
    "connections": "nginx, many connections",
    "hog": "TCP beside a hungry guest",
}
MIB = 1 << 20

Measure = Callable[[Json], float]
"""Takes one replay."""


def replay_of(stored: Json, workload: str, policies: str, machine: str = MACHINE) -> Json:
    return dict(stored["replays"][machine][workload][policies])


def packets(replay: Json) -> int:
    return int(replay["counts"]["nic"]["packets"])


def _receivers(replay: Json) -> list[Json]:
    """The hungry guest's own work is not the packets' cost."""
    return [figures for owner, figures in replay["owners"].items() if owner != HOG]


def _sum(owners: list[Json], event: str, access: str | None = None) -> int:
    return sum(
        events[event]
        for owner in owners
        for accesses in owner["events"].values()
        for kind, events in accesses.items()
        if access in (None, kind)
    )


def events(event: str, access: str | None = None) -> Measure:
    return lambda replay: _sum(_receivers(replay), event, access) / packets(replay)


def total(key: str) -> Measure:
    return lambda replay: sum(sum(o[key].values()) for o in _receivers(replay)) / packets(replay)


def count(group: str, name: str) -> Measure:
    return lambda replay: replay["counts"][group][name] / packets(replay)


def ratio(group: str, name: str, per: str) -> Measure:
    return lambda replay: replay["counts"][group][name] / max(replay["counts"][group][per], 1)


misses, prefetched = events("misses"), events("prefetched")
cycles, late_cycles = total("cycles"), total("cycles_late_prefetch")
nic_stalls = count("nic", "cycles")
packet_written_back = count("nic", "packet_lines_written_back")
evicted_unread = count("nic", "packets_evicted_unread")


def fetched(replay: Json) -> float:
    return misses(replay) + prefetched(replay)


def written_back(replay: Json) -> float:
    """Of the whole host: whose line an eviction pushes out is not known."""
    return int(replay["written_back"]) / packets(replay)


def nic_to_memory(replay: Json) -> float:
    return count("nic", "lines")(replay) - count("nic", "injected")(replay)


def hog_lines(replay: Json) -> float:
    hog = [replay["owners"][HOG]] if HOG in replay["owners"] else []
    return (_sum(hog, "misses") + _sum(hog, "prefetched")) / packets(replay)


def iotlb_misses_a_mib(replay: Json) -> float:
    return count("iotlb", "misses")(replay) / count("nic", "bytes")(replay) * MIB
