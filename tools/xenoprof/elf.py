"""The symbols and build ID of an x86-64 ELF file.

This uses struct because pyelftools is ten times slower over a kernel's symbol table.
"""

import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from . import XenoprofError

MAGIC = b"\x7fELF"
# class, byte order, type, machine, offset of the section table, its entries' size and number
FILE_HEADER = struct.Struct("<4xBB10xHH20xQ10xHH2x")
SECTION = struct.Struct("<4xIQ8xQQI20x")
SYMBOL = struct.Struct("<IBxHQ8x")  # name, binding and type, section, address
NOTE = struct.Struct("<III")  # size of the name, size of the value, type

CLASS_64, LITTLE_ENDIAN, EM_X86_64, ET_REL = 2, 1, 62, 1
SHT_SYMTAB, SHT_NOTE = 2, 7
SHF_ALLOC, SHF_EXECINSTR = 2, 4
STT_SECTION, STT_FILE = 3, 4
NT_GNU_BUILD_ID = 3
MAX_NAME_BYTES = 4096  # Linux allows 512


class _Section(NamedTuple):
    kind: int
    flags: int
    offset: int
    size: int
    link: int


class Elf:
    def __init__(self, file: BinaryIO, source: str):
        self._file, self._source = file, source
        self._size = file.seek(0, 2)
        bits, order, kind, machine, table, entry_size, count = FILE_HEADER.unpack(
            self._read(0, FILE_HEADER.size)
        )
        if (bits, order, machine) != (CLASS_64, LITTLE_ENDIAN, EM_X86_64):
            raise XenoprofError(f"{source} is not an x86-64 ELF file; give its System.map")
        if kind == ET_REL:
            raise XenoprofError(
                f"{source} is a module or an object file, which has no addresses yet; "
                "give the guest's /proc/kallsyms"
            )
        if count and entry_size != SECTION.size:
            raise self._damaged()
        entries = self._read(table, count * SECTION.size)
        self._sections = [_Section(*fields) for fields in SECTION.iter_unpack(entries)]

    def _damaged(self) -> XenoprofError:
        return XenoprofError(f"{self._source} is a truncated or damaged ELF file")

    def _read(self, offset: int, size: int) -> bytes:
        if offset + size > self._size:
            raise self._damaged()
        self._file.seek(offset)
        return self._file.read(size)

    def listing(self) -> str:
        """As nm would print it, but all that is not code is data."""
        table = next((each for each in self._sections if each.kind == SHT_SYMTAB), None)
        if not table:
            raise XenoprofError(
                f"{self._source} is stripped; give the guest's /proc/kallsyms, its System.map, "
                "or the vmlinux of its debug package"
            )
        if table.link >= len(self._sections) or table.size % SYMBOL.size:
            raise self._damaged()
        return "".join(sorted(self._lines(table)))

    def _lines(self, table: _Section) -> Iterator[str]:
        strings = self._sections[table.link]
        names = self._read(strings.offset, strings.size)
        letters = {
            number: "tT" if section.flags & SHF_EXECINSTR else "dD"
            for number, section in enumerate(self._sections)
            if section.flags & SHF_ALLOC
        }
        for at, info, section, address in SYMBOL.iter_unpack(self._read(table.offset, table.size)):
            if section in letters and info & 0xF not in (STT_SECTION, STT_FILE):
                if (end := names.find(b"\0", at, at + MAX_NAME_BYTES)) < 0:
                    raise self._damaged()
                name = "_".join(names[at:end].decode(errors="backslashreplace").split())
                if name:
                    yield f"{address:016x} {letters[section][bool(info >> 4)]} {name}\n"

    def build_id(self) -> bytes | None:
        for section in self._sections:
            notes = self._read(section.offset, section.size) if section.kind == SHT_NOTE else b""
            at = 0
            while at + NOTE.size <= len(notes):
                name_size, size, kind = NOTE.unpack_from(notes, at)
                name = at + NOTE.size
                value = name + _padded(name_size)
                if kind == NT_GNU_BUILD_ID and notes[name : name + name_size] == b"GNU\0":
                    return notes[value : value + size]
                at = value + _padded(size)
        return None


def _padded(size: int) -> int:
    return (size + 3) & ~3
