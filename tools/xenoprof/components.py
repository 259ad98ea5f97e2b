"""The components of the network path, and the data file that puts each function in one."""

import re
from functools import cache
from pathlib import Path

from xenio import XenioError, ini

from . import XenoprofError
from .symbols import Symbol

MEANINGS = {
    "driver": "NIC drivers, DMA mapping, and every domain's NAPI, GRO and qdiscs",
    "buffer management": "skbs, and the slab and page allocators",
    "bridge": "the Linux bridge with its filters and fast path, and Open vSwitch",
    "backend": "netback",
    "event operations": "event channels and interrupt delivery, in Xen and Linux",
    "domain copy": "grant copies and maps, with Xen's `memcpy` and page references",
    "frontend": "netfront",
    "TCP/IP": "sockets, protocols, routing and netfilter",
    "user copy": "copies between a kernel and its programs",
    "application": "user code, in any domain",
    "scheduling": "Xen's and Linux's schedulers, context switches and idle loops",
    "exits": "entering and leaving Xen: VM exits, hypercalls, traps and emulated instructions",
    "page walks": "Xen's walks of a guest's page tables and p2m, guest copies, and TLB flushes",
    "event injection": "putting an interrupt into a PVH or HVM guest, with its virtual APIC",
    "system calls": "entering and leaving Linux, and the file layer and polling above a socket",
    "timers": "reading clocks, and setting and running timers",
    "locks": "spinlocks and RCU, in Xen and Linux",
    "other": "the rest, and `[unknown]`",
}
COMPONENTS = tuple(MEANINGS)
KINDS = ("xen", "linux", "module")
DATA = Path(__file__).with_name("components.conf")
PATTERN = re.compile(r"[A-Za-z0-9*][\w*]*|\[user\]")


class _Patterns:
    """Finds the component of the most specific pattern that a name matches."""

    def __init__(self, components: dict[str, str]):
        ranked = sorted(components, key=lambda each: (-len(each.replace("*", "")), "*" in each))
        self._components = [components[pattern] for pattern in ranked]
        # An empty group after each alternative tells which one matched.
        choices = (re.escape(pattern).replace(r"\*", ".*") + "()" for pattern in ranked)
        self._matcher = re.compile("|".join(choices))

    def find(self, name: str) -> str | None:
        found = self._matcher.fullmatch(name)
        return self._components[found.lastindex - 1] if found and found.lastindex else None


class _Parser(ini.Parser):
    COMMENT = "[#]"  # a ; between names must not hide the later ones
    DELIMITER = ":"
    HEADER = "[COMPONENT]"
    PAIR = "xen:, linux: or module: and then names"
    FAILURE = XenoprofError

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.listed: dict[str, dict[str, str]] = {kind: {} for kind in KINDS}
        self._component: str | None = None

    def header(self, title: str, line: int) -> None:
        self._component = {each.lower(): each for each in COMPONENTS}.get(title.lower())
        if not self._component:
            raise XenioError(f"[{title}] is not a component; there are {', '.join(COMPONENTS)}")

    def pair(self, key: str, value: str, line: int) -> None:
        if key not in KINDS or not value:
            raise XenioError(f"expected {self.PAIR}")
        if not self._component:
            raise XenioError("a [component] must come first")
        for pattern in value.split():
            if not PATTERN.fullmatch(pattern):
                raise XenioError(f"{pattern} can match nothing; use letters, digits, * and inner _")
            if pattern in self.listed[key]:
                raise XenioError(f"{pattern} is already under [{self.listed[key][pattern]}]")
            self.listed[key][pattern] = self._component


class Components:
    def __init__(self, path: Path):
        parser = _Parser(path)
        parser.read()
        self._patterns = {kind: _Patterns(parser.listed[kind]) for kind in KINDS}

    def of(self, symbol: Symbol, in_xen: bool) -> str:
        if symbol.module and (component := self._patterns["module"].find(symbol.module)):
            return component
        name = symbol.name.removeprefix("__pfx_").lstrip("_").partition(".")[0]
        return self._patterns["xen" if in_xen else "linux"].find(name) or "other"


@cache
def standard() -> Components:
    return Components(DATA)
