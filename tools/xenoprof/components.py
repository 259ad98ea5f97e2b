"""The components of the network path, and the data file that puts each function in one."""

import re
from functools import cache
from pathlib import Path

from . import XenoprofError
from .symbols import Symbol

COMPONENTS = (
    "driver",
    "buffer management",
    "bridge",
    "backend",
    "event operations",
    "domain copy",
    "frontend",
    "TCP/IP",
    "user copy",
    "application",
    "scheduling",
    "exits",
    "page walks",
    "event injection",
    "system calls",
    "timers",
    "locks",
    "other",
)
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


class Components:
    def __init__(self, text: str, source: str):
        listed: dict[str, dict[str, str]] = {kind: {} for kind in KINDS}
        component = None
        for number, raw in enumerate(text.split("\n"), 1):
            line = raw.partition("#")[0].strip()
            try:
                if line.startswith("["):
                    component = _heading(line)
                elif line:
                    _add(line, component, listed)
            except ValueError as error:
                raise XenoprofError(f"{source}, line {number}: {error}") from None
        self._patterns = {kind: _Patterns(listed[kind]) for kind in KINDS}

    def of(self, symbol: Symbol, in_xen: bool) -> str:
        if symbol.module and (component := self._patterns["module"].find(symbol.module)):
            return component
        name = symbol.name.removeprefix("__pfx_").lstrip("_").partition(".")[0]
        return self._patterns["xen" if in_xen else "linux"].find(name) or "other"


def _heading(line: str) -> str:
    if not line.endswith("]") or line[1:-1] not in COMPONENTS:
        raise ValueError(f"{line} is not a component; there are {', '.join(COMPONENTS)}")
    return line[1:-1]


def _add(line: str, component: str | None, listed: dict[str, dict[str, str]]) -> None:
    kind, _, patterns = (part.strip() for part in line.partition(":"))
    if kind not in KINDS or not patterns:
        raise ValueError("expected [component], or xen:, linux: or module: and then names")
    if not component:
        raise ValueError("a [component] must come first")
    for pattern in patterns.split():
        if not PATTERN.fullmatch(pattern):
            raise ValueError(f"{pattern} can match nothing; use letters, digits, * and inner _")
        if pattern in listed[kind]:
            raise ValueError(f"{pattern} is already under [{listed[kind][pattern]}]")
        listed[kind][pattern] = component


@cache
def standard() -> Components:
    return Components(DATA.read_text(encoding="utf-8-sig", errors="replace"), str(DATA))
