"""`scripts/lab compare`: what a script meters on stock Xen, beside what it meters on xenio."""

import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from xenio import paired
from xenio.columns import align
from xenio_meter import Report

from .errors import LabError
from .options import Options

SIDES = ("stock", "xenio")
KINDS = {
    "instructions": "counted",
    "spinning": "counted",
    "misses": "modelled",
    "cross_llc": "modelled",
    "streamed": "modelled",
    "exits": "counted",
    "stalled": "counted",
    "cycles": "modelled",
}
NOTE = (
    "Each figure is the median of {repeats} boots under emulation. The ratio is xenio's over\n"
    "stock's: the geometric mean of the pairs, with its 95% interval. A dash means too few\n"
    "pairs, or a run that counted none."
)

Figures = dict[tuple[str, str], int]
"""By owner and count."""
Run = Mapping[str, Figures]
"""By the name that the script gave to `lab-meter stop`."""


def figures(report: Report) -> Figures:
    owners = {"total": report.total(), **{owner: report.total(owner) for owner in report.owners}}
    return {
        (owner, count): number
        for owner, counts in owners.items()
        for count, number in counts.to_json().items()
    }


def take_turns(
    options: Options, repeats: int, out: Path, run: Callable[[Options], Run]
) -> tuple[list[Run], list[Run]]:
    """Stock's runs and xenio's. Each goes first in turn, so that a drift favours neither."""
    runs: tuple[list[Run], list[Run]] = ([], [])
    for side in paired.alternate(repeats):
        name = f"{SIDES[side]}-{len(runs[side]) + 1}"
        found = run(replace(options, stock=not side, out=out / name))
        if not found:
            raise LabError("the script metered nothing; use `lab-meter start` and `lab-meter stop`")
        if runs[0] and found.keys() != runs[0][0].keys():
            raise LabError(
                f"the script metered {', '.join(runs[0][0])} in stock-1, "
                f"but {', '.join(found)} in {name}; it must meter the same each time"
            )
        runs[side].append(found)
    return runs


def _rows(stock: Sequence[Figures], xenio: Sequence[Figures]) -> Iterator[list[str]]:
    for owner, count in dict.fromkeys(key for run in (*stock, *xenio) for key in run):
        before, after = ([run.get((owner, count), 0) for run in side] for side in (stock, xenio))
        if not any(before + after):
            continue
        interval = paired.ratio_interval(before, after)
        yield [
            f"{owner} {count}",
            *(f"{statistics.median(side):,.0f}" for side in (before, after)),
            f"{paired.ratio(before, after):.2f}" if all(before + after) else "-",
            "{:.2f} to {:.2f}".format(*interval) if interval else "-",
            KINDS[count],
        ]


def summary(stock: Sequence[Run], xenio: Sequence[Run]) -> str:
    tables = [
        align(
            [
                [name, *SIDES, "ratio", "interval", "kind"],
                *_rows([run[name] for run in stock], [run[name] for run in xenio]),
            ]
        )
        for name in stock[0]
    ]
    return "\n\n".join([*tables, NOTE.format(repeats=len(stock))])
