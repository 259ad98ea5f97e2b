"""Whether a symbol file is of the kernel that a guest runs, judged by the guest's memory.

A guest has no agent to ask. An ELF file's build ID is compared with the running kernel's. A list of
symbols has none, so its addresses are tried: in the right build, nearly all begin a function.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from .. import XenoprofError
from ..symbolfile import SymbolFile
from .guest_memory import KERNEL_ALIGN, KERNEL_END, KERNEL_START

# The bytes at a virtual address, or None if any is not mapped.
Reader = Callable[[int, int], bytes | None]

MAX_NOTES_BYTES = 1 << 16
BANDS, TRIES = 8, 32  # a kernel is judged in parts, since two builds may begin alike
MIN_SHARE = 0.8

BEFORE, AFTER = 5, 9
# ftrace's five-byte NOP, perhaps behind an ENDBR or what Linux replaces that with.
ENTRY = re.compile(rb"(\xf3\x0f\x1e\xfa|\x66\x0f\x1f\x00)?\x0f\x1f\x44\x00\x00")
# RET, INT3, NOP, UD2, a JMP, or the end of a long NOP.
EXIT = re.compile(rb"(\xc3|\xcc|\x90|\x0f\x0b|\xe9....|\xeb.|\x1f.{1,2}\x00|\x00{4})\Z", re.DOTALL)
MODULE_LINE = re.compile(r"^([0-9a-f]+) (\S) (\S+)\t\[(\S+)\]\n", re.MULTILINE)


class Match(NamedTuple):
    listing: str
    """At the running kernel's addresses."""
    dropped: list[str]
    """Modules that are not where the file says, and so are not in the listing."""


def _begins_function(read: Reader, address: int) -> bool:
    code = read(address, AFTER)
    if not code or not code.strip(b"\x00\xcc"):
        return False
    return bool(ENTRY.match(code) or EXIT.search(read(address - BEFORE, BEFORE) or b"\xcc"))


def _fits(read: Reader, addresses: Sequence[int], offset: int = 0) -> bool:
    tried = addresses[:: max(len(addresses) // TRIES, 1)][:TRIES]
    hits = sum(_begins_function(read, address + offset) for address in tried)
    return bool(tried) and hits >= MIN_SHARE * len(tried)


def _offset(read: Reader, file: SymbolFile) -> int | None:
    """How far KASLR has moved the kernel, which unmaps everything below itself."""
    linked = file.table.address("_stext") & -KERNEL_ALIGN
    lowest = next((a for a in range(KERNEL_START, KERNEL_END, KERNEL_ALIGN) if read(a, 1)), None)
    if lowest is None:
        return None
    # A PV kernel is never moved, and has what Xen mapped for it below it.
    return 0 if lowest == KERNEL_START else lowest - linked


def _same_build(read: Reader, file: SymbolFile, offset: int) -> bool:
    if file.build_id:
        start, end = map(file.table.address, ("__start_notes", "__stop_notes"))
        return file.build_id in (read(start + offset, min(end - start, MAX_NOTES_BYTES)) or b"")
    functions = file.table.functions()
    size = -(-len(functions) // BANDS) or 1
    bands = [functions[first : first + size] for first in range(0, len(functions), size)]
    return bool(bands) and all(_fits(read, band, offset) for band in bands)


def _misplaced_modules(read: Reader, listing: str) -> set[str]:
    """Modules load elsewhere on each boot."""
    functions = defaultdict(list)
    for address, kind, name, module in MODULE_LINE.findall(listing):
        if kind in "tT" and "." not in name and not name.startswith("__pfx_"):
            functions[module].append(int(address, 16))
    return {module for module, addresses in functions.items() if not _fits(read, addresses)}


def match(read: Reader, file: SymbolFile, source: str, guest: str) -> Match | None:
    """None if no kernel is mapped."""
    offset = _offset(read, file)
    if offset is None:
        return None
    if not _same_build(read, file, offset):
        why = "their build IDs differ" if file.build_id else "its functions are elsewhere"
        raise XenoprofError(
            f"{source} is not of the kernel that {guest} runs: {why}; "
            f"copy /proc/kallsyms from {guest}, as root"
        )
    dropped = _misplaced_modules(read, file.listing)
    moved = file.moved(offset)
    listing = MODULE_LINE.sub(lambda line: "" if line[4] in dropped else line[0], moved)
    return Match(listing, sorted(dropped))
