"""A profile with names: samples by domain, vCPU, symbol and component. This is the Python API."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

from xenio.text import printable

from . import XenoprofError, components, reader
from .profile import IDLE, KERNEL_MODE, USER_MODE, XEN, XEN_MODE, Header, Totals
from .symbols import Symbol, SymbolTable
from .text import valid

USER = Symbol("[user]")
UNKNOWN = Symbol("[unknown]")
LEVELS = {KERNEL_MODE: "kernel", USER_MODE: "user", XEN_MODE: "xen"}
RESERVED_NAMES = ("xen", "dom0", "idle", "unknown")
# What tells one row from another, in each view.
KEYS = {
    "symbol": ("owner", "symbol", "module", "component"),
    "domain": ("domain",),
    "component": ("component",),
    "vcpu": ("domain", "vcpu"),
}
TIMES = {"running": "running_ns", "queueing": "queued_ns", "capped": "capped_ns"}

Row = dict[str, Any]


class Site(NamedTuple):
    domain: str  # where the sample was taken; "xen" for Xen's idle domain
    level: str  # one of LEVELS
    component: str
    module: str | None
    symbol: str

    @property
    def owner(self) -> str:
        return "xen" if self.level == "xen" else self.domain

    @property
    def frames(self) -> dict[str, str]:
        """What stands in for a call stack: printable names by field, outermost first."""
        fields = self._asdict() | {"module": self.module and f"[{self.module}]"}
        return {field: printable(name) for field, name in fields.items() if name}


@dataclass(frozen=True)
class Profile:
    header: Header
    totals: Totals
    names: dict[int, str]  # by domid, all different
    sites: Counter[Site]
    without_symbols: list[str]  # owners whose code was sampled, and has no names
    recorded: int  # samples in the file, also after only()
    packets: int
    by_vcpu: Counter[tuple[int, int]]  # samples, by domid and vCPU
    chosen: str | None = None

    @property
    def samples(self) -> int:
        return self.sites.total()

    def only(self, domain: str) -> "Profile":
        """What ran in a domain, Xen's work for it included; or all of Xen's, for "xen"."""
        domids = {str(domid): domid for domid in self.names}
        domids |= {printable(name): domid for domid, name in self.names.items()}
        if (domid := domids.get(printable(domain))) is None:
            there = ", ".join(self.names.values())
            raise XenoprofError(f"no domain is named {domain}; there are {there}")
        name = self.names[domid]
        sites = {site: n for site, n in self.sites.items() if name in (site.domain, site.owner)}
        own_vifs = (vif for vif in self.totals.vifs if domid in (vif.domid, 0, IDLE))
        return replace(
            self,
            sites=Counter(sites),
            without_symbols=[each for each in self.without_symbols if each in (name, "xen")],
            packets=sum(vif.rx_packets + vif.tx_packets for vif in own_vifs),
            chosen=name,
        )

    def owners(self) -> dict[str, int]:
        """Samples by whose code ran: Xen, then the domains, also those with none."""
        counts = dict.fromkeys(self.names.values(), 0)
        for site, samples in self.sites.items():
            counts[site.owner] += samples
        return counts

    def cost(self, samples: int) -> Row:
        seconds = samples / self.header.rate
        return {
            "samples": samples,
            "share": samples / self.recorded if samples else 0.0,
            "seconds": seconds,
            "ns_per_packet": seconds * 1e9 / self.packets if self.packets else None,
        }

    def rows(self, by: str = "symbol") -> list[Row]:
        """As in the JSON report: components in the path's order, the others largest first."""
        if by not in KEYS:
            raise XenoprofError(f"there is no view by {by}; there are {', '.join(KEYS)}")
        if by == "domain":
            return _largest_first(self._domain_rows())
        if by == "vcpu":
            return _largest_first(self._vcpu_rows())
        counts = Counter({(each,): 0 for each in components.COMPONENTS if by == "component"})
        for site, samples in self.sites.items():
            counts[tuple(getattr(site, key) for key in KEYS[by])] += samples
        rows = (dict(zip(KEYS[by], key, strict=True)) | self.cost(n) for key, n in counts.items())
        return list(rows) if by == "component" else _largest_first(rows)

    def _domain_rows(self) -> Iterable[Row]:
        levels: Counter[tuple[str, str]] = Counter()
        for site, samples in self.sites.items():
            levels[site.domain, site.level] += samples
        owners = self.owners()
        for domid, name in self.names.items():
            if self.chosen in (None, name, "xen") or domid == IDLE:
                yield {
                    "domain": name,
                    "domid": None if domid == IDLE else domid,
                    **self.cost(owners[name]),
                    **{level: levels[name, level] for level in LEVELS.values()},
                }

    def _vcpu_rows(self) -> Iterable[Row]:
        """Xen's work for a vCPU counts as that vCPU's. The idle domain's vCPUs are CPUs."""
        times = {vcpu[:2]: vcpu for vcpu in self.totals.vcpus or () if vcpu.domid in self.names}
        for domid, number in sorted({*times, *self.by_vcpu}):
            if self.chosen in (None, name := self.names[domid]):
                vcpu = times.get((domid, number))
                yield {
                    "domain": name,
                    "domid": None if domid == IDLE else domid,
                    "vcpu": number,
                    **self.cost(self.by_vcpu[domid, number]),
                    **{key: vcpu and getattr(vcpu, field) / 1e9 for key, field in TIMES.items()},
                }


def _largest_first(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (-row["samples"], row.get("owner"), row.get("symbol")))


def load(path: str | os.PathLike[str]) -> Profile:
    source = os.fspath(path)
    try:
        with open(path, "rb") as file:
            contents = reader.read(file, source)
    except OSError as error:
        raise XenoprofError(f"cannot read {source}: {error.strerror}") from None
    header, totals = contents.header, contents.totals
    names = _names(header, {*contents.counts, *totals.lost, *totals.ended})
    sites, with_symbols = _sites(contents, names, source)
    sampled = {site.owner for site in sites if site.level != "user"}
    return Profile(
        header,
        totals,
        names,
        sites,
        without_symbols=sorted(sampled - with_symbols),
        recorded=sites.total(),
        packets=sum(vif.rx_packets + vif.tx_packets for vif in totals.vifs),
        by_vcpu=contents.by_vcpu,
    )


def _names(header: Header, seen: set[int]) -> dict[int, str]:
    """A guest may have any name, so one that is taken gets its domid, as in the meter."""
    given = {domain.domid: valid(domain.name) for domain in header.domains}
    names = {IDLE: "xen"}
    taken = set(RESERVED_NAMES)
    for domid in sorted({*given, *seen} - {IDLE}):
        name = given.get(domid) or f"dom{domid}"
        while printable(name) in taken:
            name += f"#{domid}"
        names[domid] = name if domid else "dom0"
        taken.add(printable(names[domid]))
    return names


def _sites(
    contents: reader.Contents, names: dict[int, str], source: str
) -> tuple[Counter[Site], set[str]]:
    """The samples by site, and the owners that have symbols."""
    with_symbols = set()

    def table(owner: int) -> SymbolTable | None:
        if owner not in contents.listings:
            return None
        listing = reader.expand(contents.listings[owner], source)
        try:
            symbols = SymbolTable(listing, source)
        except XenoprofError:
            return None  # an empty listing is no reason to lose the rest of a profile
        with_symbols.add("xen" if owner == XEN else names[owner])
        return symbols

    xen = table(XEN)
    component_of = cache(components.standard().of)
    sites: Counter[Site] = Counter()
    for domid, counts in contents.counts.items():
        kernel = table(domid)  # one at a time: each takes tens of megabytes
        for (address, mode), samples in counts.items():
            if mode not in LEVELS:
                raise reader.corrupt(source, f"a sample has mode {mode}")
            level = "xen" if domid == IDLE else LEVELS[mode]
            symbols = xen if level == "xen" else kernel
            symbol = USER if level == "user" else (symbols and symbols.find(address)) or UNKNOWN
            component = component_of(symbol, level == "xen")
            sites[Site(names[domid], level, component, symbol.module, symbol.name)] += samples
    return sites, with_symbols
