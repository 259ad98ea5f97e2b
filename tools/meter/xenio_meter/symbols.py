"""Names for code addresses, from a listing in the format of nm and /proc/kallsyms."""

import re
from bisect import bisect_right
from typing import NamedTuple

from .errors import MeterError
from .memory import PAGE_SIZE

LINE = re.compile(r"^([0-9a-f]+) (\S) (\S+)(?:[ \t]+\[(\S+)\])?[ \t\r]*$", re.MULTILINE)
CODE_TYPES = "tTwW"
ENDS_OF_CODE = ("_etext", "_einittext")


class Symbol(NamedTuple):
    name: str
    module: str | None = None


class _Entry(NamedTuple):
    symbol: Symbol
    is_code: bool

    @property
    def rank(self) -> tuple[bool, int]:
        """Of the names for one address, a function's beats a label such as _stext."""
        name = self.symbol.name
        return self.is_code, len(name.lstrip("_")) - len(name)


class SymbolTable:
    def __init__(self, listing: str, source: str):
        self._source = source
        self._by_name: dict[str, int] = {}
        self._entries: dict[int, _Entry] = {}
        for digits, kind, name, module in LINE.findall(listing):
            address = self._by_name[name] = int(digits, 16)
            is_code = kind in CODE_TYPES and name not in ENDS_OF_CODE
            entry = _Entry(Symbol(name, module or None), is_code)
            if entry.rank > self._entries.setdefault(address, entry).rank:
                self._entries[address] = entry
        self._addresses = sorted(self._entries)
        if not self._addresses:
            raise MeterError(f"{source} lists no symbols")
        if self._addresses == [0]:
            raise MeterError(
                f"every address in {source} is zero; read it as root, with kptr_restrict below 2"
            )

    def address(self, name: str) -> int:
        if name not in self._by_name:
            raise MeterError(f"{self._source} has no symbol {name}")
        return self._by_name[name]

    def find(self, address: int) -> Symbol | None:
        """The function that holds an address.

        Listings give no sizes. A function reaches to the next symbol; but the
        last symbol of a module, or of the kernel, only to the end of its page.
        """
        following = bisect_right(self._addresses, address)
        if following == 0:
            return None
        start = self._addresses[following - 1]
        symbol, is_code = self._entries[start]
        is_last = (
            following == len(self._addresses)
            or self._entries[self._addresses[following]].symbol.module != symbol.module
        )
        if not is_code or (is_last and address // PAGE_SIZE != start // PAGE_SIZE):
            return None
        return symbol
