"""From packets' stamps to percentiles by stage, in memory that does not grow with their number."""

from bisect import bisect_left
from collections import Counter
from itertools import accumulate, pairwise

from .samples import HOST, NIC

PERCENTILES = (50, 90, 99)
SIGNIFICANT_BITS = 8  # so a percentile is low by less than 1%
STAGES = ("nic", "bridge", "queue", "copy", "notify")


class Histogram:
    def __init__(self) -> None:
        self.counts: Counter[int] = Counter()
        self.max = 0

    def add(self, ns: int) -> None:
        shift = max(ns.bit_length() - SIGNIFICANT_BITS, 0)
        self.counts[ns >> shift << shift] += 1
        self.max = max(self.max, ns)

    def summary(self) -> dict[str, int]:
        """Percentiles are by nearest rank. It must not be empty."""
        values = sorted(self.counts)
        ranks = list(accumulate(self.counts[value] for value in values))
        count = ranks[-1]
        found = {f"p{p}_ns": values[bisect_left(ranks, -(-count * p // 100))] for p in PERCENTILES}
        return {"count": count, **found, "max_ns": self.max}


class Path:
    """The samples from one source to one target. Stage i lies between stamps i and i + 1."""

    def __init__(self, source: int, target: int) -> None:
        names = STAGES if source == NIC else ("fetch", *STAGES[1:])
        first = STAGES.index("queue") if source == HOST else 0
        end = STAGES.index("copy") if target == NIC else len(STAGES)
        self._stamps = slice(first, end + 1)
        self._stages = {name: Histogram() for name in names[first:end]}
        self._total = Histogram()
        self.packets = self.frames = self.unfinished = self.invalid = self.frozen = 0

    def add(self, stamps: list[int], frames: int) -> None:
        stamps = stamps[self._stamps]
        if not stamps[-1]:
            self.unfinished += 1
        elif not stamps[0] or stamps != sorted(stamps):
            self.invalid += 1
        elif len(set(stamps)) < len(stamps):
            # Linux keeps Xen's clock monotonic by holding it still on a CPU that lags.
            self.frozen += 1
        else:
            self.packets += 1
            self.frames += frames
            self._total.add(stamps[-1] - stamps[0])
            for stage, (start, end) in zip(self._stages.values(), pairwise(stamps), strict=True):
                stage.add(end - start)

    def stages(self) -> dict[str, dict[str, int]]:
        stages = self._stages | {"total": self._total}
        return {name: stage.summary() for name, stage in stages.items() if self.packets}
