"""Carrying a plan out, and remembering it: both, or neither."""

import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import groupby

from .. import XenioError, locks
from ..host import Host
from ..settings import Change, commit
from ..signals import ENDING
from ..sysfs import BYPASS
from ..text import printable
from . import plan
from .file import File
from .memory import Memory, save
from .plan import Step
from .targets import survey

# At its end it would put back what the file had just taken away, bypass included.
AB_RUNNING = "`xenio ab` is switching the settings; apply the file once it has ended"


def _write(path: str, step: Step, value: str) -> None:
    try:
        step.target.write(value)
    except XenioError as error:
        where = f"line {step.line}" if step.line else f"putting {step.target.what} back"
        raise XenioError(printable(f"{path}: {where}: {error}")) from error


def _split(steps: list[Step]) -> tuple[list[Step], list[Step]]:
    """The direct ones, and the indirect."""
    direct = [step for step in steps if not step.target.indirect]
    return direct, [step for step in steps if step.target.indirect]


class Keeper:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._news: list[str] = []
        self._warned: set[str] = set()

    @contextmanager
    def _turn(self) -> Iterator[Memory]:
        """No signal breaks into it, and no slow reader of the output prolongs it."""
        with locks.hold(self._host, locks.APPLY):
            before = signal.pthread_sigmask(signal.SIG_BLOCK, ENDING)
            try:
                yield Memory.load(self._host)
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, before)
        while self._news:
            print(printable(self._news.pop(0)), flush=True)

    def _warn(self, warnings: list[str]) -> None:
        """Each once, for as long as it holds."""
        for warning in warnings:
            if warning not in self._warned:
                print(f"xenio: {printable(warning)}", file=sys.stderr, flush=True)
        self._warned = set(warnings)

    def _commit(self, old: Memory, new: Memory, steps: list[Step]) -> Memory:
        """Returns `new`, with the steps' claims."""
        claims = new.claims | {step.target.id: step.claim for step in steps}
        new = Memory(new.file, {id: claim for id, claim in claims.items() if claim})
        changes, news = [], []
        for step in steps:
            what, was = step.target.what, step.target.value
            if step.value != was:
                changes.append(Change(what, partial(_write, new.file.path, step), was, step.value))
                why = f"line {step.line}" if step.line else "no line sets it now"
                news.append(f"{what}: {was} -> {step.value} ({why})")
            elif was == BYPASS and not step.line:
                news.append(f"{what} stays in bypass, since something else set that")
        if new != old:
            record = Change("its record", partial(save, self._host), old.to_json(), new.to_json())
            changes.append(record)
        # The firewall is opened last: never for a file that is refused, and never off the record.
        commit(sorted(changes, key=lambda change: change.new == BYPASS))
        self._news += news
        return new

    def _attempt(self, memory: Memory, steps: list[Step]) -> list[str]:
        """Returns the refusals. One does not hold up the other guests and bridges."""
        direct, indirect = _split(steps)
        by_owner = groupby(direct, lambda step: (step.target.kind, step.target.identity))
        refusals = []
        for batch in [list(owned) for _, owned in by_owner] + [[step] for step in indirect]:
            try:
                memory = self._commit(memory, memory, batch)
            except XenioError as error:
                skipped = " and ".join(step.target.what for step in batch)
                refusals.append(f"{error}; skipping {skipped}")
        return refusals

    def accept(self, file: File, again: bool) -> None:
        """Put a file in force, or leave the last one in force.

        A line that reaches its target indirectly is only attempted, so that a guest which happens
        to fit it cannot cost the host every other setting.
        """
        with self._turn() as memory, ExitStack() as stack:
            if again or file.meaning() != memory.file.meaning():
                stack.enter_context(locks.hold(self._host, locks.AB, AB_RUNNING))
            found = survey(self._host, file.settings)
            direct, indirect = _split(list(plan.steps(found.targets, memory.claims, again)))
            claims = plan.surviving(found.targets, memory.claims)
            refusals = self._attempt(self._commit(memory, Memory(file, claims), direct), indirect)
            self._news += found.absent
        self._warn([f"{file.path}: {doubt}" for doubt in found.doubts] + refusals)

    def _extend(self, memory: Memory) -> list[str]:
        """Returns the warnings."""
        file = memory.file
        found = survey(self._host, file.settings)
        warnings = [f"{file.path}: {doubt}" for doubt in found.doubts]
        claims = plan.surviving(found.targets, memory.claims)
        memory = self._commit(memory, Memory(file, claims), [])
        steps = list(plan.steps(found.targets, claims, again=False))
        return warnings + self._attempt(memory, steps)

    def catch_up(self) -> None:
        """Give the file in force to whatever is new."""
        with self._turn() as memory:
            warnings = self._extend(memory) if memory.file.settings or memory.claims else []
        self._warn(warnings)
