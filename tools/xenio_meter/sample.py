"""One interval's counts by owner and address, and how they get their names."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from . import full
from .counts import Counts
from .report import Report
from .symbols import Symbol, SymbolTable
from .waits import is_wait
from .xen import Owner

USER_SPACE_END = 1 << 47
USER = Symbol("[user]")
STUBS = Symbol("[stubs]")
NO_SYMBOL = Symbol("[no symbol]")


class Site(NamedTuple):
    owner: Owner
    virtual: int
    counts: Counts


@dataclass(frozen=True)
class Sample:
    sites: Sequence[Site]
    xen_symbols: SymbolTable | None
    llc_of_cpu: Sequence[int]
    interval: "full.Interval | None" = None
    """What the full model saw."""
    default_model: bool = True
    entries: Mapping[tuple[Owner, int], int] = field(default_factory=dict)
    """How often a block began, by its owner and address."""

    def _tables(self, kallsyms: Mapping[int, str]) -> dict[Owner, SymbolTable]:
        tables: dict[Owner, SymbolTable] = {"xen": self.xen_symbols} if self.xen_symbols else {}
        parsed: dict[str, SymbolTable] = {}
        for domid, listing in kallsyms.items():
            if listing not in parsed:
                parsed[listing] = SymbolTable(listing, f"the kallsyms of domain {domid}")
            tables[domid] = parsed[listing]
        return tables

    def report(self, names: Mapping[int, str], kallsyms: Mapping[int, str]) -> Report:
        """Both mappings go by domain id, and either may leave a domain out."""
        owners, tables = self._name_owners(names), self._tables(kallsyms)
        symbol_of = partial(_symbol, tables)
        rows: dict[str, dict[Symbol, Counts]] = {
            name: defaultdict(Counts) for name in owners.values()
        }
        for owner, virtual, counts in self.sites:
            symbol = symbol_of(owner, virtual)
            polled = counts.stalled and not is_wait(symbol.name)
            rows[owners[owner]][symbol] += replace(counts, stalled=0) if polled else counts
        with_modules = {owners[domid] for domid in kallsyms if domid in owners}
        more = self.interval.report(self.sites, owners, symbol_of) if self.interval else None
        calls = {
            name: partial(self._calls, owner, tables[owner])
            for owner, name in owners.items()
            if owner in tables
        }
        return Report(rows, with_modules, self.llc_of_cpu, more, self.default_model, calls)

    def _calls(self, owner: Owner, table: SymbolTable, function: str) -> int:
        return self.entries.get((owner, table.address(function)), 0)

    def _name_owners(self, names: Mapping[int, str]) -> dict[Owner, str]:
        every = [site.owner for site in self.sites]
        every += self.interval.owners if self.interval else []
        seen = {owner for owner in every if isinstance(owner, int)}
        owners: dict[Owner, str] = {"xen": "xen", 0: "dom0"}
        for domid in sorted({*names, *seen} - {0}):
            name = names.get(domid, f"dom{domid}")
            taken = name == "unknown" or name in owners.values()
            owners[domid] = f"{name}#{domid}" if taken else name
        owners["unknown"] = "unknown"
        return owners


def _symbol(tables: Mapping[Owner, SymbolTable], owner: Owner, virtual: int) -> Symbol:
    if isinstance(owner, int) and virtual < USER_SPACE_END:
        return USER
    if (table := tables.get(owner)) and (symbol := table.find(virtual)):
        return symbol
    return STUBS if owner == "xen" else NO_SYMBOL
