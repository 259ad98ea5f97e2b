"""xenio's goals for speed, and whether a benchmark met them."""

from collections.abc import Iterator
from typing import NamedTuple

from xenio_lab.options import SCHEDULERS

from ..figures import MEANINGS
from .results import Results
from .rows import GUEST_COUNTS
from .samples import Cell, Ratio, cells, ratio
from .traffic import HEADLINE

TOLERANCE = 0.03
MAIN_FIGURES = (
    *("modelled_cycles", "host_instructions", "throughput", "requests", "neighbours_cpu"),
    *("p99_round_trip", "median_round_trip", "mean_round_trip"),
    *("flooder_cpu", "idle_while_queueing"),
)
"""What a user would notice. The others explain these."""


class Verdict(NamedTuple):
    measure: str
    sched: str
    ratio: Ratio
    most: float

    @property
    def met(self) -> bool:
        return self.ratio.value <= self.most


def _verdicts(results: Results, sched: str) -> Iterator[tuple[str, Ratio | None, float]]:
    def cycles(workload: str, rig: str = "counted") -> Cell:
        return Cell(rig, sched, workload, "modelled_cycles")

    headline = [cycles(workload) for workload in HEADLINE]
    yield "Modelled cycles, TCP in", ratio(results, [cycles("tcp-in")], "stock", "xenio"), 0.5
    yield "Modelled cycles, mean of five", ratio(results, headline, "stock", "xenio"), 0.6
    yield "The same, against stock tuned by hand", ratio(results, headline, "tuned", "xenio"), 0.8
    if sched == "credit":
        p99 = Cell("timed", sched, "busy", "p99_round_trip")
        yield "Emulated p99 beside busy guests", ratio(results, [p99], "stock", "xenio"), 0.5
    few, many = (
        ratio(results, [cycles("streams", f"guests-{count}")], "stock", "xenio")
        for count in (GUEST_COUNTS[0], GUEST_COUNTS[-1])
    )
    if few and many:
        measure = f"Growth in modelled cycles from one guest to {GUEST_COUNTS[-1]}"
        yield measure, Ratio(many.value / few.value, None), 1


def verdicts(results: Results) -> list[Verdict]:
    """Those whose runs have been made."""
    return [
        Verdict(measure, sched, found, most)
        for sched in SCHEDULERS
        for measure, found, most in _verdicts(results, sched)
        if found
    ]


def is_worse(found: Ratio, more_is_better: bool) -> bool:
    """By over the tolerance, and by more than noise explains."""
    low, high = found.interval or (found.value, found.value)
    if more_is_better:
        return found.value < 1 - TOLERANCE and high < 1
    return found.value > 1 + TOLERANCE and low > 1


def regressions(results: Results) -> dict[Cell, Ratio]:
    """Where xenio is worse than stock."""
    return {
        cell: found
        for row in results.rows
        for cell in cells(results, row)
        if cell.figure in MAIN_FIGURES
        and (found := ratio(results, [cell], "stock", "xenio"))
        and is_worse(found, MEANINGS[cell.figure].more_is_better)
    }
