"""One parameter of each policy, and the figure that it moves."""

from collections.abc import Sequence
from typing import NamedTuple

from ..figures import Json
from . import measures
from .measures import Measure


class Sweep(NamedTuple):
    policy: str
    parameter: str
    values: Sequence[int]
    workload: str
    unit: str
    measure: Measure
    series: Sequence[str] = ("",)
    """Further settings, for a line each."""

    def policies(self, series: str) -> list[str]:
        settings = [[f"{self.parameter}={value}", series] for value in self.values]
        return [f"{self.policy}:{','.join(filter(None, each))}" for each in settings]

    def figures(self, stored: Json, series: str) -> list[float]:
        replays = (measures.replay_of(stored, self.workload, p) for p in self.policies(series))
        return [self.measure(replay) for replay in replays]


FETCHED = "lines fetched, a packet"
SWEEPS = [
    Sweep(
        "ddio", "ways", (1, 2, 4, 8, 16), "hog",
        "% of packets evicted unread", lambda replay: 100 * measures.evicted_unread(replay),
    ),
    Sweep("bounded", "percent", (0, 1, 2, 4, 25), "tcp", FETCHED, measures.fetched),
    Sweep("header-only", "payload", (0, 4, 8, 16, 24), "tcp", FETCHED, measures.fetched),
    Sweep("nengine", "latency", (2, 5, 10, 20, 40), "tcp", "cycles a packet", measures.cycles),
    Sweep(
        "io-aware", "ways", (1, 2, 4, 8, 12), "hog",
        "its lines written back, a packet", measures.packet_written_back,
    ),
    Sweep(
        "tcb", "entries", (128, 256, 512, 1024, 2048), "connections",
        "misses a look-up", measures.ratio("tcb", "misses", "lookups"),
        ("", "hash=modulo,replace=lru"),
    ),
    Sweep(
        "cachedirector", "lines", (0, 1, 2, 8, 24), "tcp", "cycles a packet", measures.cycles
    ),
    Sweep(
        "iotlb", "entries", (4, 16, 64, 256, 1024), "tcp",
        "misses a MiB", measures.iotlb_misses_a_mib, ("page=4KiB", "page=2MiB"),
    ),
]  # fmt: skip
