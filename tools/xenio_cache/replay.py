"""Runs a capture through a machine's caches, under policies. docs/dca.md has them."""

import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from xenio_meter import MeterError

from .dca import PARTS
from .events import Access, Events, added
from .machine import Machine

FORMAT_VERSION = 1


class Parameter(NamedTuple):
    name: str
    default: str
    range: str
    help: str


class Policy(NamedTuple):
    summary: str
    parameters: list[Parameter]


class Cost(NamedTuple):
    """What one function of one owner did."""

    owner: str
    function: str
    part: str
    instructions: int
    """Without spinning, or those that a policy saved."""
    extra_cycles: int
    """What policies charged, beyond the price of the events."""
    events: list[Events]
    """By Access."""


@dataclass
class Replay:
    """What followed the capture's last mark. `owner` and `part` narrow a sum."""

    machine: Machine
    note: str = ""
    settings: dict[str, dict[str, str]] = field(default_factory=dict)
    """Every parameter of each policy that took part."""
    counts: dict[str, dict[str, int]] = field(default_factory=dict)
    """Each policy's own, and those of `nic`."""
    costs: list[Cost] = field(default_factory=list)

    @property
    def packets(self) -> int:
        return self.counts["nic"]["packets"]

    @property
    def owners(self) -> list[str]:
        return sorted({cost.owner for cost in self.costs})

    def _costs(self, part: str | None, owner: str | None) -> list[Cost]:
        for name, kind, known in ((part, "part", PARTS), (owner, "owner", self.owners)):
            if name is not None and name not in known:
                raise MeterError(f"no {kind} is named {name}; there are {', '.join(known)}")
        return [c for c in self.costs if part in (None, c.part) and owner in (None, c.owner)]

    def events(
        self, part: str | None = None, access: Access | None = None, owner: str | None = None
    ) -> Events:
        kinds = Access if access is None else [access]
        return added(cost.events[kind] for cost in self._costs(part, owner) for kind in kinds)

    def instructions(self, part: str | None = None, owner: str | None = None) -> int:
        return sum(cost.instructions for cost in self._costs(part, owner))

    def cycles(
        self, part: str | None = None, late_prefetch: bool = False, owner: str | None = None
    ) -> int:
        """The CPUs', as DcaReport.cycles() has them."""
        events, instructions = self.events(part, owner=owner), self.instructions(part, owner)
        extra = sum(cost.extra_cycles for cost in self._costs(part, owner))
        return events.cycles(self.machine, instructions, late_prefetch) + extra

    def written_back(self) -> int:
        return self.events().written_back + self.counts["nic"]["written_back"]

    def _owner_json(self, owner: str) -> dict[str, Any]:
        return {
            "instructions": {part: self.instructions(part, owner) for part in PARTS},
            "cycles": {part: self.cycles(part, False, owner) for part in PARTS},
            "cycles_late_prefetch": {part: self.cycles(part, True, owner) for part in PARTS},
            "events": {
                part: {
                    access.name.lower(): self.events(part, access, owner).to_json()
                    for access in Access
                }
                for part in PARTS
            },
        }

    def to_json(self) -> dict[str, Any]:
        return {
            "version": FORMAT_VERSION,
            "machine": self.machine.name,
            "note": self.note,
            "settings": self.settings,
            "counts": self.counts,
            "written_back": self.written_back(),
            "owners": {owner: self._owner_json(owner) for owner in self.owners},
        }


def _cost(owner: str, function: str, *numbers: str) -> Cost:
    part, instructions, saved, cycles, *counts = map(int, numbers)
    width = len(Events._fields)
    events = [Events(*counts[kind * width : (kind + 1) * width]) for kind in Access]
    return Cost(owner, function, PARTS[part], instructions - saved, cycles, events)


def _shape(machine: Machine) -> str:
    caches = (machine.l1, machine.l2, machine.llc)
    numbers = [machine.cores, machine.cores_per_llc]
    numbers += [n for cache in caches for n in ((cache.sets, cache.ways) if cache else (0, 0))]
    numbers += [machine.prefetch, machine.l1.cycles, machine.llc.cycles, machine.memory_cycles]
    return " ".join(map(str, numbers))


class Replayer:
    """`program` is xenio-replay, which `xenio_cache.build.replay()` returns."""

    def __init__(self, program: Path):
        self._program = program

    def _rows(self, *arguments: str | Path) -> list[list[str]]:
        try:
            result = subprocess.run([self._program, *arguments], capture_output=True, check=False)
        except OSError as error:
            raise MeterError(f"cannot run {self._program}: {error.strerror}") from None
        if result.returncode:
            cause = result.stderr.decode(errors="replace").strip().partition(": ")[2]
            raise MeterError(cause or f"{self._program} ended with status {result.returncode}")
        return [line.decode(errors="replace").split("\t") for line in result.stdout.splitlines()]

    def policies(self) -> dict[str, Policy]:
        found: dict[str, Policy] = {}
        for kind, *words in self._rows():
            if kind == "policy":
                policy = found[words[0]] = Policy(words[1], [])
            else:
                policy.parameters.append(Parameter(*words))
        return found

    def run(self, capture: Path, machine: Machine, policies: str) -> Replay:
        """`policies` is like `ddio:ways=4,llc=1+header-only`."""
        replay = Replay(machine)
        for row in self._rows(_shape(machine), policies, capture):
            match row:
                case "note", text:
                    replay.note = text
                case "policy", policy:
                    replay.settings[policy] = {}
                case "setting", policy, name, value:
                    replay.settings[policy][name] = value
                case "count", group, name, value:
                    replay.counts.setdefault(group, {})[name] = int(value)
                case "site", *words:
                    replay.costs.append(_cost(*words))
        return replay
