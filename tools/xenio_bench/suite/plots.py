"""A row's plot: each contender's median and range, as a share of the first one's median."""

from typing import Any

from matplotlib.figure import Figure

from ..figures import MEANINGS
from .plan import Run
from .results import Results
from .rows import Row
from .samples import Cell, cells, median, sample
from .tables import title

INCHES_A_BAR = 0.22
OWNERS = {"xen_instructions": "Xen", "dom0_instructions": "dom0", "guest_instructions": "guests"}


def _leading(results: Results, row: Row) -> list[Cell]:
    """Each workload's first figure."""
    first: dict[tuple[str, str], Cell] = {}
    for cell in cells(results, row):
        first.setdefault((cell.sched, cell.workload), cell)
    return list(first.values())


def _parts(results: Results, cell: Cell, contender: str) -> dict[str, float]:
    """What the middle run's modelled cycles are made of, if it says."""
    values = sample(results, cell, contender)
    middle = sorted(values, key=values.__getitem__)[len(values) // 2]
    figures = results.runs[Run(cell.rig, cell.sched, contender, cell.workload, middle)]
    if not {*OWNERS, "misses"} <= figures.keys():
        return {}
    owners = {label: figures[name] for name, label in OWNERS.items()}
    charged = 1 - figures.get("stalled", 0) / sum(owners.values())
    return {label: charged * each for label, each in owners.items()} | results.prices.parts(figures)


def _bar(axes: Any, place: int, results: Results, cell: Cell, contender: str, unit: float) -> None:
    values = sample(results, cell, contender)
    if parts := _parts(results, cell, contender):
        left = 0.0
        for colour, (label, cycles) in enumerate(parts.items()):
            length = cycles / sum(parts.values()) * median(values) / unit
            axes.barh(place, length, 0.8, left, color=f"C{colour}", label=label)
            left += length
    else:
        axes.barh(place, median(values) / unit, 0.8, color="C7")
    axes.hlines(place, min(values.values()) / unit, max(values.values()) / unit, "black")


def of_row(results: Results, row: Row) -> Figure:
    leading = _leading(results, row)
    inches = 1 + INCHES_A_BAR * len(leading) * (len(row.contenders) + 1)
    figure = Figure(figsize=(11, inches), layout="constrained")
    axes = figure.subplots()
    labels: list[str] = []
    for cell in leading:
        label, kind, _ = MEANINGS[cell.figure]
        heading = f" {title(cell.workload)}, {cell.sched}: {label}, {kind}"
        axes.text(0, len(labels) + 0.1, heading, va="center", parse_math=False)
        labels.append("")
        measured = {name: v for name in row.contenders if (v := sample(results, cell, name))}
        unit = median(next(iter(measured.values()))) or 1
        for contender in measured:
            _bar(axes, len(labels), results, cell, contender, unit)
            labels.append(contender)
    axes.set_yticks(range(len(labels)), labels)
    axes.tick_params(left=False)
    axes.set(ylim=(len(labels) - 0.4, -0.6), xlim=(0, None))
    axes.set_xlabel("Median, as a share of the first bar's. The line is the range")
    axes.spines[["top", "right"]].set_visible(False)
    handles, names = axes.get_legend_handles_labels()
    if legend := dict(zip(names, handles, strict=True)):
        axes.legend(legend.values(), legend.keys(), loc="upper left", bbox_to_anchor=(1, 1))
    return figure
