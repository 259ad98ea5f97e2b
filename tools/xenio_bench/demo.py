"""`make demo`: the same traffic through stock Xen and xenio."""

from collections.abc import Sequence

from xenio.columns import align
from xenio_build.config import BUILD

from .figures import LEGEND, MEANINGS, number
from .suite import tables
from .suite.plan import Choice
from .suite.results import Results
from .suite.run import draw, make_runs
from .suite.samples import Cell, cells, median, sample

REPORTS = BUILD / "demo"
ROW, WORKLOADS, SIDES = "pvh", ("tcp-in", "udp-out", "ping"), ("stock", "xenio")
FIGURES = ("modelled_cycles", "host_instructions", "throughput", "median_round_trip")
BAR_COLUMNS = 50
HEADING = "One PVH guest at hardware's pace; two LLCs of two CPUs; nothing pinned; one run."


def _compared(results: Results) -> dict[Cell, list[float]]:
    samples = {
        cell: [sample(results, cell, side) for side in SIDES]
        for cell in cells(results, results.rows[0])
        if cell.figure in FIGURES
    }
    return {cell: list(map(median, sides)) for cell, sides in samples.items() if all(sides)}


def _subject(cell: Cell) -> str:
    return f"{tables.title(cell.workload)}, {cell.sched}"


def table(results: Results) -> str:
    rows, above = [["", "", *SIDES, "ratio", ""]], ""
    for cell, (old, new) in _compared(results).items():
        (label, kind, _), subject = MEANINGS[cell.figure], _subject(cell)
        figures = number(old), number(new), f"{new / old:.2f}"
        rows.append([subject * (subject != above), label, *figures, kind])
        above = subject
    return align(rows, "<<>>><")


def plot(results: Results) -> str:
    rows = []
    for cell, sides in _compared(results).items():
        for side, cycles in zip(SIDES, sides, strict=True) if cell.figure == FIGURES[0] else ():
            bar = "#" * round(BAR_COLUMNS * cycles / max(sides))
            rows.append([_subject(cell) * (side == SIDES[0]), side, f"{bar} {number(cycles)}"])
    return f"Modelled cycles a packet; shorter is better\n{align(rows, '<')}"


def report(results: Results) -> str:
    doubts = (each.text() for each in tables.doubts(results))
    return "\n\n".join([HEADING, table(results), LEGEND, plot(results), *doubts])


def run(schedulers: Sequence[str]) -> None:
    path, results = make_runs(Choice([ROW], schedulers, WORKLOADS, SIDES, 1), None, REPORTS)
    print(f"\n{report(results)}\n", flush=True)
    draw(path, results)
