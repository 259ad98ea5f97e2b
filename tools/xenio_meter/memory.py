"""The physical memory of a paused QEMU machine."""

import re
from pathlib import Path
from typing import NamedTuple, Protocol

from .errors import MeterError
from .qmp import Qmp

PAGE_SHIFT = 12
PAGE_SIZE = 1 << PAGE_SHIFT


class Memory(Protocol):
    @property
    def ram(self) -> list[range]:
        """The physical addresses that are RAM."""

    def read(self, address: int, size: int) -> bytes: ...


class Region(NamedTuple):
    """Some RAM, and where QEMU keeps it in its own memory."""

    physical: int
    size: int
    host: int


class QemuMemory:
    """It keeps the pages that it has read, so it is good for one pause only."""

    def __init__(self, qmp: Qmp, scratch: Path):
        self._qmp = qmp
        self._scratch = scratch.absolute()
        self._pages: dict[int, bytes] = {}
        self.ram = self._find_ram()
        self._hosts = [self._host_address(region.start) for region in self.ram]

    def physical(self, host: int) -> int | None:
        """The physical address of the RAM that QEMU keeps at an address of its own."""
        for region, start in zip(self.ram, self._hosts, strict=True):
            if 0 <= host - start < len(region):
                return region[host - start]
        return None

    def regions(self) -> list[Region]:
        return [
            Region(region.start, len(region), host)
            for region, host in zip(self.ram, self._hosts, strict=True)
        ]

    def read(self, address: int, size: int) -> bytes:
        first, offset = divmod(address, PAGE_SIZE)
        last = (address + size - 1) // PAGE_SIZE
        return b"".join(map(self._page, range(first, last + 1)))[offset : offset + size]

    def _page(self, frame: int) -> bytes:
        if frame not in self._pages:
            self._qmp.execute(
                "pmemsave", val=frame * PAGE_SIZE, size=PAGE_SIZE, filename=str(self._scratch)
            )
            self._pages[frame] = self._scratch.read_bytes()
            self._scratch.unlink()
        return self._pages[frame]

    def _find_ram(self) -> list[range]:
        for view in self._qmp.human("info mtree -f").split("FlatView #"):
            if 'AS "memory",' in view:
                found = re.findall(r"(\w{16})-(\w{16}) \(prio -?\d+, ram\)", view)
                return [range(int(first, 16), int(last, 16) + 1) for first, last in found]
        raise MeterError("QEMU's `info mtree -f` shows no address space named memory")

    def _host_address(self, physical: int) -> int:
        reply = self._qmp.human(f"gpa2hva {physical:#x}")
        if not (found := re.search(r" is (0x[0-9a-f]+)", reply)):
            raise MeterError(f"QEMU cannot locate the RAM at {physical:#x}: {reply.strip()}")
        return int(found[1], 16)
