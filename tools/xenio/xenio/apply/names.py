"""Which section is meant for which domain or bridge.

Xen and Linux tell `web` from `WEB`, and people do not. So a section also fits a name in another
case, but only where nothing else could be meant.
"""

from collections import defaultdict
from collections.abc import Iterable

from .file import DOMAIN, Setting

# `xl migrate` adds these for a while, at each end.
MIGRATING = ("--incoming", "--migratedaway")


def _by_case(names: Iterable[str]) -> dict[str, set[str]]:
    alike = defaultdict(set)
    for name in names:
        alike[name.casefold()].add(name)
    return alike


class Sections:
    """The sections of one kind, matched to the names that exist now."""

    def __init__(self, settings: Iterable[Setting], kind: str, names: Iterable[str]) -> None:
        self._kind = kind
        self._written: dict[str, dict[str, Setting]] = {}
        for each in settings:
            if each.kind == kind:
                self._written.setdefault(each.name, {})[each.key] = each
        self._matched: dict[str, dict[str, Setting]] = {}
        self.absent: list[str] = []
        """A sentence for each section that fits nothing."""
        self.doubts: list[str] = []
        """And for each that would fit something, if it were safe to guess."""
        present, rivals = _by_case(map(self._lasting, names)), _by_case(self._written)
        for name in self._written:
            self._match(name, present[name.casefold()], rivals[name.casefold()])

    def _lasting(self, name: str) -> str:
        if self._kind == DOMAIN and name not in self._written and name.endswith(MIGRATING):
            return name.rpartition("--")[0]
        return name

    def _match(self, name: str, candidates: set[str], rivals: set[str]) -> None:
        section = self._written[name]
        first = next(iter(section.values()))
        none = f"line {first.line} waits: no {self._kind} is named {name}"
        others = " or ".join(sorted(candidates))
        if name in candidates:
            self._matched[name] = section
        elif not candidates:
            self.absent.append(none)
        elif len(candidates) > 1 or len(rivals) > 1:
            self.doubts.append(f"{none}, and it is not safe to take that for {others}")
        else:
            self._matched[others] = section

    def find(self, name: str, key: str) -> Setting | None:
        return self._matched.get(self._lasting(name), {}).get(key)
