"""From a choice of rows to the runs that they need, boot by boot."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .contenders import CONTENDERS
from .rows import RIGS, ROWS, Row

REPEATS = 5


class Run(NamedTuple):
    rig: str
    sched: str
    contender: str
    workload: str
    repeat: int


Boot = list[Run]


@dataclass(frozen=True)
class Choice:
    """What the user asked for. An empty list of schedulers, workloads or contenders is all."""

    names: Sequence[str]
    schedulers: Sequence[str] = ()
    workloads: Sequence[str] = ()
    contenders: Sequence[str] = ()
    repeats: int = REPEATS

    def rows(self) -> list[Row]:
        return [row for row in ROWS if row.name in self.names]

    def runs(self) -> list[Run]:
        every = (
            Run(row.rig, sched, contender, workload, repeat)
            for row in self.rows()
            for sched in self.schedulers or row.schedulers
            for contender in row.contenders
            for workload in row.workloads
            for repeat in range(self.repeats)
            if contender in (self.contenders or CONTENDERS)
            and workload in (self.workloads or row.workloads)
        )
        return list(dict.fromkeys(every))


def _turns(alternating: bool, repeats: int) -> Iterator[tuple[bool, range]]:
    """For each boot, whether it is of stock Xen, and the repeats that it makes."""
    first = (repeats + 1) // 2 if alternating else repeats
    for its in (range(first), range(first, repeats)):
        yield True, its
        yield False, its


def _boots_of_one_host(runs: Sequence[Run], repeats: int) -> Iterator[Boot]:
    names = list(CONTENDERS)
    runs = sorted(runs, key=lambda run: (names.index(run.contender), run.repeat))
    shared = [run for run in runs if CONTENDERS[run.contender].shares_boots]
    for stock, its in _turns(RIGS[runs[0].rig].alternating, repeats):
        yield [r for r in shared if CONTENDERS[r.contender].stock == stock and r.repeat in its]
    for name, contender in CONTENDERS.items():
        if not contender.shares_boots:
            yield [run for run in runs if run.contender == name]


def boots(choice: Choice, done: Collection[Run] = ()) -> list[Boot]:
    hosts: dict[tuple[str, str], list[Run]] = {}
    for run in choice.runs():
        hosts.setdefault((run.rig, run.sched), []).append(run)
    every = (boot for runs in hosts.values() for boot in _boots_of_one_host(runs, choice.repeats))
    return [left for boot in every if (left := [run for run in boot if run not in done])]
