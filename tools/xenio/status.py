"""`xenio status`: gathering what can be known, and noting what cannot."""

import json
import time

from . import XenioError
from .host import Host
from .hypervisor import Hypervisor
from .sysfs import BACKLOGS, Bridges, Drops, Netback
from .table import Row, Value, parse_value

FORMAT = 1
PVH_LIMITS = "dom0 is PVH, so skip-flush and steer do nothing, and xenoprof cannot record"

Bridge = dict[str, Value | dict[str, int]]


def frames_by_path(bridge: Bridge) -> dict[str, object]:
    slow = bridge.get("slow")
    return {"fast": bridge.get("fast"), **(slow if isinstance(slow, dict) else {})}


class Status:
    """The attributes but vcpus_read are the JSON keys. All are there on any host, if only empty."""

    def __init__(self, host: Host, vifs: list[str] | None = None) -> None:
        """`vifs` are the devices to look at, if they are known."""
        self.version = FORMAT
        self.xen: str | None = None
        self.settings: Row = {}
        self.llc_source: str | None = None
        self.llcs: list[list[int]] = []
        self.llc_details: list[Row] = []
        self.pools: list[Row] = []
        self.domains: list[Row] = []
        self.vcpus: list[Row] = []
        self.map: Row = {}
        self.counters: Row = {}
        self.bridges: dict[str, Bridge] = {}
        self.vifs: dict[str, dict[str, int]] = {}
        self.backlogs: dict[str, dict[str, int]] = {}
        self.drops: dict[str, Drops] = {}
        self.built_off: list[Row] = []
        self.missing: list[str] = []
        self.vcpus_read = time.monotonic()

        try:
            self._read_hypervisor(host)
        except XenioError as error:
            self.missing.append(str(error))
        self._read_netback(host.netback, host.devices.names() if vifs is None else vifs)
        self._read_bridges(host.bridges)
        try:
            self.built_off += host.modules_built_off()
        except XenioError as error:
            self.missing.append(str(error))

    def to_json(self) -> str:
        return json.dumps({key: value for key, value in vars(self).items() if key != "vcpus_read"})

    def _read_hypervisor(self, host: Host) -> None:
        xen = host.hypervisor()
        self.xen = xen.xen_version()
        xen.require_xenio()
        self.settings |= {name: parse_value(value) for name, value in xen.settings().items()}
        self.built_off = xen.built_off()
        self.llc_source = xen.llc_source()
        for cpus, details in xen.llcs():
            self.llcs.append(cpus)
            self.llc_details.append(details)
        self.pools = xen.pools()
        self.counters = xen.counters()
        if host.kernel.is_pvh():
            self.missing.append(PVH_LIMITS)

        # Waking xenstored moves dom0's vCPUs, so look at them first.
        self.vcpus_read = time.monotonic()
        vcpus, domains = self._placed_vcpus(host, xen), xen.domains()
        names: dict[Value, str] = {}
        try:
            names.update(host.domain_names(list(domains)).items())
        except XenioError as error:
            self.missing.append(str(error))
        self.domains = [row | {"name": names.get(row["domid"])} for row in domains.values()]
        self.vcpus = [row | {"name": names.get(row["domid"])} for row in vcpus]

    def _placed_vcpus(self, host: Host, xen: Hypervisor) -> list[Row]:
        """Xen's table of vCPUs, with the core map's word on each that it has."""
        vcpus = [row | {"touched_by": None} for row in xen.vcpus()]
        try:
            core_map = host.core_map(xen)
        except XenioError as error:
            self.missing.append(str(error))
            return vcpus
        self.map = core_map.summary
        for row in vcpus:
            row.update(core_map.place(int(str(row["domid"])), int(str(row["vcpu"]))) or {})
        return vcpus

    def _read_netback(self, netback: Netback, devices: list[str]) -> None:
        try:
            netback.require_xenio()
        except XenioError as error:
            self.missing.append(str(error))
            return
        self.settings |= {key: netback.setting(key) for key in netback.keys_offered()}
        self.vifs = netback.counters(devices)
        for device, counters in self.vifs.items():
            self.backlogs[device] = {name: counters.pop(name) for name in BACKLOGS}
        self.drops = netback.drops(list(self.vifs))

    def _read_bridges(self, bridges: Bridges) -> None:
        try:
            bridges.require_xenio()
        except XenioError as error:
            self.missing.append(str(error))
            for name in bridges.names():
                self.bridges[name] = {"mode": None, "fast": None, "slow": {}}
            return
        self.settings["bridge"] = bridges.default_mode()
        for name in bridges.names():
            if state := bridges.state(name):
                mode, fast, slow = state
                self.bridges[name] = {"mode": mode, "fast": fast, "slow": slow}
