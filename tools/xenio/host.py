"""The machine that the command runs on. Each part of it is opened only when needed."""

import os

from . import XenioError, built_off
from .coremap import CoreMap
from .devices import Devices
from .hypervisor import NOT_ROOT, Hypervisor, explain_open_failure
from .libxen import Hypfs, Xenstore, map_xen_frames
from .sysfs import ROOT, Bridges, Kernel, Netback
from .table import Row

TYPE_CHECKING = False  # these are slow to import, and `xenio status` needs none of them
if TYPE_CHECKING:
    from .ethtool import Ethtool
    from .xenctrl import XenControl


class Host:
    """Xen's handles are never closed, so each is opened once, however long a command runs."""

    def __init__(
        self, sysfs: str = ROOT, proc: str = "/proc", locks: str = "/run/xenio", etc: str = "/etc"
    ) -> None:
        self._sysfs, self.proc, self.locks = sysfs, proc, locks
        self.settings_file = f"{etc}/xenio.conf"
        self._hypfs: Hypfs | None = None
        self._frames: dict[tuple[int, int], memoryview] = {}
        self.kernel = Kernel(sysfs, proc)
        self.devices = Devices(sysfs, proc)
        self.bridges = Bridges(sysfs)
        self.netback = Netback(sysfs)
        self._xenstore: Xenstore | None = None
        self._control: XenControl | None = None
        self._ethtool: Ethtool | None = None

    def is_root(self) -> bool:
        return os.geteuid() == 0

    def open_hypfs(self) -> Hypfs:
        self._hypfs = self._hypfs or Hypfs()
        return self._hypfs

    def open_xenstore(self) -> Xenstore:
        self._xenstore = self._xenstore or Xenstore()
        return self._xenstore

    def open_control(self) -> "XenControl":
        from .xenctrl import XenControl

        self._control = self._control or XenControl()
        return self._control

    def open_ethtool(self) -> "Ethtool":
        from .ethtool import Ethtool

        self._ethtool = self._ethtool or Ethtool()
        return self._ethtool

    def list_qdiscs(self) -> str:
        from . import programs

        return programs.output("tc", "-json", "-statistics", "qdisc", "show")

    def list_filters(self, device: str, hook: str) -> str:
        from . import programs

        return programs.output("tc", "filter", "show", "dev", device, hook)

    def map_frames(self, first: int, count: int) -> memoryview:
        if (first, count) not in self._frames:
            self._frames[first, count] = map_xen_frames(first, count)
        return self._frames[first, count]

    def hypervisor(self) -> Hypervisor:
        try:
            return Hypervisor(self.open_hypfs())
        except OSError as error:
            raise explain_open_failure(error) from error

    def require_dom0(self) -> Hypervisor:
        """Whichever Xen is running."""
        if not self.is_root():
            raise XenioError(NOT_ROOT)
        return self.hypervisor()

    def require_any_xen(self) -> None:
        """Debian's will do, but not a xenio whose tables this command cannot read."""
        if (xen := self.require_dom0()).is_xenio():
            xen.require_xenio()

    def modules_built_off(self) -> list[Row]:
        return built_off.of_modules(self._sysfs)

    def core_map(self, xen: Hypervisor) -> CoreMap:
        try:
            return CoreMap(self.map_frames(*xen.map_frames()))
        except OSError as error:
            cause = error.strerror or f"{error}; install libxenforeignmemory1"
            raise XenioError(f"cannot map the core map: {cause}") from error

    def domain_names(self, domids: list[int]) -> dict[int, str]:
        """A domain that is being built or destroyed has no name, and is left out."""
        names = {}
        try:
            xenstore = self.open_xenstore()
            for domid in domids:
                try:
                    names[domid] = xenstore.domain_name(domid)
                except FileNotFoundError:
                    continue
        except OSError as error:
            raise XenioError(
                f"cannot read domain names from xenstore: {error.strerror or error}"
            ) from error
        return names

    def find_domain(self, domids: list[int], domain: str, none: str = "no such domain") -> int:
        """The one of `domids` that a name or an id means."""
        if domain.isascii() and domain.isdigit():
            found = [domid for domid in domids if domid == int(domain)]
        else:
            found = [domid for domid, name in self.domain_names(domids).items() if name == domain]
        if not found:
            raise XenioError(f"{none}: {domain}")
        if len(found) > 1:
            raise XenioError(f"{len(found)} domains are named {domain}; give an id")
        return found[0]
