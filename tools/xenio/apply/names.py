"""Which line is meant for which domain or bridge.

A header is first read as one name, since a guest may be called anything. Xen and Linux tell `web`
from `WEB`, and people do not. So a name also fits one in another case, but only where nothing else
could be meant. Where several sections set a key for one guest, the narrowest wins.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from ..sysfs import BYPASS
from .file import Setting
from .header import (
    DOM0,
    DOM0_UUID,
    DOMAIN,
    IDENTITY,
    NAME,
    PATTERN,
    UNUSABLE,
    Selector,
    literal,
    selectors,
)

# `xl migrate` adds these for a while, at each end.
MIGRATING = ("--incoming", "--migratedaway")
BY_PATTERN, IN_A_LIST, ALONE = range(3)
SYNTAX = "put commas between names, and no quotes around a pattern, whose wildcards are * and ?"


class Fit(NamedTuple):
    """A line that is for some domain or bridge. The greatest wins."""

    narrowness: tuple[int, int]
    by_name: bool
    keeps_firewall: bool
    line: int
    setting: Setting


def _by_case(names: Iterable[str]) -> dict[str, set[str]]:
    alike = defaultdict(set)
    for name in names:
        alike[name.casefold()].add(name)
    return alike


def _glob(pattern: str, names: Iterable[str]) -> set[str]:
    return {name for name in names if fnmatchcase(name.casefold(), pattern.casefold())}


def _fault(selector: Selector, setting: Setting) -> str | None:
    if selector.form == PATTERN and setting.value == BYPASS:
        why = "bypass skips the firewall, so it needs each bridge's name and no pattern"
    elif selector.form == UNUSABLE:
        why = selector.meaning
    else:
        return None
    return f"line {setting.line} is not applied to {selector.text}: {why}"


def faults(settings: Iterable[Setting]) -> list[str]:
    """A sentence for each part of a header that cannot be honoured, on any host."""
    sections = (each for each in settings if each.name)
    found = (_fault(part, each) for each in sections for part in selectors(each.kind, each.name))
    return list(filter(None, found))


def needs_uuids(settings: Iterable[Setting]) -> bool:
    parts = (part for each in settings for part in selectors(each.kind, each.name))
    return any(part.form == IDENTITY and part.meaning != DOM0_UUID for part in parts)


class Sections:
    """The sections of one kind, matched to the names that exist now."""

    def __init__(
        self,
        settings: Iterable[Setting],
        kind: str,
        names: Iterable[str],
        uuids: Mapping[str, str] | None = None,
    ) -> None:
        """`uuids` is by name."""
        self._kind = kind
        written: dict[str, list[Setting]] = defaultdict(list)
        for each in settings:
            if each.kind == kind:
                written[each.name].append(each)
        self._headers = _by_case(map(literal, written))
        self._listed = _by_case(part.text for each in written for part in selectors(kind, each))
        self._names = set(map(self._lasting, names))
        self._present = _by_case(self._names)
        self._uuids = {(self._lasting(name), uuid) for name, uuid in (uuids or {}).items()}
        self._uuids.add((DOM0, DOM0_UUID))
        self._fits: dict[tuple[str, str], list[Fit]] = defaultdict(list)
        self.absent: list[str] = []
        """A sentence for each part of a header that fits nothing."""
        self.doubts: list[str] = []
        """And for each that cannot be honoured, or may not do what was meant."""
        for section in written.values():
            self._match(section)
        for (name, _), fits in sorted(self._fits.items()):
            self._check_tie(name, fits)

    def _lasting(self, name: str) -> str:
        written = name in self._headers[name.casefold()]
        if self._kind == DOMAIN and not written and name.endswith(MIGRATING):
            return name.rpartition("--")[0]
        return name

    def _named(self, name: str, rivals: dict[str, set[str]]) -> set[str]:
        candidates = self._present[name.casefold()]
        if name in candidates:
            return {name}
        return candidates if len(candidates) == len(rivals[name.casefold()]) == 1 else set()

    def _selected(self, part: Selector) -> set[str]:
        if part.form == PATTERN:
            return _glob(part.text, self._names - {DOM0})
        named = self._named(part.text, self._listed)
        return named or {name for name, uuid in self._uuids if uuid == part.meaning}

    def _give(
        self, section: list[Setting], names: set[str], narrowness: tuple[int, int], by_name: bool
    ) -> None:
        for each in section:
            fit = Fit(narrowness, by_name, each.value != BYPASS, each.line, each)
            for name in names:
                self._fits[name, each.key].append(fit)

    def _match(self, section: list[Setting]) -> None:
        first = section[0]
        whole, parts = literal(first.name), selectors(self._kind, first.name)
        if named := self._named(whole, self._headers):
            self._give(section, named, (ALONE, 0), by_name=True)
            if parts != [Selector(NAME, whole)]:
                self.doubts.append(
                    f"line {first.line} is only for the {self._kind} that is really named {whole}, "
                    "for as long as there is one; if that is what you mean, quote the name"
                )
            return
        for part in parts:
            if fault := _fault(part, first):
                self.doubts.append(fault)
            elif not (names := self._selected(part)):
                self._wait(part, first.line)
            elif part.form == PATTERN:
                fixed = len(re.sub("[*?]", "", part.text))
                self._give(section, names, (BY_PATTERN, fixed), by_name=False)
            else:
                narrowness = (ALONE if len(parts) == 1 else IN_A_LIST, 0)
                self._give(section, names, narrowness, by_name=False)

    def _loosely(self, text: str) -> set[str]:
        """What it fits without its quotes, as a list of another style, or as a regex."""
        words = re.sub(r"\.[*+]", "*", re.sub(r"[\s;|&()^$]+", ",", text))
        return {name for part in selectors(self._kind, words) for name in self._selected(part)}

    def _wait(self, part: Selector, line: int) -> None:
        verb = {NAME: "is named", PATTERN: "fits", IDENTITY: "has the UUID"}[part.form]
        none = f"line {line} waits: no {self._kind} {verb} {part.text}"
        unsafe = f"{none}, and it is not safe to take that for"
        if alike := self._present[part.text.casefold()]:
            self.doubts.append(f"{unsafe} {' or '.join(sorted(alike))}")
        elif near := self._loosely(part.text):
            self.doubts.append(f"{unsafe} {', '.join(sorted(near))}; {SYNTAX}")
        elif part.form == PATTERN and _glob(part.text, self._names):
            self.absent.append(f"{none}; a pattern fits guests only, and not {DOM0}")
        elif part.form == IDENTITY:
            self.absent.append(f"{none}; a guest keeps its UUID only if its config has uuid=")
        else:
            self.absent.append(none)

    def _check_tie(self, name: str, fits: list[Fit]) -> None:
        best = max(fits)
        for other in fits:
            if other.narrowness == best.narrowness and other.setting.value != best.setting.value:
                self.doubts.append(
                    f"line {other.line} is not applied to {name}: line {best.line} fits it as "
                    f"closely, and sets {best.setting.key} to {best.setting.value}"
                )

    def choose(self, name: str, key: str) -> tuple[Setting | None, bool]:
        """The line, and whether it fits by way of a pattern, a list, a UUID or an alias."""
        best = max(self._fits.get((self._lasting(name), key), ()), default=None)
        return (best.setting, not best.by_name) if best else (None, False)

    def find(self, name: str, key: str) -> Setting | None:
        return self.choose(name, key)[0]
