"""`xenio set`: check everything, then make every change or none."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from . import XenioError, built_off
from .host import Host
from .hypervisor import DOMAIN_SETTINGS, DOMAIN_VALUES, SETTINGS
from .sysfs import BRIDGE_MODES, BYPASS, NETBACK_PARAMETERS, NETBACK_VALUES, Bridges, Netback

KEYS = SETTINGS | dict.fromkeys(NETBACK_PARAMETERS, NETBACK_VALUES) | {"bridge": BRIDGE_MODES}
FEATURES = [key for key, values in KEYS.items() if values and "off" in values]
# Each key's default, which Xen or the module holds, and its meaning.
ABOUT = {
    "cosched": ("on", "keep vCPUs that exchange I/O in one last-level cache, or LLC"),
    "steal": ("on", "lend idle vCPUs' credit to their domain's I/O vCPUs; in dom0 alone, unless "
              "a domain has its own `on`"),
    "boost": ("on", "under credit, keep an I/O vCPU ahead of CPU-bound ones just after it wakes"),
    "cosched-rule": ("share", "how an I/O vCPU is recognised"),
    "cosched-events": ("150", "the events in 30 ms that the `events` rule needs"),
    "cosched-followers": ("1024", "the guest vCPUs that an LLC may hold for each backend vCPU"),
    "cosched-wait-us": ("5000", "how long a vCPU queues in its LLC before it may run elsewhere, in "
                        "microseconds"),
    "skip-flush": ("on", "skip the TLB flush after a PV dom0 unmaps grants that it never touched"),
    "fast-rdtsc": ("on", "complete a PV domain's trapped RDTSC without the instruction emulator"),
    "keep-walks": ("on", "reuse Xen's walks of a PVH or HVM guest's page tables while they hold"),
    "halt-in-place": ("on", "under credit2, let a vCPU sleep briefly without leaving its CPU"),
    "netback": ("on", "on every vif, copy small packets, deliver without waking a thread, and "
                "poll one-way streams from a timer"),
    "steer": ("on", "serve a busy guest from its own LLC"),
    "gather": ("on", "take a vif's interrupts on the dom0 vCPU where its packets arrive"),
    "quiet-tx": ("on", "spare a guest the transmit interrupts of a steady flow of ACKs or small "
                 "datagrams"),
    "copy-large": ("on", "copy large packets too, unless they are for another guest"),
    "bridge": ("auto", "the bridge's fast path. `auto` takes it only where that skips no filter. "
               "In `bypass`, forwarded frames skip the firewall, even its rules against spoofing"),
}  # fmt: skip
MAX_DIGITS = 9  # far beyond every range, and still within Xen's integers


class Change(NamedTuple):
    what: str
    write: Callable[[str], None]
    old: str
    new: str


def check_key(key: str) -> None:
    if key not in KEYS:
        raise XenioError(f"unknown key {key!r}; the keys are {', '.join(KEYS)}")


def checked_value(key: str, value: str, per_domain: bool, how: str = "with --domain") -> str:
    """`how` is the way to name a domain."""
    per_domain &= key in DOMAIN_SETTINGS
    choices = DOMAIN_VALUES if per_domain else KEYS[key]
    word = value.lower()
    word = {"yes": "on", "true": "on", "no": "off", "false": "off"}.get(word, word)
    if choices is None:
        if value.isascii() and value.isdigit() and len(value) <= MAX_DIGITS:
            return str(int(value))  # Xen would read a leading zero as octal
        expected = f"a whole number of at most {MAX_DIGITS} digits"
    elif word in choices:
        return word
    else:
        expected = " or ".join(choices)
        if key in DOMAIN_SETTINGS and not per_domain:
            expected += f" (or default, {how})"
    raise XenioError(f"bad value {value!r} for {key}: expected {expected}")


def _parse(assignments: Sequence[str], domain: str | None, bridge: str | None) -> dict[str, str]:
    wanted: dict[str, str] = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise XenioError(f"expected KEY=VALUE, not {assignment!r}")
        check_key(key)
        if key in wanted:
            raise XenioError(f"{key} is given twice")
        wanted[key] = checked_value(key, value, domain is not None)

    if bridge is not None and "bridge" not in wanted:
        raise XenioError("--bridge applies only to the key bridge")
    if bridge is None and wanted.get("bridge") == BYPASS:
        raise XenioError(
            "bridge=bypass needs --bridge: it lets forwarded frames skip the firewall, "
            "so it is chosen for one bridge at a time, and is never the default for new ones"
        )
    if domain is not None:
        # Someone who names a domain does not expect the whole host to change.
        keys = [key for key in wanted if key != "bridge" or bridge is None]
        if not keys or not set(keys) <= set(DOMAIN_SETTINGS):
            raise XenioError(f"--domain applies only to {' and '.join(DOMAIN_SETTINGS)}")
    return wanted


def _xen_changes(host: Host, wanted: dict[str, str], domain: str | None) -> list[Change]:
    xen = host.hypervisor()
    xen.require_xenio()
    if domain is None:
        return [
            Change(key, partial(xen.set, key), xen.get(key), new) for key, new in wanted.items()
        ]
    domains = xen.domains()
    domid = host.find_domain(list(domains), domain)
    return [
        Change(
            f"{key} of domain {domain}",
            partial(xen.set_for_domain, key, domid),
            str(domains[domid][key]),
            new,
        )
        for key, new in wanted.items()
    ]


def _netback_change(netback: Netback, key: str, value: str) -> Change:
    netback.require_xenio()
    if key not in netback.keys_offered():
        raise XenioError(f"the loaded netback module is too old for {key}; reboot to load the new")
    return Change(key, partial(netback.set, key=key), netback.setting(key), value)


def _bridge_changes(bridges: Bridges, mode: str, bridge: str | None) -> list[Change]:
    bridges.require_xenio()
    names = bridges.names()
    changes = []
    if bridge is None:
        what = "the default for new bridges"
        changes.append(Change(what, bridges.set_default_mode, bridges.default_mode(), mode))
    elif bridge in names:
        names = [bridge]
    else:
        raise XenioError(f"no such bridge: {bridge}")
    return changes + [
        Change(f"bridge {name}", partial(bridges.set_mode, name), bridges.mode(name), mode)
        for name in names
    ]


def _shortfalls(host: Host, wanted: dict[str, str]) -> list[str]:
    """Refuses what was built off, and describes what was built off in part."""
    rows = host.modules_built_off()
    if SETTINGS.keys() & wanted:
        rows += host.hypervisor().built_off()
    notes = []
    for key, value in wanted.items():
        if cause := built_off.refusal(rows, key, value):
            raise XenioError(f"cannot set {key} to {value}: {cause}; it needs a newer xenio")
        if cause := built_off.shortfall(rows, key, value):
            notes.append(f"{key} is {value}, but {cause}")
    return notes


def _undo(done: Sequence[Change]) -> list[str]:
    """Put the old values back, and describe any that would not go."""
    stuck = []
    for change in reversed(done):
        try:
            if change.old != change.new:
                change.write(change.old)
        except XenioError as error:
            stuck.append(f"{change.what} stays {change.new}, as undoing it failed ({error})")
    return stuck


def commit(changes: Sequence[Change]) -> None:
    for index, change in enumerate(changes):
        try:
            change.write(change.new)
        except XenioError as error:
            raise XenioError("; ".join([str(error), *_undo(changes[:index])])) from error
        except KeyboardInterrupt:
            _undo(changes[: index + 1])
            raise


def apply(host: Host, assignments: Sequence[str], domain: str | None, bridge: str | None) -> None:
    wanted = _parse(assignments, domain, bridge)
    if not host.is_root():
        raise XenioError("not root: only root may change settings")
    notes = _shortfalls(host, wanted)
    netback = {key: wanted.pop(key) for key in NETBACK_PARAMETERS if key in wanted}
    mode = wanted.pop("bridge", None)
    # Xen goes first: it is the likelier to refuse, and then no traffic has been disturbed.
    # Bridges go last, so that a refused command never opens the firewall, even for a moment.
    changes = _xen_changes(host, wanted, domain) if wanted else []
    changes += [_netback_change(host.netback, *item) for item in netback.items()]
    if mode:
        changes += _bridge_changes(host.bridges, mode, bridge)
    commit(changes)
    for note in notes:
        print(f"xenio: {note}", file=sys.stderr)
