"""What the manual and the README say of a results file."""

import re
from collections.abc import Iterator

from xenio_lab import LabError, Options

from .figures import MEANINGS, number
from .suite import checks, tables
from .suite.results import Results
from .suite.rows import DATAPATH, SWITCHES, Row
from .suite.samples import Cell, Ratio, cells, median, ratio, sample
from .suite.targets import MAIN_FIGURES
from .table import Table

SCHED = Options.sched
RIVALS = {"stock": "stock Xen", "tuned": "stock Xen tuned by hand", "kvm": "KVM"}
MEAN = "Geometric mean"
TIMINGS = ("throughput", "median_round_trip", "p99_round_trip")
README_BLOCK = re.compile(r"(<!-- headline -->\n).*?(<!-- end of headline -->)", re.DOTALL)
INTRODUCTION = """# Results

<!-- Generated from results.json by `scripts/tool xenio_bench.headline`. -->

**No figure here is from hardware.** [benchmark.md](benchmark.md) has the method.
A ratio is xenio's figure over its rival's, with its 95% interval.

![Modelled cycles of xenio against each rival, by workload](figures/headline.svg)"""


def ratios(results: Results) -> dict[str, list[Ratio]]:
    """For each headline workload and for their mean, xenio's cycles over each rival's."""
    if checks.measured(results, DATAPATH, SCHED) != list(DATAPATH.contenders) or not results.rate:
        raise LabError("the results lack some of the runs of a default `make bench`")
    every = checks.cycles(DATAPATH, SCHED)
    groups = {tables.title(cell.workload): [cell] for cell in every} | {MEAN: every}
    return {
        label: [found for rival in RIVALS if (found := ratio(results, group, rival, "xenio"))]
        for label, group in groups.items()
    }


def _medians(results: Results, cell: Cell) -> list[str]:
    return [number(median(sample(results, cell, each))) for each in DATAPATH.contenders]


def _headline(results: Results) -> Iterator[Table]:
    lines = [["Workload", *(f"Against {name}" for name in RIVALS.values())]]
    lines += [[label, *map(str, found)] for label, found in ratios(results).items()]
    yield Table("The headline", f"Modelled cycles a packet: four PVH guests, {SCHED}.", lines)
    for title, note, figures in (
        ("Cycles", "Modelled, for a packet.", ["modelled_cycles"]),
        ("Speed", "Timed under emulation, in the nested host's time.", TIMINGS),
    ):
        lines = [["Workload", "Figure", *DATAPATH.contenders]]
        lines += [
            [tables.title(cell.workload), MEANINGS[cell.figure].label, *_medians(results, cell)]
            for cell in cells(results, DATAPATH)
            if cell.figure in figures
        ]
        yield Table(title, note, lines)


def _switches(results: Results) -> Iterator[Table]:
    every = checks.cycles(SWITCHES, SCHED)
    lines = [["Switch", *(tables.title(cell.workload) for cell in every), MEAN]]
    for name in checks.measured(results, SWITCHES, SCHED):
        if name != "xenio" and (mean := ratio(results, every, name, "xenio")):
            found = (ratio(results, [cell], name, "xenio") for cell in every)
            values = (f"{each.value:.2f}" for each in found if each)
            lines.append([f"`{name.removeprefix('no-')}`", *values, str(mean)])
    if lines[1:]:
        note = "Modelled cycles with everything on, over those with one switch off: two PVH guests."
        yield Table("What each switch is worth", note, lines)


def _telling(results: Results, row: Row) -> list[Cell]:
    """Under the meter those are cycles, and the lines that cross where placements compete."""
    if not tables.is_metered(results, row):
        figures = set(MAIN_FIGURES)
    elif "no-cosched" in row.contenders:
        figures = {"modelled_cycles", "cross_llc_lines"}
    else:
        figures = {"modelled_cycles"}
    return [cell for cell in cells(results, row) if cell.figure in figures]


def _other_rows(results: Results) -> Iterator[Table]:
    lines = [["Row", "Workload", "Figure", "Kind", "xenio's", "Over its rivals'"]]
    for row in results.rows:
        if row.name == DATAPATH.name or row.title == SWITCHES.title:
            continue
        rivals = [each for each in row.contenders if each != "xenio"]
        for cell in _telling(results, row):
            found = {each: ratio(results, [cell], each, "xenio") for each in rivals}
            if against := "; ".join(f"{name} {it}" for name, it in found.items() if it):
                label, kind, _ = MEANINGS[cell.figure]
                subject = (
                    f"{row.title} (`{row.name}`)",
                    f"{tables.title(cell.workload)}, {cell.sched}",
                )
                own = number(median(sample(results, cell, "xenio")))
                lines.append([*subject, label, kind, own, against])
    if lines[1:]:
        yield Table("Other rows", "Each varies one thing. Costs are for a packet.", lines)


def page(results: Results) -> str:
    parts = (
        *_headline(results),
        *_switches(results),
        *_other_rows(results),
        *tables.summary(results),
    )
    sections = (f"## {each.title}\n\n{each.markdown()}" for each in parts)
    return "\n\n".join([INTRODUCTION, *sections]) + "\n"


def readme(results: Results, text: str) -> str:
    found = ratios(results)
    lines = [["Against", *found]]
    for place, name in enumerate(RIVALS.values()):
        lines.append([name, *(f"{each[place].value:.2f}" for each in found.values())])
    note = "xenio's modelled cycles for a packet, as a share of each rival's; lower is better."
    table = Table("", note, lines).markdown()
    return README_BLOCK.sub(lambda block: f"{block[1]}{table}\n{block[2]}", text)
