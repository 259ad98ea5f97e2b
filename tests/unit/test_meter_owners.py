"""Finding a page's owner, in a small memory that is laid out as Xen lays out its own."""

import struct
from collections import defaultdict
from pathlib import Path

import pytest

from xenio_meter import MeterError
from xenio_meter.image import XenImage
from xenio_meter.symbols import SymbolTable
from xenio_meter.xen import RunningXen

START = 0xFFFF82D040000000
FRAME_TABLE = 0xFFFF82E000000000
DIRECT_MAP = 0xFFFF830000000000
KERNEL = 0xFFFFFFFF81000000
BASE = 0x7F600000
OFFSETS = {
    "_stext": 0x200000,
    "_etext": 0x300000,
    "__note_gnu_build_id_end": 0x300024,
    "xen_phys_start": 0x301000,
    "idle_pg_table": 0x302000,
    "_end": 0x400000,
}
LISTING = "".join(f"{START + offset:x} D {name}\n" for name, offset in OFFSETS.items())
IMAGE = XenImage(Path("xen-syms"), SymbolTable(LISTING, "xen-syms"), bytes(range(1, 21)))
ALLOCATED, FREE = 1 << 63, 3 << 58
FRAMES = 0x600000  # where the frame table's first 2 MiB are


class Machine:
    def __init__(self, frame_table: bool = True):
        self.ram = [range(0x100000, 0x80000000)]
        self._bytes: dict[int, int] = defaultdict(int)
        self._next_page = 0x100000
        self.load(BASE)
        if frame_table:
            self.map(FRAME_TABLE, FRAMES, 21)

    def read(self, address: int, size: int) -> bytes:
        return bytes(self._bytes[address + i] for i in range(size))

    def write(self, address: int, data: bytes) -> None:
        self._bytes.update(enumerate(data, address))

    def load(self, base: int) -> None:
        self.write(base + OFFSETS["__note_gnu_build_id_end"] - 20, IMAGE.build_id)
        self.write(base + OFFSETS["xen_phys_start"], struct.pack("<Q", BASE))

    def allocate(self) -> int:
        self._next_page += 4096
        return self._next_page

    def map(self, virtual: int, physical: int, size_bits: int) -> None:
        table = BASE + OFFSETS["idle_pg_table"]
        for shift in range(39, size_bits, -9):
            slot = table + (virtual >> shift) % 512 * 8
            table = int.from_bytes(self.read(slot, 8), "little") & ~0xFFF or self.allocate()
            self.write(slot, struct.pack("<Q", table | 0x63))
        flags = 1 << 63 | (0x63 if size_bits == 12 else 0xE3)
        self.write(table + (virtual >> size_bits) % 512 * 8, struct.pack("<Q", physical | flags))

    def give(self, frame: int, domid: int, flags: int = ALLOCATED | 1) -> None:
        domain = self.allocate()
        self.write(domain, struct.pack("<HHI", domid, 0xFFFF, 4))
        self.map(DIRECT_MAP + domain, domain, 12)
        self.write(FRAMES + 32 * frame, struct.pack("<QQQII", 0, flags, 0, domain >> 12, 99))


def test_the_same_virtual_address_in_two_domains() -> None:
    machine = Machine()
    machine.give(0x5000, 0)
    machine.give(0x5001, 300)
    xen = RunningXen(machine, IMAGE)
    assert [xen.owner(KERNEL, physical) for physical in (0x5000FFF, 0x5001000)] == [0, 300]


@pytest.mark.parametrize(
    ("virtual", "physical"),
    [(START + 0x200010, BASE + 0x200010), (START + 0x3FFFE080, 0x6000080)],
    ids=["text", "stub"],
)
def test_a_guest_may_use_xens_virtual_addresses(virtual: int, physical: int) -> None:
    machine = Machine()
    machine.give(0x5000, 2)
    xen = RunningXen(machine, IMAGE)
    assert (xen.owner(virtual, physical), xen.owner(virtual, 0x5000000)) == ("xen", 2)


@pytest.mark.parametrize(
    ("domid", "flags"),
    [(1, FREE), (1, FREE | ALLOCATED), (1, 0), (0x7FF1, ALLOCATED | 1)],
    ids=["free", "awaits-scrubbing", "xen-heap", "dom-io"],
)
def test_a_page_of_no_real_domain_is_unknown(domid: int, flags: int) -> None:
    machine = Machine()
    machine.give(0x5000, domid, flags)
    assert RunningXen(machine, IMAGE).owner(KERNEL, 0x5000000) == "unknown"


def test_a_page_beyond_the_frame_table_is_unknown() -> None:
    assert RunningXen(Machine(), IMAGE).owner(KERNEL, 0x70000000) == "unknown"


def test_a_stale_copy_of_xen_is_passed_over() -> None:
    machine = Machine()
    machine.load(BASE + 0x400000)
    assert RunningXen(machine, IMAGE).owner(START + 0x200000, BASE + 0x200000) == "xen"


def test_the_symbols_of_another_build_are_refused() -> None:
    other = XenImage(Path("other-syms"), IMAGE.symbols, bytes(range(20)))
    with pytest.raises(MeterError, match="not running the Xen of other-syms"):
        RunningXen(Machine(), other)


def test_another_memory_layout_is_refused() -> None:
    with pytest.raises(MeterError, match="CONFIG_BIGMEM"):
        RunningXen(Machine(frame_table=False), IMAGE)
