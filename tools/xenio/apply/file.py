"""Reading the settings file. Nothing here depends on the state of the host."""

import json
import re
from typing import NamedTuple

from .. import XenioError
from ..host import Host
from ..hypervisor import DOMAIN_SETTINGS, RANGES
from ..settings import check_key, checked_value
from ..sysfs import BYPASS
from ..text import printable
from . import header
from .header import BRIDGE, DOMAIN

FORMAT = "1"
HOST = "host"
SECTION_KEYS = {DOMAIN: DOMAIN_SETTINGS, BRIDGE: ("bridge",)}
MAX_BYTES = 1 << 20
MAX_LINE = 1000
MAX_ERRORS = 10
COMMENT = re.compile("[#;]")


class Setting(NamedTuple):
    kind: str
    name: str
    """All that its section's header lists."""
    key: str
    value: str
    line: int


class File(NamedTuple):
    path: str
    settings: list[Setting]

    def meaning(self) -> dict[tuple[str, str, str], str]:
        """The same for files that differ only in layout."""
        return {(each.kind, each.name, each.key): each.value for each in self.settings}


class _OtherFormat(XenioError):
    """The rest of such a file would only give false errors."""


def _assignment(line: str) -> tuple[str, str]:
    key, equals, value = (part.strip() for part in COMMENT.split(line)[0].partition("="))
    if not equals:
        raise XenioError(f"expected KEY = VALUE, not {key!r}")
    if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
        value = value[1:-1].strip()
    return key.lower(), value.lower()


def _checked(kind: str, key: str, value: str) -> str:
    check_key(key)
    if kind != HOST and key not in SECTION_KEYS[kind]:
        raise XenioError(
            f"a [{kind}] section takes only {' and '.join(SECTION_KEYS[kind])}; "
            f"to set {key} for the host, put it above the first section"
        )
    value = checked_value(key, value, kind == DOMAIN, "in a [domain] section")
    if (kind, value) == (HOST, BYPASS):
        raise XenioError("bypass skips the firewall, so it needs a [bridge NAME] section")
    if key in RANGES and not RANGES[key][0] <= int(value) <= RANGES[key][1]:
        raise XenioError("{} must be from {} to {}, not {}".format(key, *RANGES[key], value))
    return value


class _Parser:
    def __init__(self) -> None:
        self.settings: dict[tuple[str, str, str], Setting] = {}
        # None below a bad header, where there is no telling which keys are right.
        self._section: tuple[str, str] | None = (HOST, "")

    def take(self, line: str, number: int) -> None:
        if not line or COMMENT.match(line):
            return
        if len(line) > MAX_LINE:
            raise XenioError(f"it has more than {MAX_LINE} characters")
        if line.startswith("["):
            self._section = None
            self._section = header.parse(line)
            return
        key, value = _assignment(line)
        if not self._section:
            return
        kind, name = self._section
        if (kind, key) == (HOST, "version"):
            if value != FORMAT:
                raise _OtherFormat(f"this xenio reads version {FORMAT} of the file, not {value!r}")
            return
        value = _checked(kind, key, value)
        first = self.settings.setdefault((kind, name, key), Setting(kind, name, key, value, number))
        if first.value != value:
            raise XenioError(f"{key} is {value} here, but {first.value} on line {first.line}")


def parse(data: bytes, path: str) -> File:
    """The error has a line for each bad line."""
    # A comment may be in any encoding. Files that were joined have a BOM in the middle.
    text = data.decode(json.detect_encoding(data), "replace").replace("\ufeff", "")
    if "\0" in text or len(data) > MAX_BYTES:
        raise XenioError(f"{printable(path)}: expected at most 1 MiB of text, in UTF-8")
    parser, errors = _Parser(), []
    for number, line in enumerate(re.split(r"\r*\n|\r", text), start=1):
        try:
            parser.take(line.strip(), number)
        except XenioError as error:
            errors.append(printable(f"{path}: line {number}: {error}"))
            if isinstance(error, _OtherFormat) or len(errors) == MAX_ERRORS:
                break
    if errors:
        raise XenioError("\n".join(errors))
    return File(path, list(parser.settings.values()))


def read(host: Host, path: str | None = None) -> File:
    """The host's own file may be absent, and then sets nothing."""
    chosen = host.settings_file if path is None else path
    try:
        with open(chosen, "rb") as file:
            return parse(file.read(MAX_BYTES + 1), chosen)
    except OSError as error:
        if path is None and isinstance(error, FileNotFoundError):
            return File(chosen, [])
        raise XenioError(f"cannot read {printable(chosen)}: {error.strerror}") from error
