"""The comparison's plots."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure

from ..figures import Json
from . import measures
from .measures import TITLES, Measure, replay_of
from .sweeps import SWEEPS

# A title, a unit, and the segments of a bar, each with its name.
PANELS: list[tuple[str, str, dict[str, Measure]]] = [
    (
        "Misses",
        "lines a packet",
        {"waited for": measures.misses, "prefetched": measures.prefetched},
    ),
    (
        "Write-backs",
        "lines a packet",
        {
            "of packets' lines": measures.packet_written_back,
            "of others": lambda r: measures.written_back(r) - measures.packet_written_back(r),
            "NIC straight to memory": measures.nic_to_memory,
        },
    ),
    (
        "Cycles",
        "a packet",
        {
            "prefetches in time": measures.cycles,
            "more if late": lambda r: measures.late_cycles(r) - measures.cycles(r),
            "NIC's stalls": measures.nic_stalls,
        },
    ),
]
COLOURS = ("#1f5f9e", "#9cc3e6", "#e69f00")


def _bars(axes: Any, replays: Sequence[Json], segments: dict[str, Measure]) -> None:
    ends = [0.0] * len(replays)
    for (name, measure), colour in zip(segments.items(), COLOURS, strict=False):
        lengths = [measure(replay) for replay in replays]
        axes.barh(range(len(replays)), lengths, left=ends, color=colour, label=name)
        ends = [end + length for end, length in zip(ends, lengths, strict=True)]
    for row, end in enumerate(ends):
        axes.text(end, row, f" {end:,.{0 if max(ends) > 999 else 1}f}", va="center", size=8)
    axes.set_xlim(0, 1.2 * max(1, *ends))
    axes.locator_params(axis="x", nbins=5)
    axes.spines[["top", "right"]].set_visible(False)


def per_packet(stored: Json) -> Figure:
    names = stored["compared"]
    figure = Figure(figsize=(12, len(TITLES) * (0.9 + 0.2 * len(names))), layout="constrained")
    grid = figure.subplots(len(TITLES), len(PANELS), sharey=True)
    for row, (workload, title) in zip(grid, TITLES.items(), strict=True):
        replays = [replay_of(stored, workload, name) for name in names]
        for axes, (_, unit, segments) in zip(row, PANELS, strict=True):
            _bars(axes, replays, segments)
            axes.set_xlabel(unit)
        row[0].set_ylabel(title, weight="bold")
    for axes, (title, _, _) in zip(grid[0], PANELS, strict=True):
        axes.legend(
            title=f"{title}, modelled", loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False
        )
    grid[0, 0].set_yticks(range(len(names)), names)
    grid[0, 0].set_ylim(len(names) - 0.4, -0.6)
    return figure


def sweeps(stored: Json) -> Figure:
    figure = Figure(figsize=(12, 6.5), layout="constrained")
    grid = figure.subplots(2, (len(SWEEPS) + 1) // 2)
    for axes, sweep in zip(grid.flat, SWEEPS, strict=False):
        top = 0.0
        for series in sweep.series:
            figures = sweep.figures(stored, series)
            axes.plot([*map(str, sweep.values)], figures, "o-", label=series or "defaults")
            top = max(top, *figures)
        axes.set_title(f"{sweep.policy}\n{TITLES[sweep.workload]}", size=10)
        axes.set(xlabel=f"{sweep.parameter}=", ylabel=sweep.unit, ylim=(0, 1.1 * top or 1))
        axes.spines[["top", "right"]].set_visible(False)
        if len(sweep.series) > 1:
            axes.legend(fontsize=8, loc="upper right")
            axes.set_ylim(top=1.35 * top or 1)  # room for it
    figure.suptitle("One parameter of each policy, modelled")
    return figure
