"""One contender's repeats, and how they compare with another's."""

import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xenio.paired import ratio_interval

from ..figures import MEANINGS
from .results import Results
from .rows import Row

Sample = dict[int, float]
"""A figure, by repeat."""


class Cell(NamedTuple):
    """What contenders are compared on."""

    rig: str
    sched: str
    workload: str
    figure: str


class Ratio(NamedTuple):
    value: float
    """Of the medians."""
    interval: tuple[float, float] | None
    """At 95%, from the ratios of the repeats that both sides have."""

    def __str__(self) -> str:
        spread = " ({:.2f} to {:.2f})".format(*self.interval) if self.interval else ""
        return f"{self.value:.2f}{spread}"


def sample(results: Results, cell: Cell, contender: str) -> Sample:
    wanted = (cell.rig, cell.sched, contender, cell.workload)
    return {
        run.repeat: figures[cell.figure]
        for run, figures in results.runs.items()
        if run[:-1] == wanted and cell.figure in figures
    }


def median(values: Sample) -> float:
    return statistics.median(values.values())


def compare(pairs: Sequence[tuple[Sample, Sample]]) -> Ratio | None:
    """Each pair is a baseline and a contender. Of several, this takes the geometric mean."""
    if not all(old and new and median(old) for old, new in pairs):
        return None
    ratios = [median(new) / median(old) for old, new in pairs]
    shared = sorted(set.intersection(*(set(side) for pair in pairs for side in pair)))
    before, after = ([_mean([pair[side][n] for pair in pairs]) for n in shared] for side in (0, 1))
    return Ratio(_mean(ratios), ratio_interval(before, after))


def _mean(values: Sequence[float]) -> float:
    return statistics.geometric_mean(values) if all(values) else 0


def ratio(results: Results, cells: Sequence[Cell], baseline: str, contender: str) -> Ratio | None:
    return compare(
        [(sample(results, cell, baseline), sample(results, cell, contender)) for cell in cells]
    )


def cells(results: Results, row: Row) -> Iterator[Cell]:
    """Those that have been measured."""
    for sched in row.schedulers:
        for workload in row.workloads:
            names = {
                name
                for run, figures in results.runs.items()
                if (run.rig, run.sched, run.workload) == (row.rig, sched, workload)
                and run.contender in row.contenders
                for name in figures
            }
            yield from (Cell(row.rig, sched, workload, name) for name in MEANINGS if name in names)
