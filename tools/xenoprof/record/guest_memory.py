"""Reading a 64-bit guest's kernel by virtual address.

The guest writes its page tables, so they may name any frame, and Xen may refuse it.
"""

import struct
from collections.abc import Iterator
from functools import lru_cache

from xenio.libxen import PAGE_BYTES, ForeignMemory

# Where x86-64 Linux may put itself, and then its modules. One entry of the top table maps it all.
KERNEL_START, KERNEL_END, KERNEL_ALIGN = 0xFFFFFFFF80000000, 0xFFFFFFFFC0000000, 2 << 20
ENTRIES = 512
TABLE = struct.Struct(f"<{ENTRIES}Q")
PRESENT, LARGE = 1, 1 << 7
FRAME_MASK = (1 << 40) - 1
CACHED_PAGES = 1024
FIVE_LEVELS = 1 << 12  # in CR4


def _frame(entry: int) -> int:
    return entry >> 12 & FRAME_MASK


class GuestMemory:
    """`registers` are a vCPU's control registers.

    `isolates` is whether the guest may use page-table isolation, as a PV one cannot.
    """

    def __init__(
        self, memory: ForeignMemory, domid: int, registers: tuple[int, ...], isolates: bool
    ):
        self._memory, self._domid = memory, domid
        self._table = lru_cache(CACHED_PAGES)(self._read_table)
        self._page = lru_cache(CACHED_PAGES)(self._read_page)
        # With page-table isolation, a program's top table follows the kernel's, in an odd frame.
        top, levels = _frame(registers[3]), 2 if registers[4] & FIVE_LEVELS else 1
        for frame in (top & ~1, top) if isolates else (top,):
            self._directory = frame << 12 | PRESENT
            for _ in range(levels):
                self._directory = self._table(self._directory)[-1]
            if any(self._chunks()):
                break

    def _copy(self, entries: list[int]) -> list[bytes | None]:
        """The page that each entry maps."""
        frames = [_frame(entry) for entry in entries if entry & PRESENT]
        pages = iter(self._memory.copy(self._domid, frames) if frames else ())
        return [next(pages) if entry & PRESENT else None for entry in entries]

    def _read_table(self, entry: int) -> tuple[int, ...]:
        return TABLE.unpack(self._copy([entry])[0] or bytes(PAGE_BYTES))

    def _chunk_entry(self, address: int) -> int:
        """The entry for the 2 MiB that hold an address."""
        if not KERNEL_START <= address < 1 << 64:
            return 0
        upper = self._table(self._directory)[address >> 30 & ENTRIES - 1]
        return 0 if upper & LARGE else self._table(upper)[address >> 21 & ENTRIES - 1]

    def _entry(self, address: int) -> int:
        """As if it were of a small page."""
        chunk, index = self._chunk_entry(address), address >> 12 & ENTRIES - 1
        if chunk & LARGE:
            return chunk & ~(KERNEL_ALIGN - PAGE_BYTES) | index << 12
        return self._table(chunk)[index]

    def _chunks(self) -> Iterator[int]:
        chunks = range(KERNEL_START, KERNEL_END, KERNEL_ALIGN)
        return (address for address in chunks if self._chunk_entry(address) & PRESENT)

    def _read_page(self, address: int) -> bytes | None:
        return self._copy([self._entry(address)])[0]

    def read(self, address: int, length: int) -> bytes | None:
        """None if any of it is not mapped."""
        skip = address % PAGE_BYTES
        pages = [self._page(page) for page in range(address - skip, address + length, PAGE_BYTES)]
        return b"".join(filter(None, pages))[skip : skip + length] if all(pages) else None

    def kernel(self) -> Iterator[bytes]:
        """Its image from the start, in large pieces. A page that is not mapped reads as zeros."""
        for start in self._chunks():
            entries = list(map(self._entry, range(start, start + KERNEL_ALIGN, PAGE_BYTES)))
            yield b"".join(page or bytes(PAGE_BYTES) for page in self._copy(entries))
