"""The values of a machine file, each of which can be blamed by its line."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from xenio import XenioError, ini
from xenio_meter.errors import MeterError

TOP = ""  # the section of the keys that come before any heading
UNITS = {"KiB": 1 << 10, "MiB": 1 << 20}


class _Value(NamedTuple):
    line: int
    text: str


def _title(section: str) -> str:
    return f"[{section}]" if section else "the top of the file"


class Conf(ini.Parser):
    FAILURE = MeterError

    def __init__(self, path: Path):
        super().__init__(path)
        self._headings = {TOP: 1}
        self._values: dict[tuple[str, str], _Value] = {}
        self._section = TOP
        self.read()

    def header(self, title: str, line: int) -> None:
        self._section = title.lower()
        if self._section in self._headings:
            first = self._headings[self._section]
            raise XenioError(f"{_title(self._section)} already began on line {first}")
        self._headings[self._section] = line

    def pair(self, key: str, value: str, line: int) -> None:
        first = self._values.setdefault((self._section, key), _Value(line, value)).line
        if first != line:
            raise XenioError(f"{key} is already set on line {first}")

    def _error(self, line: int, cause: str) -> MeterError:
        return MeterError(self.at(line, cause))

    def _value(self, section: str, key: str) -> _Value:
        if section not in self._headings:
            raise MeterError(f"{self.path}: there is no [{section}] section")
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
