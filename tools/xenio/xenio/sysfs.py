"""The state of dom0's bridge and netback modules. Only built_off.py knows another sysfs path."""

import errno
import io
import os

from . import XenioError

BYPASS = "bypass"
BRIDGE_MODES = ("off", "auto", BYPASS)
NETBACK_VALUES = ("on", "off")
NETBACK_PARAMETERS = {"netback": "xenio", "steer": "xenio_steer"}
ROOT = "/sys"
SLOW = "slow_"
IFF_PROMISC = 0x100
NO_MAP = "netback has no core map; that needs a xenio hypervisor and a PV dom0"
# What sysfs answers when a device goes away under a reader. EINVAL is from the net class, and
# ENOTDIR is for what was never a device, such as bonding_masters.
GONE = (errno.ENOENT, errno.ENODEV, errno.EINVAL, errno.ENOTDIR)
DIRECTIONS = ("receive", "transmit")

Drops = dict[str, dict[str, int]]
"""Packets by the guest's direction, and then by cause."""


def _read(path: str) -> str:
    with open(path, "rb", buffering=0) as file:
        return file.read().decode().strip()


def _read_if_there(path: str) -> str | None:
    try:
        return _read(path)
    except OSError as error:
        if error.errno in GONE:
            return None
        raise


def _identify(path: str) -> tuple[int, str] | None:
    """A file's identity and text. sysfs keeps an inode through a rename, and never reuses one."""
    try:
        with open(path, "rb", buffering=0) as file:
            return os.fstat(file.fileno()).st_ino, file.read().decode().strip()
    except OSError as error:
        if error.errno in GONE:
            return None
        raise


def _write(path: str, value: str, what: str, identity: int | None = None) -> None:
    try:
        with open(path, "wb", buffering=0) as file:
            if identity not in (None, os.fstat(file.fileno()).st_ino):
                raise OSError(errno.ENODEV, "another has just taken its name")
            file.write(value.encode())
    except OSError as error:
        cause = NO_MAP if (what, error.errno) == ("steer", errno.EOPNOTSUPP) else error.strerror
        raise XenioError(f"cannot set {what} to {value}: {cause}") from error


def _devices(net: str) -> list[str]:
    return sorted(os.listdir(net)) if os.path.isdir(net) else []


def _is_bridge(net: str, name: str) -> bool:
    return os.path.isdir(f"{net}/{name}/bridge")


class Bridges:
    def __init__(self, sysfs: str) -> None:
        self._net = f"{sysfs}/class/net"
        self._module = f"{sysfs}/module/bridge"
        self.default_file = f"{self._module}/parameters/xenio_mode"

    def require_xenio(self) -> None:
        if not os.path.isdir(self._module):
            raise XenioError("the bridge module is not loaded; run `modprobe bridge`")
        if not os.path.exists(self.default_file):
            raise XenioError(
                "Debian's bridge module is loaded, and it has no fast path; "
                "install xenio's bridge.ko for this kernel and reboot"
            )

    def names(self) -> list[str]:
        return [name for name in _devices(self._net) if _is_bridge(self._net, name)]

    def state(self, name: str) -> tuple[str, int, dict[str, int]] | None:
        """Mode, fast frames, and slow frames by reason. None if the bridge has just gone."""
        home = f"{self._net}/{name}/xenio"
        try:
            files = sorted(file for file in os.listdir(home) if file.startswith(SLOW))
            slow = {file.removeprefix(SLOW): int(_read(f"{home}/{file}")) for file in files}
            return self.mode(name), int(_read(f"{home}/fast")), slow
        except OSError as error:
            if error.errno in GONE:
                return None
            raise

    def mode(self, name: str) -> str:
        return _read(f"{self._net}/{name}/xenio/mode")

    def identify(self, name: str) -> tuple[int, str] | None:
        """What tells it from every other bridge since boot, and its mode. None if it has gone."""
        return _identify(f"{self._net}/{name}/xenio/mode")

    def set_mode(self, name: str, mode: str, identity: int | None = None) -> None:
        _write(f"{self._net}/{name}/xenio/mode", mode, f"bridge {name}", identity)

    def identify_default(self) -> tuple[int, str] | None:
        """What tells this load of the module from others, and the default mode."""
        return _identify(self.default_file)

    def default_mode(self) -> str:
        return _read(self.default_file)

    def set_default_mode(self, mode: str) -> None:
        _write(self.default_file, mode, "the default for new bridges")


class Netback:
    def __init__(self, sysfs: str) -> None:
        self._net = f"{sysfs}/class/net"
        self._module = f"{sysfs}/module/xen_netback"
        self._backends = f"{sysfs}/bus/xen-backend/devices"
        self._debugfs = f"{sysfs}/kernel/debug"
        self._switches = {
            key: f"{self._module}/parameters/{name}" for key, name in NETBACK_PARAMETERS.items()
        }

    def require_xenio(self) -> None:
        if not os.path.isdir(self._module):
            raise XenioError("the netback module is not loaded; run `modprobe xen-netback`")
        if "netback" not in self.keys_offered():
            raise XenioError(
                "Debian's netback module is loaded, and it has no fast path; "
                "install xenio's xen-netback.ko for this kernel and reboot"
            )

    def keys_offered(self) -> list[str]:
        """An earlier xenio's module may still be loaded."""
        return [key for key, path in self._switches.items() if os.path.exists(path)]

    def setting(self, key: str = "netback") -> str:
        return _read(self._switches[key])

    def identify(self, key: str) -> tuple[int, str] | None:
        """What tells this load of the module from others, and the setting."""
        return _identify(self._switches[key])

    def set(self, value: str, key: str = "netback") -> None:
        _write(self._switches[key], value, key)

    def domids(self) -> list[int]:
        """The domains that have a vif here."""
        names = (name.split("-") for name in _devices(self._backends))
        return sorted({int(parts[1]) for parts in names if parts[0] == "vif"})

    def open_trace(self) -> io.FileIO:
        try:
            return io.FileIO(f"{self._debugfs}/xenio-trace", "r+")
        except FileNotFoundError as error:
            if _devices(self._debugfs):
                cause = "the loaded netback module is too old to trace; reboot to load the new"
            else:
                cause = f"debugfs is not mounted; run `mount -t debugfs none {self._debugfs}`"
            raise XenioError(cause) from error
        except PermissionError as error:
            raise XenioError("debugfs is closed even to root, as under kernel lockdown") from error

    def vifs(self) -> dict[str, dict[str, int]]:
        """Each vif's counters. A vif may have any name, so it is known by having them."""
        found = {name: self._counters(name) for name in _devices(self._net)}
        return {name: counters for name, counters in found.items() if counters}

    def drops(self) -> dict[str, Drops]:
        """What dom0 has dropped of each vif's. Empty unless the module counts that."""
        found = {}
        for name in _devices(self._net):
            if text := _read_if_there(f"{self._net}/{name}/xenio_drops"):
                rows = [line.split() for line in text.splitlines()]
                found[name] = {
                    direction: {row[0]: int(row[column]) for row in rows}
                    for column, direction in enumerate(DIRECTIONS, 1)
                }
        return found

    def statistics(self, *files: str) -> dict[int, tuple[str, int, int, list[int]]]:
        """By interface index, each vif's name, domain, number there, and `files`. Debian's too."""
        found = {}
        for name in _devices(self._net):
            home = f"{self._net}/{name}"
            try:
                kind, *numbers = os.path.basename(os.readlink(f"{home}/device")).split("-")
                if kind == "vif":
                    counts = [int(_read(f"{home}/statistics/{file}")) for file in files]
                    domid, number = map(int, numbers)
                    found[int(_read(f"{home}/ifindex"))] = (name, domid, number, counts)
            except OSError as error:
                if error.errno not in GONE:
                    raise
        return found

    def _counters(self, name: str) -> dict[str, int]:
        """Empty for any other device, and for a vif that has just gone."""
        home = f"{self._net}/{name}/xenio"
        if not os.path.isdir(home) or _is_bridge(self._net, name):
            return {}
        try:
            texts = {file: _read(f"{home}/{file}") for file in sorted(os.listdir(home))}
        except OSError as error:
            if error.errno in GONE:
                return {}
            raise
        # A bridge that is coming or going has its mode, but is not yet or no longer marked as one.
        if "mode" in texts:
            return {}
        return {file: int(text) for file, text in texts.items() if text.isdecimal()}


class Kernel:
    """What Linux says of itself and of its devices, with or without xenio's modules."""

    def __init__(self, sysfs: str) -> None:
        self._sysfs = sysfs
        self._net = f"{sysfs}/class/net"

    def has_loaded(self, module: str) -> bool:
        return os.path.isdir(f"{self._sysfs}/module/{module}")

    def is_pvh(self) -> bool:
        return _read_if_there(f"{self._sysfs}/hypervisor/guest_type") == "PVH"

    def index(self, device: str) -> str | None:
        """It tells a device from a later one of the same name."""
        return _read_if_there(f"{self._net}/{device}/ifindex")

    def is_promiscuous(self, device: str) -> bool:
        return bool(int(_read_if_there(f"{self._net}/{device}/flags") or "0", 16) & IFF_PROMISC)

    def bridge_calls(self, bridge: str, tables: str) -> bool:
        """Whether it asks br_netfilter for iptables or ip6tables, whatever the sysctls say."""
        return _read_if_there(f"{self._net}/{bridge}/bridge/nf_call_{tables}") == "1"

    def hardware_below(self, device: str) -> set[str]:
        """The NICs and vifs under a bridge, through any bonds and VLANs."""
        try:
            files = os.listdir(f"{self._net}/{device}")
        except FileNotFoundError:
            return set()
        if "device" in files:
            return {device}
        lower = (file.removeprefix("lower_") for file in files if file.startswith("lower_"))
        return {found for name in lower for found in self.hardware_below(name)}
