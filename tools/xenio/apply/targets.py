"""Everything that a file could set on the host as it is now, and the line that does."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from .. import XenioError, built_off
from ..host import Host
from ..hypervisor import DOMAIN_SETTINGS, SETTINGS
from ..sysfs import NETBACK_PARAMETERS, Bridges
from .file import HOST, Setting
from .header import BRIDGE, DOMAIN
from .names import Sections, needs_uuids

XEN, NETBACK, NEW_BRIDGES = "xen", "netback", "new-bridges"


class Target(NamedTuple):
    kind: str
    identity: int
    """It lasts through a rename. What is made again, or loaded again, has a new one."""
    key: str
    what: str
    value: str
    write: Callable[[str], None]
    setting: Setting | None
    indirect: bool = False
    """Its line's header is a pattern, a list, a UUID or an alias, and not simply its name."""

    @property
    def id(self) -> str:
        return f"{self.kind} {self.identity} {self.key}"


class Survey(NamedTuple):
    targets: list[Target]
    """In the order in which to write them."""
    absent: list[str]
    doubts: list[str]

    def note(self, sections: Sections) -> Sections:
        self.absent.extend(sections.absent)
        self.doubts.extend(sections.doubts)
        return sections

    def postpone(self, setting: Setting | None, require_module: Callable[[], None]) -> None:
        if not setting:
            return
        try:
            require_module()
            cause = f"the loaded module is too old for {setting.key}"
        except XenioError as error:
            cause = str(error).partition(";")[0]
        self.absent.append(f"line {setting.line} waits: {cause}")


def _uuids(host: Host, names: dict[int, str]) -> dict[str, str]:
    uuids = {}
    try:
        for domid, name in names.items():
            with suppress(FileNotFoundError):  # dom0, or one that has just gone
                uuids[name] = host.open_xenstore().domain_uuid(domid)
    except OSError as error:
        raise XenioError(f"cannot read guests' UUIDs from xenstore: {error.strerror}") from error
    return uuids


def _domains(host: Host, settings: list[Setting], found: Survey) -> None:
    xen = host.hypervisor()
    rows = xen.domains()
    names = host.domain_names(list(rows))
    uuids = _uuids(host, names) if needs_uuids(settings) else {}
    sections = found.note(Sections(settings, DOMAIN, names.values(), uuids))
    for domid, name in names.items():
        for key in DOMAIN_SETTINGS:
            what, value = f"{key} of domain {name}", str(rows[domid][key])
            write, own = partial(xen.set_for_domain, key, domid), sections.choose(name, key)
            found.targets.append(Target(DOMAIN, domid, key, what, value, write, *own))


def _set_default(bridges: Bridges, seen: list[str], mode: str) -> None:
    """The first bridge comes just after the module, and so may be made between look and write."""
    was = bridges.default_mode()
    bridges.set_default_mode(mode)
    for name in set(bridges.names()) - set(seen):
        if (state := bridges.identify(name)) and state[1] == was:
            with suppress(XenioError):  # it has gone again
                bridges.set_mode(name, mode, state[0])


def _bridges(host: Host, settings: list[Setting], default: Setting | None, found: Survey) -> None:
    bridges = host.bridges
    if not (state := bridges.identify_default()):
        for setting in (each for each in settings if each.key == "bridge"):
            found.postpone(setting, bridges.require_xenio)
        return
    names = bridges.names()
    what, write = "the default for new bridges", partial(_set_default, bridges, names)
    found.targets.append(Target(NEW_BRIDGES, state[0], "bridge", what, state[1], write, default))
    sections = found.note(Sections(settings, BRIDGE, names))
    for name in names:
        if state := bridges.identify(name):
            identity, mode = state
            what, own = f"bridge {name}", sections.choose(name, "bridge")
            write_own = partial(bridges.set_mode, name, identity=identity)
            found.targets.append(Target(BRIDGE, identity, "bridge", what, mode, write_own, *own))


def _possible(host: Host, settings: list[Setting], found: Survey) -> list[Setting]:
    """A line for a path that was built off must not keep the others from applying."""
    rows = host.hypervisor().built_off() + host.modules_built_off()
    causes = [(each, built_off.refusal(rows, each.key, each.value)) for each in settings]
    found.absent.extend(f"line {each.line} is left out: {why}" for each, why in causes if why)
    return [each for each, why in causes if not why]


def survey(host: Host, settings: list[Setting]) -> Survey:
    found, xen = Survey([], [], []), host.hypervisor()
    settings = _possible(host, settings, found)
    top = {each.key: each for each in settings if each.kind == HOST}
    values = xen.settings()
    for key in SETTINGS:
        if key in values:
            write = partial(xen.set, key)
            found.targets.append(Target(XEN, 0, key, key, values[key], write, top.get(key)))
        elif key in top:
            found.absent.append(f"line {top[key].line} waits: the hypervisor is too old for {key}")
    _domains(host, settings, found)
    for key in NETBACK_PARAMETERS:
        if state := host.netback.identify(key):
            write = partial(host.netback.set, key=key)
            found.targets.append(Target(NETBACK, state[0], key, key, state[1], write, top.get(key)))
        else:
            found.postpone(top.get(key), host.netback.require_xenio)
    _bridges(host, settings, top.get("bridge"), found)
    return found
