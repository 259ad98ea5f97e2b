"""Who owns a page of code, read from the memory of a paused x86-64 Xen.

This is the only module that knows Xen's memory layout. The constants follow
asm/config.h and asm/mm.h without CONFIG_BIGMEM; CONFIG_DEBUG and NR_CPUS change
none. On x86 Xen does not compress frame numbers, so they index the frame table.
"""

import struct
from typing import Literal

from .errors import MeterError
from .image import XenImage
from .memory import PAGE_SHIFT, Memory

XEN_VIRT_START = 0xFFFF82D040000000
XEN_VIRT_END = XEN_VIRT_START + (1 << 30)
FRAMETABLE_VIRT_START = 0xFFFF82E000000000
DIRECTMAP_VIRT_START = 0xFFFF830000000000
# Xen moves itself to a boundary of this size, as high as it can below the limit.
LOAD_ALIGNMENT = 2 << 20
LOAD_LIMIT = 1 << 32

PAGE_INFO = struct.Struct("<8xQ8xI4x")  # count_info, v.inuse._domain
PGC_ALLOCATED = 1 << 63
PGC_STATE = PGC_STATE_FREE = 3 << 58
DOMID_FIRST_RESERVED = 0x7FF0

PTE_PRESENT = 1 << 0
PTE_SUPERPAGE = 1 << 7
PTE_ADDRESS = (1 << 52) - (1 << PAGE_SHIFT)

Owner = int | Literal["xen", "unknown"]  # a number is a domain's id


def _word(memory: Memory, physical: int, size: int = 8) -> int:
    return int.from_bytes(memory.read(physical, size), "little")


def locate(memory: Memory, image: XenImage) -> int:
    """The physical address of XEN_VIRT_START.

    Xen keeps that in xen_phys_start, which tells the live copy from the one that was loaded.
    """
    own_address = image.symbols.address("xen_phys_start") - XEN_VIRT_START
    size = len(image.build_id)
    build_id = image.symbols.address("__note_gnu_build_id_end") - size - XEN_VIRT_START
    for base in range(LOAD_LIMIT - LOAD_ALIGNMENT, -1, -LOAD_ALIGNMENT):
        if (
            any(base + own_address in region for region in memory.ram)
            and _word(memory, base + own_address) == base
            and memory.read(base + build_id, size) == image.build_id
        ):
            return base
    raise MeterError(f"the machine is not running the Xen of {image.path}")


class RunningXen:
    def __init__(self, memory: Memory, image: XenImage):
        self._memory = memory
        self._symbols = image.symbols
        self._base = locate(memory, image)
        self._text = range(self._physical("_stext"), self._physical("_etext"))
        self._stubs = range(image.symbols.address("_end"), XEN_VIRT_END)
        self._root_table = self._physical("idle_pg_table")
        self._domains: dict[int, int | None] = {}
        if self._translate(FRAMETABLE_VIRT_START) is None:
            raise MeterError(
                "Xen's frame table is not at the usual address; "
                "it is still booting, or was built with CONFIG_BIGMEM"
            )

    def owner(self, virtual: int, physical: int) -> Owner:
        """Physical addresses decide, since a PVH or HVM guest may use any virtual one."""
        if physical in self._text:
            return "xen"
        frame = physical >> PAGE_SHIFT
        if frame not in self._domains:
            self._domains[frame] = self._domain_of(frame)
        if (domid := self._domains[frame]) is not None:
            return domid
        # Xen's system-call and emulation stubs are in heap pages that have no owner.
        return "xen" if virtual in self._stubs else "unknown"

    def _domain_of(self, frame: int) -> int | None:
        page = self._translate(FRAMETABLE_VIRT_START + frame * PAGE_INFO.size)
        if page is None:
            return None
        flags, owner = PAGE_INFO.unpack(self._memory.read(page, PAGE_INFO.size))
        # A free page reuses both the flag and the field for other things.
        if not owner or not flags & PGC_ALLOCATED or flags & PGC_STATE == PGC_STATE_FREE:
            return None
        domain = self._translate(DIRECTMAP_VIRT_START + (owner << PAGE_SHIFT))
        if domain is None:
            return None
        domid = _word(self._memory, domain, 2)  # the first field of struct domain
        return domid if domid < DOMID_FIRST_RESERVED else None

    def _physical(self, symbol: str) -> int:
        return self._base + self._symbols.address(symbol) - XEN_VIRT_START

    def _translate(self, virtual: int) -> int | None:
        address = self._root_table
        for shift in (39, 30, 21, PAGE_SHIFT):
            entry = _word(self._memory, address + 8 * (virtual >> shift & 511))
            if not entry & PTE_PRESENT:
                return None
            address = entry & PTE_ADDRESS
            if entry & PTE_SUPERPAGE:
                break
        within = (1 << shift) - 1
        return address & ~within | virtual & within
