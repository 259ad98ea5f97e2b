"""Counts by owner and symbol: totals, JSON and a table."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from xenio.columns import align
from xenoprof import XenoprofError, components

from . import full
from .counts import (
    EXIT_CYCLES,
    LINE_BYTES,
    LLC_BYTES,
    LLC_WAYS,
    MISS_CYCLES,
    PRICES,
    STREAMED_CYCLES,
    Counts,
    total,
)
from .errors import MeterError
from .symbols import Symbol

FORMAT_VERSION = 1
COLUMNS = (
    "instructions",
    "spinning",
    "misses",
    "cross-LLC",
    "streamed",
    "exits",
    "stalled",
    "cycles",
    "share",
)


class Report:
    def __init__(
        self,
        rows: Mapping[str, Mapping[Symbol, Counts]],
        with_modules: Collection[str],
        llc_of_cpu: Sequence[int],
        more: "full.FullReport | None" = None,
        default_model: bool = True,
        calls: Mapping[str, Callable[[str], int]] | None = None,
    ):
        self._calls = calls or {}
        self._default_model = default_model
        self._more = more
        self._rows = rows
        self._with_modules = with_modules
        self._llc_of_cpu = llc_of_cpu

    @property
    def owners(self) -> list[str]:
        """Xen, dom0, the guests by domain id, and "unknown"; also those that ran nothing."""
        return list(self._rows)

    @property
    def dca(self) -> "full.FullReport":
        if not self._more:
            raise MeterError("this meter has no machine, so it did not run the full model")
        return self._more

    def total(self, *owners: str, module: str | None = None) -> Counts:
        """The sum over some owners, or all; with `module`, only of that kernel module's code."""
        chosen = self._choose(owners)
        if module is not None and not any(owner in self._with_modules for owner in chosen):
            raise MeterError(f"cannot find module {module}: no kallsyms for {', '.join(chosen)}")
        return total(
            counts
            for owner in chosen
            for symbol, counts in self._rows[owner].items()
            if module in (None, symbol.module)
        )

    def calls(self, owner: str, function: str) -> int:
        """How often a function's first instruction ran. A copy that was inlined does not count."""
        self._choose([owner])
        if owner not in self._calls:
            raise MeterError(f"cannot find function {function}: no kallsyms for {owner}")
        return self._calls[owner](function)

    def by_component(self, *owners: str) -> dict[str, Counts]:
        """The sum over some owners, or all, in each of xenoprof's components."""
        try:
            mapping = components.standard()
        except XenoprofError as error:
            raise MeterError(str(error)) from None
        sums = dict.fromkeys(components.COMPONENTS, Counts())
        for owner in self._choose(owners):
            for symbol, counts in self._rows[owner].items():
                sums[mapping.of(symbol, in_xen=owner == "xen")] += counts
        return sums

    def _choose(self, owners: Sequence[str]) -> list[str]:
        for owner in owners:
            if owner not in self._rows:
                raise MeterError(f"no owner is named {owner}; there are {', '.join(self.owners)}")
        return [*dict.fromkeys(owners)] or self.owners

    def to_json(self) -> dict[str, Any]:
        return {
            "version": FORMAT_VERSION,
            "model": {
                "llc_of_cpu": list(self._llc_of_cpu),
                "llc_bytes": LLC_BYTES,
                "ways": LLC_WAYS,
                "line_bytes": LINE_BYTES,
                "miss_cycles": MISS_CYCLES,
                "streamed_cycles": STREAMED_CYCLES,
                "exit_cycles": EXIT_CYCLES,
                **({} if self._default_model else {"off": True}),
            },
            "total": self.total().to_json(),
            "owners": {owner: self.total(owner).to_json() for owner in self.owners},
            "components": {name: each.to_json() for name, each in self.by_component().items()},
            "symbols": [
                {"owner": owner, "symbol": symbol.name, "module": symbol.module, **counts.to_json()}
                for owner, symbol, counts in self._ranked()
            ],
            **({"dca": self._more.to_json()} if self._more else {}),
        }

    def summary(self, top: int = 15) -> str:
        everything = self.total()

        def row(label: str, counts: Counts) -> tuple[str, ...]:
            numbers = (f"{number:,}" for number in counts.to_json().values())
            return (label, *numbers, f"{counts.cycles / max(everything.cycles, 1):.1%}")

        table: list[tuple[str, ...]] = [("Owner", *COLUMNS)]
        table += [row(owner, self.total(owner)) for owner in self.owners]
        table.append(row("total", everything))
        if ranked := self._ranked()[:top]:
            table += [(), ("Symbol", *COLUMNS)]
            for owner, (name, module), counts in ranked:
                table.append(row(f"{owner}: {name}" + (f" [{module}]" if module else ""), counts))
        modelled = (
            "Modelled: LLC misses, those served by another LLC, those streamed, and cycles\n"
            f"({PRICES}).\nThe share is of cycles. "
            f"LLCs: {len(set(self._llc_of_cpu))} of {LLC_BYTES >> 20} MiB, {LLC_WAYS}-way."
        )
        return (
            f"{align(table)}\n\n"
            "Counted: instructions, those spent spinning, VM exits, and the spinning that was\n"
            "stalled: it waited for a CPU that the build machine had descheduled.\n"
            + (modelled if self._default_model else "The default cache model is off: no misses.")
            + (f"\n\n{self._more.summary()}" if self._more else "")
        )

    def _ranked(self) -> list[tuple[str, Symbol, Counts]]:
        rows = [(owner, *row) for owner, symbols in self._rows.items() for row in symbols.items()]
        return sorted(rows, key=lambda row: (-row[2].cycles, row[0], row[1].name))
