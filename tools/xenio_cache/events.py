"""What the full model counts, and what it costs on a machine."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from .machine import Machine


class Access(IntEnum):
    """The plugin's enum access_kind."""

    NIC_READ = 0
    """A load of a packet's line that the NIC was the last to write."""
    OTHER_READ = 1
    WRITE = 2


class Events(NamedTuple):
    """The plugin's enum event. The first four say where a miss in L1 found its line."""

    l2: int = 0
    llc: int = 0
    remote: int = 0
    memory: int = 0
    prefetched: int = 0
    written_back: int = 0

    @property
    def misses(self) -> int:
        """Accesses that waited for a line from beyond their core's LLC."""
        return self.remote + self.memory

    def stalls(self, machine: Machine) -> int:
        """The cycles that these accesses waited for longer than a hit in L1 does."""
        prices = (
            (self.l2, machine.l2.cycles if machine.l2 else 0),
            (self.llc, machine.llc.cycles),
            (self.remote, machine.remote_cycles),
            (self.memory, machine.memory_cycles),
        )
        return sum(count * (cycles - machine.l1.cycles) for count, cycles in prices)

    def cycles(self, machine: Machine, instructions: int, late_prefetch: bool) -> int:
        """With `late_prefetch`, each prefetched line costs a full miss."""
        waited = self._replace(memory=self.memory + self.prefetched) if late_prefetch else self
        return instructions // machine.issue + waited.stalls(machine)

    def to_json(self) -> dict[str, int]:
        return {**self._asdict(), "misses": self.misses}


def added(parts: Iterable[Events]) -> Events:
    return Events(*map(sum, zip(*parts, strict=True)))
