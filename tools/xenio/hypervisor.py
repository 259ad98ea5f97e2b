"""xenio's state and settings in Xen. No other module knows a hypfs path."""

import errno
from contextlib import suppress

from . import XenioError, built_off
from .libxen import Hypfs
from .table import Row, parse_cpus, parse_table

INTERFACE = "1"
SWITCH = ("on", "off")
BOOLEANS = {"1": "on", "0": "off"}  # how Xen shows a plain boolean parameter
# Each setting with its values. None is a number, whose range Xen enforces.
SETTINGS: dict[str, tuple[str, ...] | None] = {
    "cosched": SWITCH,
    "steal": SWITCH,
    "boost": SWITCH,
    "cosched-rule": ("share", "events"),
    "cosched-events": None,
    "cosched-followers": None,
    "cosched-wait-us": None,
    "skip-flush": SWITCH,
    "fast-rdtsc": SWITCH,
    "keep-walks": SWITCH,
    "halt-in-place": SWITCH,
}
# Xen's ranges again, so that a file can be checked before the boot that depends on it.
RANGES = {
    "cosched-events": (1, 100000),
    "cosched-followers": (1, 1024),
    "cosched-wait-us": (100, 30000),
}
DOMAIN_SETTINGS = ("cosched", "steal")
DOMAIN_VALUES = (*SWITCH, "default")
# With these, Xen leaves its reason behind.
REFUSALS = (errno.EINVAL, errno.ERANGE, errno.ESRCH, errno.EOPNOTSUPP)
NOT_ROOT = "not root: only root in dom0 may talk to Xen"


class NotXenio(XenioError):
    """Another hypervisor is running, or none."""


class TooOld(XenioError):
    """An earlier xenio is running, which lacks a setting."""


def explain_open_failure(error: OSError) -> XenioError:
    if error.errno is None:  # the dynamic loader's
        return XenioError(f"cannot load Xen's library ({error}); install libxenhypfs1")
    if isinstance(error, PermissionError):
        return XenioError(NOT_ROOT)
    if error.errno in (errno.ENOENT, errno.ENODEV, errno.ENXIO):
        return NotXenio("not a xenio hypervisor: this system is not a Xen dom0")
    if error.errno == errno.ENOSYS:
        return NotXenio("not a xenio hypervisor: this Xen has no hypfs")
    return XenioError(f"cannot talk to Xen: {error.strerror}")


class Hypervisor:
    def __init__(self, hypfs: Hypfs) -> None:
        self._hypfs = hypfs

    def _read(self, path: str) -> str:
        try:
            return self._hypfs.read(path)
        except OSError as error:
            raise XenioError(f"cannot read {path} from Xen: {error.strerror}") from error

    def _table(self, name: str, required: str, flags: str = "") -> list[Row]:
        try:
            rows = parse_table(self._read(f"/xenio/{name}"), f"{required} {flags}")
        except ValueError as error:
            raise XenioError(f"Xen's table of {name} is malformed: {error}") from error
        return [row | {flag: bool(row[flag]) for flag in flags.split()} for row in rows]

    def _write(self, name: str, value: str) -> None:
        try:
            self._hypfs.write(f"/params/{name}", value)
        except OSError as error:
            reason = self._read("/xenio/refusal").strip() if error.errno in REFUSALS else ""
            raise XenioError(f"Xen refused {name}={value}: {reason or error.strerror}") from error

    def xen_version(self) -> str:
        parts = (self._read(f"/buildinfo/version/{part}") for part in ("major", "minor", "extra"))
        return "{}.{}{}".format(*parts)

    def is_xenio(self) -> bool:
        """Of any version."""
        try:
            return bool(self._hypfs.read("/xenio/version"))
        except FileNotFoundError:
            return False

    def require_xenio(self) -> None:
        try:
            version = self._hypfs.read("/xenio/version").strip()
        except FileNotFoundError:
            raise NotXenio(
                f"not a xenio hypervisor: Xen {self.xen_version()} is running; boot xen-xenio.gz"
            ) from None
        except OSError as error:
            raise explain_open_failure(error) from error
        if version != INTERFACE:
            raise XenioError(
                f"the hypervisor has version {version} of xenio's interface, and this command "
                f"knows version {INTERFACE}; install the two from one build"
            )

    def built_off(self) -> list[Row]:
        """Empty for a Xen that does not say: Debian's, or an earlier xenio."""
        try:
            return self._table("built-off", built_off.COLUMNS)
        except XenioError as error:
            if isinstance(error.__cause__, FileNotFoundError):
                return []
            raise

    def llc_source(self) -> str:
        return self._read("/xenio/llc-source").strip()

    def llcs(self) -> list[tuple[list[int], Row]]:
        """Each LLC's online CPUs, and the rest of its row."""
        return [(parse_cpus(row.pop("cpus")), row) for row in self._table("llcs", "llc cpus")]

    def pools(self) -> list[Row]:
        return self._table("pools", "pool scheduler reason", flags="active")

    def domains(self) -> dict[int, Row]:
        return {
            int(str(row["domid"])): row for row in self._table("domains", "domid cosched steal")
        }

    def vcpus(self) -> list[Row]:
        return self._table("vcpus", "domid vcpu cpu llc", flags="running io backend")

    def map_frames(self) -> tuple[int, int]:
        """The core map's first machine frame, and how many it has."""
        [row] = self._table("map", "mfn frames")
        if not row["frames"]:
            raise XenioError("Xen had no memory for the core map; boot with a lower map-rows=")
        return int(str(row["mfn"])), int(str(row["frames"]))

    def counters(self) -> Row:
        counters: Row = {}
        for row in self._table("counters", "name value"):
            name = str(row.pop("name"))
            counters[name] = row.pop("value")
            counters |= {f"{name}.{column}": value for column, value in row.items()}
        return counters

    def get(self, name: str) -> str:
        try:
            value = self._read(f"/params/{name}").strip()
        except XenioError as error:
            if isinstance(error.__cause__, FileNotFoundError):
                raise TooOld(f"the running hypervisor is too old for {name}; reboot") from error
            raise
        return BOOLEANS.get(value, value) if SETTINGS[name] is SWITCH else value

    def settings(self) -> dict[str, str]:
        """Those that it has: after an upgrade, the earlier xenio runs until the next boot."""
        found = {}
        for name in SETTINGS:
            with suppress(TooOld):
                found[name] = self.get(name)
        return found

    def set(self, name: str, value: str) -> None:
        self._write(name, value)

    def set_for_domain(self, name: str, domid: int, value: str) -> None:
        self._write(f"{name}-dom", f"{domid}:{value}")
