"""Names for code addresses, from a listing in the format of nm and /proc/kallsyms."""

import re
from bisect import bisect_right
from typing import NamedTuple

from . import XenoprofError

PAGE_SIZE = 4096
# Xen's own table spells a static function file.c#name, and nm does not.
LINE = re.compile(
    r"^([0-9a-f]+) (\S) (?:[^\s#]+#)?(\S+)(?:[ \t]+\[(\S+)\])?[ \t\r]*$", re.MULTILINE
)
CODE_TYPES = "tTwW"
ENDS_OF_CODE = ("_etext", "_einittext")


class Symbol(NamedTuple):
    name: str
    module: str | None = None


# A listing's line: address in hex, type, name, module or "". Plain tuples, as there are 150,000.
_Line = tuple[str, str, str, str]


def _is_code(line: _Line) -> bool:
    return line[1] in CODE_TYPES and line[2] not in ENDS_OF_CODE


def _rank(line: _Line) -> tuple[bool, int, str]:
    """Of the names for one address the lowest wins, so a function's beats a label like _stext.

    The name settles a tie, because nm, Xen and Linux each list aliases in their own order.
    """
    name = line[2]
    return not _is_code(line), len(name) - len(name.lstrip("_")), name


class SymbolTable:
    error: type[Exception] = XenoprofError

    def __init__(self, listing: str, source: str):
        self._source = source
        self._by_name: dict[str, int] = {}
        self._lines: dict[int, _Line] = {}
        for line in LINE.findall(listing):
            address = self._by_name[line[2]] = int(line[0], 16)
            first = self._lines.setdefault(address, line)
            if first is not line and _rank(line) < _rank(first):
                self._lines[address] = line
        self._addresses = sorted(self._lines)
        if not self._addresses:
            raise self.error(f"{source} lists no symbols")
        if self._addresses == [0]:
            raise self.error(
                f"every address in {source} is zero; read it as root, with kptr_restrict below 2"
            )

    def address(self, name: str) -> int:
        if name not in self._by_name:
            raise self.error(f"{self._source} has no symbol {name}")
        return self._by_name[name]

    def functions(self) -> list[int]:
        """Where each function of the kernel proper starts, from _stext up to _etext."""
        start, end = self.address("_stext"), self.address("_etext")
        return [
            address
            for address in self._addresses
            if start <= address < end and _is_code(line := self._lines[address]) and not line[3]
        ]

    def find(self, address: int) -> Symbol | None:
        """The function that holds an address.

        Listings give no sizes. A function reaches to the next symbol; but the
        last symbol of a module, or of the kernel, only to the end of its page.
        """
        following = bisect_right(self._addresses, address)
        if following == 0:
            return None
        start = self._addresses[following - 1]
        _, _, name, module = line = self._lines[start]
        is_last = (
            following == len(self._addresses)
            or self._lines[end := self._addresses[following]][3] != module
            or end == self._by_name.get("_sinittext")  # a listing of code alone may lack _etext
        )
        if not _is_code(line) or (is_last and address // PAGE_SIZE != start // PAGE_SIZE):
            return None
        return Symbol(name, module or None)
