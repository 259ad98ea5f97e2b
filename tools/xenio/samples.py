"""Sampled packets. dom0-kernel/trace/trace.bpf.c is the other side."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager

from .libbpf import HOME, BpfObject

PROGRAM = f"{HOME}/trace.bpf.o"
EVERY_MAX = 1_000_000
# An end of a packet's path is a guest's domid, or one of these.
HOST, NIC = 0x7FF0, 0x7FF4
ANY_GUEST = NIC

REQUEST = struct.Struct("=II")
LOST = struct.Struct("=Q")
RECORD = struct.Struct("=6QHHI")
CAPACITY = 16384  # a ringful: a read must end, however fast samples come

Sample = tuple[list[int], int, int, int]
"""Its stamps in ns, with 0 for a step that it did not take; source; target; frames."""


class Sampler:
    def __init__(self, program: BpfObject) -> None:
        self._program = program
        self._take = program.ring("records")

    @property
    def lost(self) -> int:
        return int(*LOST.unpack(self._program.data(".data.lost")))

    def read(self) -> Iterator[Sample]:
        """All that have ended since the last call. It does not wait."""
        for *stamps, source, target, frames in map(RECORD.unpack, self._take(CAPACITY)):
            yield stamps, source, target, frames


@contextmanager
def sampling(every: int, domid: int | None) -> Iterator[Sampler]:
    """Packets are sampled until this ends, or the process does."""
    request = REQUEST.pack(every, ANY_GUEST if domid is None else domid)
    with BpfObject(PROGRAM, ".rodata.request", request) as program:
        sampler = Sampler(program)
        program.attach()
        yield sampler
