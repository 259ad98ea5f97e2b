"""The state of dom0's bridge and netback modules. devices.py has what any Linux shows."""

import errno
import os

from . import XenioError

BYPASS = "bypass"
BRIDGE_MODES = ("off", "auto", BYPASS)
NETBACK_VALUES = ("on", "off")
NETBACK_PARAMETERS = {
    "netback": "xenio",
    "steer": "xenio_steer",
    "gather": "xenio_gather",
    "quiet-tx": "xenio_quiet_tx",
    "copy-large": "xenio_copy_large",
}
ROOT = "/sys"
SLOW = "slow_"
BACKLOGS = ("rx_queued", "tx_held")
PAGE_BYTES = 4096
NO_MAP = "netback has no core map; that needs a xenio hypervisor and a PV dom0"
# What sysfs answers when a device goes away under a reader. EINVAL is from the net class, and
# ENOTDIR is for what was never a device, such as bonding_masters.
GONE = (errno.ENOENT, errno.ENODEV, errno.EINVAL, errno.ENOTDIR)
DIRECTIONS = ("receive", "transmit")

Drops = dict[str, dict[str, int]]
"""Packets by the guest's direction, and then by cause."""


def _read(path: str) -> str:
    """Without a file object, which would cost as much as the rest. One read gives a whole file."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, PAGE_BYTES).decode().strip()
    finally:
        os.close(descriptor)


def read_if_there(path: str) -> str | None:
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


def list_directory(path: str) -> list[str]:
    """Empty if it is not there."""
    try:
        return sorted(os.listdir(path))
    except OSError as error:
        if error.errno in GONE:
            return []
        raise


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
        return [name for name in list_directory(self._net) if _is_bridge(self._net, name)]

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
        names = (name.split("-") for name in list_directory(self._backends))
        return sorted({int(parts[1]) for parts in names if parts[0] == "vif"})

    def counters(self, devices: list[str]) -> dict[str, dict[str, int]]:
        """Each vif's, with its BACKLOGS. A vif may have any name, so it is known by having them."""
        found = {}
        for name in devices:
            if words := (read_if_there(f"{self._net}/{name}/xenio_stats") or "").split():
                found[name] = dict(zip(words[::2], map(int, words[1::2]), strict=True))
        return found

    def drops(self, vifs: list[str]) -> dict[str, Drops]:
        """What dom0 has dropped of each one's. Empty unless the module counts that."""
        found = {}
        for name in vifs:
            if words := (read_if_there(f"{self._net}/{name}/xenio_drops") or "").split():
                found[name] = {
                    direction: dict(zip(words[::3], map(int, words[column::3]), strict=True))
                    for column, direction in enumerate(DIRECTIONS, 1)
                }
        return found

    def statistics(
        self, *files: str, domid: int | None = None
    ) -> dict[int, tuple[str, int, int, list[int]]]:
        """By interface index, each vif's name, domain, number there, and `files`. Debian's too."""
        found, wanted = {}, "vif-" if domid is None else f"vif-{domid}-"
        for name in list_directory(self._net):
            home = f"{self._net}/{name}"
            try:
                backend = os.readlink(f"{home}/device").rpartition("/")[2]
                if backend.startswith(wanted) and backend.count("-") == 2:  # not a frontend
                    counts = [int(_read(f"{home}/statistics/{file}")) for file in files]
                    owner, number = map(int, backend.split("-")[1:])
                    found[int(_read(f"{home}/ifindex"))] = (name, owner, number, counts)
            except OSError as error:
                if error.errno not in GONE:
                    raise
        return found


class Kernel:
    """What Linux says of itself, with or without xenio's modules."""

    def __init__(self, sysfs: str, proc: str) -> None:
        self._sysfs, self._proc = sysfs, proc

    def has_loaded(self, module: str) -> bool:
        return os.path.isdir(f"{self._sysfs}/module/{module}")

    def is_pvh(self) -> bool:
        return read_if_there(f"{self._sysfs}/hypervisor/guest_type") == "PVH"

    def busy_ticks(self) -> dict[int, tuple[int, int]]:
        """For each of dom0's vCPUs, the ticks that it spent in programs, and in the kernel."""
        with open(f"{self._proc}/stat") as file:
            rows = [line.split() for line in file if line.startswith("cpu") and line[3] != " "]
        return {
            int(cpu[3:]): (int(user) + int(nice), int(system) + int(irq) + int(softirq))
            for cpu, user, nice, system, _, _, irq, softirq, *_ in rows
        }
