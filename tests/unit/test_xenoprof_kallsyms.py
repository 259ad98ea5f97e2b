"""Finding a guest's symbols in its memory, whatever the guest has written there."""

import random
import struct
from contextlib import suppress

import pytest

from xenio_build import linux
from xenio_build.config import option
from xenio_build.steps import building
from xenoprof.record import guest_modules, kallsyms
from xenoprof.record.guest_memory import KERNEL_START, GuestMemory
from xenoprof.symbols import Symbol, SymbolTable

TEXT, MODULES, PIECE = 0xFFFFFFFF81000000, 0xFFFFFFFFC0000000, 2 << 20


def pieces(image):
    return (image[start : start + PIECE] for start in range(0, len(image), PIECE))


def aligned(data):
    return data + bytes(-len(data) % 8)


def image_of(names, addresses_first, per_cpu):
    """A kernel whose functions are 32 bytes each, and in which each token is one character."""
    entries = [bytes([len(name)]) + name.encode() for name in names]
    markers = [len(b"".join(entries[:first])) for first in range(0, len(names), 256)]
    offsets = [-1 - 32 * n if per_cpu else 32 * n for n in range(len(names))]
    addresses = aligned(struct.pack(f"<{len(names)}i", *offsets)) + struct.pack("<Q", TEXT)
    parts = [
        struct.pack("<I", len(names)),
        b"".join(entries),
        struct.pack(f"<{len(markers)}I", *markers),
        b"".join(bytes([number or 1, 0]) for number in range(256)),
        struct.pack("<256H", *range(0, 512, 2)),
    ]
    table = b"".join(map(aligned, [addresses, *parts] if addresses_first else [*parts, addresses]))
    decoy = aligned(kallsyms.DIGITS) + random.Random(1).randbytes(PIECE - 50000)
    return decoy + table + bytes(1000)


NAMES = [f"tfunction_{number}" for number in range(9000)] + ["dmodules"]


@pytest.mark.parametrize(
    ("addresses_first", "per_cpu"), [(True, True), (False, True), (False, False)], ids=str
)
def test_each_layout(addresses_first, per_cpu):
    table = kallsyms.find(pieces(image_of(NAMES, addresses_first, per_cpu)))
    sampled = {TEXT + 32 * number + 31: f"function_{number}" for number in (0, 255, 256, 8999)}
    symbols = SymbolTable(table.listing([TEXT - 1, *sampled]), "found")
    assert {address: symbols.find(address).name for address in sampled} == sampled
    assert (table.address_of("modules"), table.address_of("absent")) == (TEXT + 32 * 9000, None)


def test_debians_kernel():
    with building():
        table = kallsyms.find(pieces(linux.fetch(option("KERNEL")).vmlinux.read_bytes()))
    assert f"{TEXT:x} T _stext\n" in table.listing([TEXT]) and table.address_of("modules") > TEXT


def test_a_damaged_table_gives_names_or_nothing():
    image, dice, found = image_of(NAMES, False, True)[PIECE - 50008 :], random.Random(2), 0
    for _ in range(150):
        damaged = bytearray(image[: dice.choice([len(image), dice.randrange(len(image))])])
        for _ in range(dice.choice([1, 30])):
            with suppress(IndexError):
                damaged[-dice.randrange(dice.choice([38500, len(image)]))] = dice.randrange(256)
        if table := kallsyms.find([bytes(damaged)]):
            found += 1
            table.address_of("modules")
            assert table.listing(range(TEXT, TEXT + 300000, 5000)).replace("\n", "").isprintable()
    assert found > 10


def module_memory(following):
    memory = bytearray(8192)
    struct.pack_into("<Q", memory, 0, MODULES + 0x108)  # the list's head
    struct.pack_into("<8xQ8x56s", memory, 0x100, following, b"xen_netfront")
    struct.pack_into("<4Q", memory, 0x300, MODULES + 0x308, MODULES + 0x800, 2, MODULES + 0x900)
    for number, start in enumerate((0x4000, 0x4100)):
        symbol = (1 + 4 * number, 2, MODULES + start, 0x80)
        guest_modules.ELF_SYMBOL.pack_into(memory, 0x800 + 24 * number, *symbol)
    memory[0x900:0x909] = b"\0one\0two\0"

    def read(address, length):
        data = memory[address - MODULES :][:length] if address >= MODULES else b""
        return bytes(data) if len(data) == length else None

    return read


@pytest.mark.parametrize("following", [MODULES, MODULES + 0x108, 5], ids=["ends", "loops", "wild"])
def test_a_modules_functions_end_where_they_end(following):
    listing = guest_modules.listing(module_memory(following), MODULES, [MODULES + 0x4110])
    symbols = SymbolTable(listing, "found")
    found = [symbols.find(MODULES + offset) for offset in (0x4010, 0x4110, 0x4180)]
    assert found == [None, Symbol("two", "xen_netfront"), None]


class Frames(dict):
    def table(self, frame, entries):
        self[frame] = struct.pack("<512Q", *(entries.get(index, 0) for index in range(512)))

    def copy(self, domid, frames):
        return [self.get(frame) for frame in frames]


@pytest.mark.parametrize("cr3", [0x2000, 0x3000], ids=["kernel", "isolated-program"])
def test_small_and_large_pages_are_read_through_the_kernels_tables(cr3):
    frames = Frames({0x200: b"a" * 4096, 0x3FF: b"b" * 4096, 9: b"c" * 4096})
    frames.table(2, {511: 0x4001})
    frames.table(3, {})
    frames.table(4, {510: 0x5001})
    frames.table(5, {8: 0x200081, 9: 0x6001})
    frames.table(6, {0: 0x9001, 1: 0xDEAD001})
    memory = GuestMemory(frames, 1, (0, 0, 0, cr3, 0), isolates=True)
    assert (memory.read(TEXT, 1), memory.read(TEXT + PIECE - 1, 2)) == (b"a", b"bc")
    assert [memory.read(a, 2) for a in (TEXT + PIECE + 4095, KERNEL_START, 0, 2**64 - 1)] == [
        None
    ] * 4
    assert [piece.replace(b"\0", b"")[::4096] for piece in memory.kernel()] == [b"ab", b"c"]


def test_tokens_with_many_spellings_and_no_end_are_searched_at_once():
    table = kallsyms.find(pieces(image_of(NAMES, False, True)))
    table._tokens = [bytes([each]) for each in b"Ddmodule" * 32]
    assert table.address_of("modules") is None
