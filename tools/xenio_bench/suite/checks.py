"""Tables that say how far to trust the headline: what was left out, and what would move it."""

import statistics
from collections.abc import Iterator
from dataclasses import replace

from ..figures import number
from ..table import Table
from .prices import repriced
from .results import Results
from .rows import Row
from .samples import Cell, ratio, sample

OTHER_PRICES = {
    "As they are": (1, 1),
    "Misses halved": (0.5, 1),
    "Misses doubled": (2, 1),
    "VM exits halved": (1, 0.5),
    "VM exits doubled": (1, 2),
}


def cycles(row: Row, sched: str) -> list[Cell]:
    return [Cell(row.rig, sched, workload, "modelled_cycles") for workload in row.workloads]


def _whole_boots(results: Results, cells: list[Cell], contender: str) -> list[int]:
    return sorted(set.intersection(*(set(sample(results, cell, contender)) for cell in cells)))


def measured(results: Results, row: Row, sched: str) -> list[str]:
    """The contenders that have made all of a row's workloads, in at least one boot."""
    return [each for each in row.contenders if _whole_boots(results, cycles(row, sched), each)]


def boots(results: Results, row: Row, sched: str) -> Table:
    lines = [["Contender", "Cycles, by boot", "Highest / lowest", "Left out", "Most left out"]]
    cells = cycles(row, sched)
    for name in measured(results, row, sched):
        charged = [sample(results, cell, name) for cell in cells]
        stalled = [sample(results, cell._replace(figure="stalled"), name) for cell in cells]
        repeats = _whole_boots(results, cells, name)
        means = [statistics.geometric_mean(each[n] for each in charged) for n in repeats]
        shares = [
            statistics.fmean(out[n] / (out[n] + rest[n]) for n in repeats)
            for out, rest in zip(stalled, charged, strict=True)
        ]
        spread = f"{max(means) / min(means):.2f}"
        left_out = f"{statistics.fmean(shares):.1%}", f"{max(shares):.1%}"
        lines.append([name, "; ".join(map(number, means)), spread, *left_out])
    note = (
        "Modelled cycles are the geometric mean of the workloads. Stalled spinning is left out of "
        "them; its share of the whole is given as the workloads' mean, and for the worst."
    )
    return Table(f"Each boot, {sched}", note, lines)


def prices(results: Results, row: Row, sched: str) -> Table:
    rivals = [each for each in measured(results, row, sched) if each != "xenio"]
    lines = [["Prices", *(f"Against {rival}" for rival in rivals)]]
    for label, factors in OTHER_PRICES.items():
        new = results.prices.scaled(*factors)
        runs = {run: repriced(each, results.prices, new) for run, each in results.runs.items()}
        ratios = (
            ratio(replace(results, runs=runs), cycles(row, sched), rival, "xenio")
            for rival in rivals
        )
        lines.append([label, *map(str, ratios)])
    note = "xenio's modelled cycles over a rival's, as the geometric mean of the workloads."
    return Table(f"At other prices, {sched}", note, lines)


def of_headline(results: Results, row: Row) -> Iterator[Table]:
    for sched in row.schedulers:
        if names := measured(results, row, sched):
            yield boots(results, row, sched)
        if "xenio" in names and len(names) > 1:
            yield prices(results, row, sched)
