"""xenoprof's symbol tables, so that both tools give an address the same name."""

from xenoprof import symbols
from xenoprof.symbols import Symbol

from .errors import MeterError

__all__ = ["Symbol", "SymbolTable"]


class SymbolTable(symbols.SymbolTable):
    error = MeterError
