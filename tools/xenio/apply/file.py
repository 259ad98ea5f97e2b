"""Reading the settings file. Nothing here depends on the state of the host."""

from typing import NamedTuple

from .. import XenioError, ini
from ..host import Host
from ..hypervisor import DOMAIN_SETTINGS, RANGES
from ..settings import check_key, checked_value
from ..sysfs import BYPASS
from . import header
from .header import BRIDGE, DOMAIN

FORMAT = "1"
HOST = "host"
SECTION_KEYS = {DOMAIN: DOMAIN_SETTINGS, BRIDGE: ("bridge",)}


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


class SettingsParser(ini.Parser):
    TITLE = header.TITLE
    HEADER = "[domain NAME] or [bridge NAME]"
    MAX_LINE = 1000
    MAX_ERRORS = 10

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self._settings: dict[tuple[str, str, str], Setting] = {}
        self._section = (HOST, "")

    def header(self, title: str, line: int) -> None:
        self._section = header.parse(title)

    def pair(self, key: str, value: str, line: int) -> None:
        kind, name = self._section
        if (kind, key) == (HOST, "version"):
            if value != FORMAT:
                raise ini.OtherFormat(
                    f"this xenio reads version {FORMAT} of the file, not {value!r}"
                )
            return
        value = _checked(kind, key, value)
        first = self._settings.setdefault((kind, name, key), Setting(kind, name, key, value, line))
        if first.value != value:
            raise XenioError(f"{key} is {value} here, but {first.value} on line {first.line}")

    def file(self) -> File:
        return File(self.path, list(self._settings.values()))


def parse(data: bytes, path: str) -> File:
    parser = SettingsParser(path)
    parser.parse(data)
    return parser.file()


def read(host: Host, path: str | None = None) -> File:
    """The host's own file may be absent, and then sets nothing."""
    parser = SettingsParser(host.settings_file if path is None else path)
    try:
        parser.read()
    except XenioError as error:
        if path is not None or not isinstance(error.__cause__, FileNotFoundError):
            raise
    return parser.file()
