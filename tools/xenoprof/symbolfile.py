"""A guest's symbols, from a file that the user gives: kallsyms, System.map or ELF."""

import io
import os
import re
from typing import BinaryIO

from . import XenoprofError, elf
from .symbols import SymbolTable

MAX_TEXT_BYTES = 256 << 20
BZIMAGE_MAGIC, BZIMAGE_MAGIC_AT = b"HdrS", 0x202
COMPRESSED = (b"\x1f\x8b", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh", b"PK\x03\x04")
WANTED = "give the guest's /proc/kallsyms, its System.map, or a vmlinux with symbols"

LOOSE_LINE = re.compile(r"\s*(?:0[xX])?([0-9a-fA-F]{1,16})\s+(\S)\s+(\S+)(?:\s+(\[\S+\]))?\s*")
# Debian installs a System.map that only says where the real one is.
DEBIAN_PLACEHOLDER = "The real System.map is in"
# KASLR leaves modules' addresses, absolute values and per-CPU offsets as they are.
KERNEL_ADDRESS = re.compile(r"^[89a-f][0-9a-f]{15}(?= [^aA] \S+$)", re.MULTILINE)


class SymbolFile:
    def __init__(self, listing: str, source: str, build_id: bytes | None = None):
        self.listing = listing
        self.table = SymbolTable(listing, source)
        self.build_id = build_id

    def moved(self, offset: int) -> str:
        """The listing of this kernel when it runs `offset` bytes higher."""
        if not offset:
            return self.listing
        return KERNEL_ADDRESS.sub(
            lambda found: f"{(int(found[0], 16) + offset) % (1 << 64):016x}", self.listing
        )


def load(path: str | os.PathLike[str]) -> SymbolFile:
    source = os.fspath(path)
    try:
        with open(path, "rb") as file:
            return _load(file, source)
    except OSError as error:
        raise XenoprofError(f"cannot read {source}: {error.strerror}") from None


def _load(file: BinaryIO, source: str) -> SymbolFile:
    start = file.read(BZIMAGE_MAGIC_AT + len(BZIMAGE_MAGIC))
    if start.startswith(elf.MAGIC):
        image = elf.Elf(file if file.seekable() else io.BytesIO(start + file.read()), source)
        return SymbolFile(image.listing(), source, image.build_id())
    if not start:
        raise XenoprofError(f"{source} is empty; {WANTED}")
    if start[BZIMAGE_MAGIC_AT:] == BZIMAGE_MAGIC:
        raise XenoprofError(f"{source} is a bzImage, which has no symbol table; {WANTED}")
    if start.startswith(COMPRESSED):
        raise XenoprofError(f"{source} is compressed; unpack it first")
    if b"\0" in start:
        raise XenoprofError(f"{source} is neither text in UTF-8 nor an ELF file; {WANTED}")
    data = start + file.read(MAX_TEXT_BYTES)
    if len(data) > MAX_TEXT_BYTES:
        raise XenoprofError(f"{source} is too large to be a list of symbols; {WANTED}")
    text = data.decode("utf-8-sig", errors="backslashreplace")
    return SymbolFile(_normalise(text, source), source)


def _normalise(text: str, source: str) -> str:
    """Lines that are not symbols are dropped: nm prints some, and so does a console."""
    lines = [
        f"{digits.lower():0>16} {kind} {name}\t{module}\n"
        if module
        else f"{digits.lower():0>16} {kind} {name}\n"
        for found in map(LOOSE_LINE.fullmatch, text.splitlines())
        if found
        for digits, kind, name, module in [found.groups()]
    ]
    if not lines and DEBIAN_PLACEHOLDER in text:
        raise XenoprofError(
            f"{source} is Debian's placeholder; give the guest's /proc/kallsyms, "
            "or the System.map of its kernel's -dbg package"
        )
    if not lines:
        raise XenoprofError(f"{source} has no lines of address, type and name; {WANTED}")
    return "".join(lines)
