"""From a choice of rows to the runs that they need, boot by boot."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xenio_lab.pace import HARDWARE_RATE

from .contenders import CONTENDERS, SYSTEMS
from .rows import RIGS, ROWS, Row

REPEATS = 3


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
    rate: float = HARDWARE_RATE
    """The instructions in a nested second."""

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


def _turns(alternating: bool, repeats: int) -> Iterator[tuple[str, range]]:
    """For each boot, its system, and the repeats that it makes."""
    shares = [range(each, each + 1) for each in range(repeats)] if alternating else [range(repeats)]
    return ((system, its) for its in shares for system in SYSTEMS)


def _place(run: Run) -> tuple[int, ...]:
    """A host settles as it runs, so xenio's switches take turns, in one order and then the other.
    The rivals' tunings cannot all be undone."""
    rank = list(CONTENDERS).index(run.contender)
    if CONTENDERS[run.contender].system != "xenio":
        return rank, run.repeat
    return run.repeat, -rank if run.repeat % 2 else rank


def _boots_of_one_host(runs: Sequence[Run], repeats: int) -> Iterator[Boot]:
    runs = sorted(runs, key=_place)
    shared = [run for run in runs if CONTENDERS[run.contender].shares_boots]
    for system, its in _turns(RIGS[runs[0].rig].alternating, repeats):
        yield [r for r in shared if CONTENDERS[r.contender].system == system and r.repeat in its]
    for name, contender in CONTENDERS.items():
        if not contender.shares_boots:
            yield [run for run in runs if run.contender == name]


def boots(choice: Choice, done: Collection[Run] = ()) -> list[Boot]:
    hosts: dict[tuple[str, str], list[Run]] = {}
    for run in choice.runs():
        hosts.setdefault((run.rig, run.sched), []).append(run)
    every = (boot for runs in hosts.values() for boot in _boots_of_one_host(runs, choice.repeats))
    return [left for boot in every if (left := [run for run in boot if run not in done])]
