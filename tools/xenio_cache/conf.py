"""Files of `[section]` and `key = value` lines, whose errors name the line."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from .errors import MeterError

TOP = ""  # the section of the keys that come before any heading
UNITS = {"KiB": 1 << 10, "MiB": 1 << 20}


class _Value(NamedTuple):
    line: int
    text: str


def _title(section: str) -> str:
    return f"[{section}]" if section else "the top of the file"


class Conf:
    def __init__(self, path: Path):
        self._path = path
        self._headings = {TOP: 1}
        self._values: dict[tuple[str, str], _Value] = {}
        try:
            text = path.read_text(encoding="utf-8-sig")
        except OSError as error:
            raise MeterError(f"cannot read {path}: {error.strerror}") from None
        except UnicodeDecodeError as error:
            number = error.object.count(b"\n", 0, error.start) + 1
            raise self._error(number, "this is not UTF-8 text; save the file as UTF-8") from None
        section = TOP
        for number, whole in enumerate(text.split("\n"), 1):
            if line := whole.partition("#")[0].strip():
                section = self._take(number, line, section)

    def _take(self, number: int, line: str, section: str) -> str:
        """Returns the section that the next line is in."""
        if heading := re.fullmatch(r"\[\s*(\S+?)\s*\]", line):
            section = heading[1].lower()
            if (first := self._headings.setdefault(section, number)) != number:
                raise self._error(number, f"[{section}] already began on line {first}")
        elif pair := re.fullmatch(r"([^\s=]+)\s*=\s*(.*)", line):
            key = pair[1].lower()
            first = self._values.setdefault((section, key), _Value(number, pair[2])).line
            if first != number:
                raise self._error(number, f"{key} is already set on line {first}")
        else:
            raise self._error(number, f"expected `key = value` or `[section]`, not {line!r}")
        return section

    def _error(self, line: int, cause: str) -> MeterError:
        return MeterError(f"{self._path}:{line}: {cause}")

    def _value(self, section: str, key: str) -> _Value:
        if section not in self._headings:
            raise MeterError(f"{self._path}: there is no [{section}] section")
        if (section, key) not in self._values:
            raise self._error(self._headings[section], f"{_title(section)} lacks `{key} = ...`")
        return self._values[section, key]

    def __contains__(self, section: str) -> bool:
        return section in self._headings

    def wrong(self, section: str, key: str, cause: str) -> MeterError:
        line, text = self._value(section, key)
        return self._error(line, f"{key} = {text}: {cause}")

    def allow(self, keys: Mapping[str, Collection[str]]) -> None:
        """Refuse any other section or key."""
        for section, line in self._headings.items():
            if section not in keys:
                known = ", ".join(f"[{name}]" for name in keys if name)
                raise self._error(line, f"unknown section [{section}]; there are {known}")
        for (section, key), (line, _) in self._values.items():
            if key not in keys[section]:
                known = ", ".join(keys[section])
                raise self._error(line, f"unknown key {key}; {_title(section)} has {known}")

    def number(self, section: str, key: str, least: int, most: int) -> int:
        text = self._value(section, key).text
        if not re.fullmatch(r"[0-9]{1,9}", text) or not least <= int(text) <= most:
            raise self.wrong(section, key, f"expected a whole number from {least} to {most}")
        return int(text)

    def size(self, section: str, key: str) -> int:
        found = re.fullmatch(r"([0-9]{1,9})\s*([KM]iB)", self._value(section, key).text)
        if not found:
            raise self.wrong(section, key, "expected a whole number of KiB or MiB, like 32 KiB")
        return int(found[1]) * UNITS[found[2]]
