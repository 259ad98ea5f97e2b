"""One workload's plots."""

from collections.abc import Callable, Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from .figures import Json, cycles, events, label, landed, median, policies

Stack = Callable[[Json, str], Sequence[float]]
"""The lengths of a bar's segments, for a result and a policy."""

SHADES = (1.0, 0.35)
INCHES_A_BAR = 0.26


def _lines(part: str) -> Stack:
    return lambda result, policy: [
        median(result, policy, events(event, part)) for event in ("misses", "prefetched")
    ]


def _cycles(result: Json, policy: str) -> list[float]:
    timely, late = (median(result, policy, cycles(late=each)) for each in (False, True))
    return [timely, late - timely]


def _landed(result: Json, policy: str) -> list[float]:
    counts = landed(result, policy)
    return [100 * counts[place] / max(sum(counts.values()), 1) for place in ("core", "llc")]


PANELS: list[tuple[str, str, Stack]] = [
    ("Domain copy", "lines a packet: missed, and prefetched (pale)", _lines("domain_copy")),
    ("User copy", "lines a packet: missed, and prefetched (pale)", _lines("user_copy")),
    ("Cycles", "a packet, and more if prefetches are late (pale)", _cycles),
    (
        "Where a running guest's packets landed",
        "%: its core, and elsewhere in its LLC (pale)",
        _landed,
    ),
]


def _draw(axes: Any, results: Sequence[Json], stack: Stack) -> None:
    names = policies(results[0])
    height = 0.8 / len(names)
    for row, result in enumerate(results):
        for number, policy in enumerate(names):
            middle, left = row - 0.4 + (number + 0.5) * height, 0.0
            for length, shade in zip(stack(result, policy), SHADES, strict=True):
                axes.barh(middle, length, height, left, color=f"C{number}", alpha=shade)
                left += length
    axes.set_yticks(range(len(results)), [label(result) for result in results])
    axes.set_ylim(len(results) - 0.5, -0.5)
    axes.set_xlim(0, 1.05 * max(1, *(sum(stack(each, name)) for each in results for name in names)))
    axes.spines[["top", "right"]].set_visible(False)


def of_workload(results: Sequence[Json]) -> Figure:
    names = policies(results[0])
    inches = 2.4 + 2 * INCHES_A_BAR * len(results) * len(names)
    figure = Figure(figsize=(11, inches), layout="constrained")
    grid = figure.subplots(2, 2, sharey=True)
    for axes, (title, unit, stack) in zip(grid.flat, PANELS, strict=True):
        _draw(axes, results, stack)
        axes.set(title=title, xlabel=unit)
    patches = [Patch(color=f"C{number}", label=name) for number, name in enumerate(names)]
    grid[0, 1].legend(handles=patches, loc="upper left", bbox_to_anchor=(1, 1), title="modelled")
    return figure
