"""The symbols of a guest's modules, from its kernel's list of them.

struct module differs between kernels, but always begins with its state, its place in the list and
its name. Further on is a pointer to the very next word, where its table of symbols is described.

The guest wrote all of it, so the list may be endless, and any pointer wild.
"""

import re
import struct
from bisect import bisect_left
from collections.abc import Iterable

from xenio.libxen import PAGE_BYTES

from .matching import Reader

LIST_AT, NAME_AT, NAME_BYTES = 8, 24, 56
MODULE = struct.Struct("<160Q")
ELF_SYMBOL = struct.Struct("<IB3xQQ")  # name, kind, address, size
FUNCTION = 2
MOST_MODULES, MOST_SYMBOLS, MOST_NAME_BYTES = 1024, 1 << 18, 128
NAME = re.compile(rb"[\w.$]+(?=\0)")


def _symbols(read: Reader, module: int, most: int) -> tuple[int, int, int] | None:
    """The table's address, its length, and the address of its names."""
    words = MODULE.unpack(read(module, MODULE.size) or bytes(MODULE.size))
    for index, word in enumerate(words[:-3]):
        if word == module + 8 * (index + 1):
            table, count, names = words[index + 1 : index + 4]
            if (
                0 < (count := count & 0xFFFFFFFF) <= most
                and names >= table + count * ELF_SYMBOL.size
            ):
                return table, count, names
    return None


def _name(read: Reader, address: int, most: int) -> str | None:
    """A table's last names may be near the end of what is mapped."""
    found = NAME.match(read(address, most) or read(address, -address % PAGE_BYTES) or b"")
    return found[0].decode() if found else None


def listing(read: Reader, head: int, addresses: Iterable[int]) -> str:
    """As in /proc/kallsyms: the functions that hold these addresses, and a mark where each ends."""
    lines: list[str] = []
    link, left, wanted = head, MOST_SYMBOLS, sorted(addresses)
    for _ in range(MOST_MODULES):
        link = int.from_bytes(read(link, 8) or b"", "little")
        if link in (0, head):
            break
        module = _name(read, link - LIST_AT + NAME_AT, NAME_BYTES)
        if not module or not (found := _symbols(read, link - LIST_AT, left)):
            continue
        table, count, names = found
        left -= count
        symbols = ELF_SYMBOL.iter_unpack(read(table, count * ELF_SYMBOL.size) or b"")
        for name, kind, start, size in symbols:
            if len(lines) > 4 * len(wanted):  # functions that overlap
                return "".join(lines)
            if kind & 0xF != FUNCTION or bisect_left(wanted, start) == bisect_left(
                wanted, start + size
            ):
                continue
            if text := _name(read, names + name, MOST_NAME_BYTES):
                lines.append(f"{start:016x} t {text}\t[{module}]\n")
                lines.append(f"{start + size:016x} t _etext\t[{module}]\n")
    return "".join(lines)
