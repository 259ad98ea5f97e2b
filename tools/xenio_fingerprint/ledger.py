"""The two files of a component: what its paths stand in for, and the versions that were read."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from . import FingerprintError

SECTION = re.compile(r"\[([a-z][a-z0-9-]*(?: [a-z][a-z0-9-]*)*|-)\]")
ENTRY = re.compile(r"((?:[\w-]+/)+[\w-]+\.[ch]) +(@\w+|\w+(?:\?|[:!]\w+(?:,\w+)*)?)", re.ASCII)
RECORD = re.compile(rf"{ENTRY.pattern} (\S+)((?: [0-9a-f]+)+)", re.ASCII)
UNWATCHED = "-"
HEADING = "# Written by scripts/fingerprint: FILE NAME WHERE-IT-WAS-READ, and a hash a statement.\n"

Hashes = tuple[str, ...]


class Subject(NamedTuple):
    """Something of upstream's."""

    file: str
    name: str

    @property
    def title(self) -> str:
        """For people: without what narrows it."""
        return re.sub(r"[?:!].*", "", self.name)

    @property
    def identifier(self) -> str:
        return self.title.removeprefix("@")

    @property
    def is_optional(self) -> bool:
        return self.name.endswith("?")

    @property
    def is_whole(self) -> bool:
        """A definition from end to end, and not chosen statements."""
        return not set(self.name) & set("@:!")


def _lines(path: Path) -> Iterator[tuple[str, str]]:
    """Each that is more than a comment, after the place to name in an error."""
    try:
        text = path.read_text(errors="replace")
    except OSError as error:
        raise FingerprintError(f"cannot read {path}: {error.strerror}") from error
    for number, line in enumerate(text.splitlines(), start=1):
        if words := line.partition("#")[0].split():
            yield f"{path}:{number}", " ".join(words)


class Ledger:
    """NAME.list, which people write, and NAME.hashes beside it."""

    def __init__(self, listing: Path) -> None:
        self._hashes = listing.with_suffix(".hashes")
        self.paths: dict[str, list[Subject]] = {}
        self.versions: dict[Subject, dict[Hashes, str]] = {}
        """Those that are accepted, each with the source in which it was read."""
        self._read_list(listing)
        self.unwatched = self.paths.pop(UNWATCHED, [])
        if empty := [path for path, subjects in self.paths.items() if not subjects]:
            raise FingerprintError(f"{listing} lists nothing for {empty[0]}")
        for where, line in _lines(self._hashes):
            if not (found := RECORD.fullmatch(line)):
                raise FingerprintError(f"{where}: expected FILE NAME SOURCE HASH...")
            versions = self.versions.setdefault(Subject(found[1], found[2]), {})
            versions[tuple(found[4].split())] = found[3]

    def _read_list(self, listing: Path) -> None:
        section: list[list[Subject]] = []
        for where, line in _lines(listing):
            if found := SECTION.fullmatch(line):
                section = [self.paths.setdefault(path, []) for path in found[1].split()]
            elif not (found := ENTRY.fullmatch(line)):
                raise FingerprintError(f"{where}: expected [PATH...] or FILE NAME, not {line!r}")
            elif not section:
                raise FingerprintError(f"{where}: no [PATH...] comes before {found[2]}")
            else:
                for subjects in section:
                    subjects.append(Subject(found[1], found[2]))

    @property
    def subjects(self) -> list[Subject]:
        return list(dict.fromkeys(each for listed in self.paths.values() for each in listed))

    def paths_of(self, subject: Subject) -> list[str]:
        return [path for path, subjects in self.paths.items() if subject in subjects]

    def directories(self) -> set[str]:
        return {str(PurePosixPath(subject.file).parent) for subject in self.subjects}

    def record(self, subject: Subject, hashes: Hashes, source: str) -> None:
        """Accept one more version. Those of what is no longer listed go."""
        source = re.sub(r"[^\w.+~-]", "_", source, flags=re.ASCII)
        self.versions.setdefault(subject, {}).setdefault(hashes, source)
        lines = [
            " ".join([*each, read_in, *version]) + "\n"
            for each in sorted(self.subjects)
            for version, read_in in self.versions.get(each, {}).items()
        ]
        partial = self._hashes.with_suffix(".partial")
        partial.write_text(HEADING + "".join(lines))
        partial.replace(self._hashes)


def outermost(directories: set[str]) -> list[str]:
    """tar fails if it is asked both for a directory and for one inside it."""
    return sorted(
        each for each in directories if not any(each.startswith(f"{d}/") for d in directories)
    )
