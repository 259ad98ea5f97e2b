"""Compares a source tree with a ledger, and tells the compiler which paths may be built."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .definitions import Unreadable, find
from .ledger import Hashes, Ledger, Subject
from .statements import Statement, split

# For each path. A module's report must fit in a page of sysfs.
MAX_REPORTED = 8
STATES = {
    "changed": "has changed",
    "missing": "is missing",
    "unreadable": "cannot be parsed",
    "unrecorded": "has no fingerprint",
}


class Difference(NamedTuple):
    subject: Subject
    state: str
    statements: list[Statement]
    source: str
    """The text of its file."""

    @property
    def hashes(self) -> Hashes:
        return tuple(each.hash for each in self.statements)

    def __str__(self) -> str:
        return f"{self.subject.title} in {self.subject.file} {STATES[self.state]}"


_split = cache(split)


def _examine(ledger: Ledger, subject: Subject, tree: Path) -> Difference | None:
    try:
        source = (tree / subject.file).read_text("utf-8", "surrogateescape")
        statements = find(_split(source), subject.name)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return Difference(subject, "missing", [], "")
    except Unreadable:
        return Difference(subject, "unreadable", [], "")
    if subject.is_optional and not statements:
        return None
    versions = ledger.versions.get(subject, {})
    state = "missing" if not statements else "changed" if versions else "unrecorded"
    difference = Difference(subject, state, statements, source)
    return None if difference.hashes in versions else difference


def compare(ledger: Ledger, tree: Path) -> list[Difference]:
    """`tree` is upstream's, without our patches."""
    return [found for each in ledger.subjects if (found := _examine(ledger, each, tree))]


class Verdict:
    def __init__(self, ledger: Ledger, tree: Path) -> None:
        differences = compare(ledger, tree)
        self.obstacles = {
            path: [each for each in differences if each.subject in subjects]
            for path, subjects in ledger.paths.items()
        }

    def warnings(self) -> Iterator[str]:
        for path, obstacles in self.obstacles.items():
            if obstacles:
                yield f"{path} is built off: {'; '.join(map(str, obstacles))}"

    def header(self) -> str:
        """XENIO_BUILT_ and each path, as 0 or 1; and XENIO_BUILT_OFF, a table of the causes."""
        lines = ["/* Generated: see docs/rebasing.md in xenio. */"]
        rows = [("path", "file", "name", "state")]
        for path, obstacles in self.obstacles.items():
            lines.append(f"#define XENIO_BUILT_{path.upper().replace('-', '_')} {not obstacles:d}")
            for subject, state, *_ in obstacles[:MAX_REPORTED]:
                rows.append((path, subject.file, subject.title, state))
        table = "".join(' \\\n\t"' + r"\t".join(row) + r'\n"' for row in rows)
        return "\n".join([*lines, f"#define XENIO_BUILT_OFF{table}", ""])
