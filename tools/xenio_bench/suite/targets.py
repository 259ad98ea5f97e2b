"""xenio's goals for speed, and whether a benchmark met them."""

from collections.abc import Iterator
from typing import NamedTuple

from xenio_lab.options import SCHEDULERS

from ..figures import MEANINGS
from .results import Results
from .samples import Cell, Ratio, cells, ratio
from .traffic import HEADLINE, WORKLOADS

TOLERANCE = 0.03
MAIN_FIGURES = (
    *("modelled_cycles", "host_instructions", "throughput", "requests", "neighbours_cpu"),
    *("p99_round_trip", "median_round_trip", "mean_round_trip"),
    *("flooder_cpu", "idle_while_queueing"),
)
"""What a user would notice. The others explain these."""
# Each is a rig, its workloads, a rival, and the most of that rival's cycles that xenio may take.
TARGETS = {
    "Mean of the seven, against stock": ("counted", HEADLINE, "stock", 0.45),
    "The same, against stock tuned by hand": ("counted", HEADLINE, "tuned", 0.65),
    "The same, against KVM": ("counted", HEADLINE, "kvm", 0.8),
    **{
        f"{WORKLOADS[each].title}, against stock": ("counted", [each], "stock", 0.5)
        for each in ("ping", "ping-four", "tcp-four", "between")
    },
    "Sixteen guests, against stock": ("guests-16", ["streams"], "stock", 0.6),
}


class Verdict(NamedTuple):
    measure: str
    sched: str
    ratio: Ratio
    most: float

    @property
    def met(self) -> bool:
        return self.ratio.value <= self.most


def _verdicts(results: Results, sched: str) -> Iterator[tuple[str, Ratio | None, float]]:
    for measure, (rig, workloads, rival, most) in TARGETS.items():
        compared = [Cell(rig, sched, workload, "modelled_cycles") for workload in workloads]
        yield measure, ratio(results, compared, rival, "xenio"), most


def verdicts(results: Results) -> list[Verdict]:
    """Those whose runs have been made. The targets are for hardware's pace."""
    return [
        Verdict(measure, sched, found, most)
        for sched in SCHEDULERS
        for measure, found, most in _verdicts(results, sched)
        if found and results.rate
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
