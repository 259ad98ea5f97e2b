"""What happened between two readings, arranged for finding a guest's limits.

`xenio top` asks about every guest, so whatever guests have in common is looked up once.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, cached_property
from typing import NamedTuple

from .. import XenioError, xenctrl
from ..advice import Fix
from ..host import Host
from ..reading import NANOSECONDS, Key, Reading, Traffic, Vif
from ..status import frames_by_path
from ..table import Row

OPEN_VSWITCH = "ovs-system"
# Packets a second. An idle guest hears about this many broadcasts.
ACTIVE = 3
# The share of its packets that a guest must lose for that to be a cause.
NOTABLE_LOSS = 0.01
# The share of the time for which it must be held back.
NOTABLE_TIME = 0.05
# A limit is reached by traffic, or CPU time, of this share of it.
REACHED = 0.85

Glimpse = dict[Key, xenctrl.Vcpu]
"""Some vCPUs, at a moment between the readings."""


class Cause(NamedTuple):
    id: str
    share: float
    """Of the time, or of the packets, that it affects."""
    text: str
    evidence: dict[str, object]
    fixes: tuple[Fix, ...] = ()


def risen(old: object, new: object) -> int:
    """0 for what has only just appeared, or has started to count afresh."""
    return max(new - old, 0) if isinstance(old, int) and isinstance(new, int) else 0


class Vcpu(NamedTuple):
    """Its times are shares of the watch. Those that Xen does not tell are None."""

    domid: int
    number: int
    running: float
    queued: float | None
    capped: float | None
    cpus: list[int]
    """Where it was, at each look."""
    old: Row
    new: Row


class Port:
    """A vif that was there throughout."""

    def __init__(self, watch: "Watch", old: Vif, new: Vif) -> None:
        self.watch, self.old, self.new, self.device = watch, old, new, new.device
        self.traffic = Traffic._make(map(risen, old.traffic, new.traffic))
        self.packets = self.traffic.receive_packets + self.traffic.transmit_packets
        self.active = self.packets + self.traffic.drops >= ACTIVE * watch.seconds
        self.counts_causes = bool(new.causes)

    def dropped(self, direction: str, cause: str) -> int:
        return risen(
            self.old.causes.get((direction, cause)), self.new.causes.get((direction, cause))
        )

    def counted(self, counter: str) -> int | None:
        """None with Debian's netback."""
        old, new = (each.status.vifs.get(self.device, {}) for each in self.watch.readings)
        return risen(old.get(counter), new[counter]) if counter in new else None

    def backlog(self, name: str) -> int:
        """The packets that were waiting at both readings."""
        backlogs = (each.status.backlogs.get(self.device, {}) for each in self.watch.readings)
        return min(backlog.get(name, 0) for backlog in backlogs)

    def backend_path(self, name: str) -> str:
        return f"backend/vif/{self.new.domid}/{self.new.number}/{name}"

    def backend_key(self, name: str) -> str:
        """From xenstore. Empty if it is not there."""
        with suppress(FileNotFoundError):
            return self.watch.host.open_xenstore().read(self.backend_path(name))
        return ""

    @cached_property
    def master(self) -> str | None:
        return self.watch.host.devices.master(self.device)

    @property
    def uplinks(self) -> list[str]:
        return self.watch.uplinks(self.master)


class Guest(NamedTuple):
    watch: "Watch"
    domid: int
    ports: list[Port]

    @property
    def name(self) -> str:
        return self.watch.name_of(self.domid)

    @property
    def vcpus(self) -> list[Vcpu]:
        return self.watch.vcpus[self.domid]

    @property
    def active_ports(self) -> list[Port]:
        return [port for port in self.ports if port.active]

    @property
    def backends(self) -> list[Vcpu]:
        """The vCPUs that serve it. Unless Xen has seen which, any of dom0's may."""
        if not self.active_ports:
            return []
        servers = filter(None, map(self.watch.server_of, self.vcpus))
        return list({each[:2]: each for each in servers}.values()) or self.watch.vcpus[0]


class Watch:
    def __init__(
        self, host: Host, before: Reading, now: Reading, glimpses: Sequence[Glimpse] = ()
    ) -> None:
        self.host, self.before, self.now, self.readings = host, before, now, (before, now)
        self.seconds = now.time - before.time
        self.on_xenio = bool(now.status.llcs)
        self._by_key = {
            key: self._vcpu(key, [each[key] for each in glimpses if key in each])
            for key in now.vcpus
            if key in before.vcpus
        }
        self.vcpus: dict[int, list[Vcpu]] = defaultdict(list)
        for vcpu in self._by_key.values():
            self.vcpus[vcpu.domid].append(vcpu)
        self.ports: dict[int, list[Port]] = defaultdict(list)
        for index, vif in now.vifs.items():
            if index in before.vifs:
                self.ports[vif.domid].append(Port(self, before.vifs[index], vif))
        self.bridge_frames = cache(self._bridge_frames)
        self.polices = cache(self._polices)
        self.uplinks = cache(self._uplinks)
        self.offloads = cache(lambda device: host.open_ethtool().offloads(device))
        self.number = cache(host.devices.number)
        self.scheduling = cache(lambda domid: host.open_control().scheduling(domid))
        self.affinity = cache(lambda *key: host.open_control().affinity(*key))

    def _vcpu(self, key: Key, glimpses: list[xenctrl.Vcpu]) -> Vcpu:
        old, new = self.before.vcpus[key], self.now.vcpus[key]
        span = (self.now.vcpus_read - self.before.vcpus_read) * NANOSECONDS
        running, queued, capped = (
            min(risen(old.get(time), new[time]) / span, 1) if time in new else None
            for time in ("running_ns", "queued_ns", "capped_ns")
        )
        # dom0 cannot see itself waiting.
        if queued is None and glimpses and key[0]:
            queued = sum(each.waiting for each in glimpses) / len(glimpses)
        cpus = [int(old["cpu"] or 0), *(each.cpu for each in glimpses), int(new["cpu"] or 0)]
        return Vcpu(*key, running or 0, queued, capped, cpus, old, new)

    def _bridge_frames(self, name: str) -> Counter[str]:
        """Those that were fast, and the slow ones by reason."""
        old, new = (frames_by_path(each.status.bridges.get(name, {})) for each in self.readings)
        return Counter({path: risen(old.get(path), count) for path, count in new.items()})

    def _polices(self, device: str) -> bool:
        """Whether its tc filters limit a rate. Those that only drop are a firewall."""
        try:
            return any(
                " police " in self.host.list_filters(device, h) for h in ("ingress", "egress")
            )
        except XenioError:  # the device has gone
            return False

    def _uplinks(self, master: str | None) -> list[str]:
        """The devices between a bridge and its NICs; for a routed guest, the default route's."""
        devices = self.host.devices
        if master == OPEN_VSWITCH:  # it stands for all of that program's bridges
            return []
        if master and (way := devices.way_to_nics(master)):
            return way[1:]
        return devices.way_to_nics(route) if (route := devices.default_route()) else []

    def guest(self, domid: int) -> Guest:
        return Guest(self, domid, self.ports[domid])

    def name_of(self, domid: int) -> str:
        return (self.now.names.get(domid) or f"domain {domid}") if domid else "dom0"

    def server_of(self, vcpu: Vcpu) -> Vcpu | None:
        domid, number = vcpu.new.get("server_domid"), vcpu.new.get("server_vcpu")
        known = isinstance(domid, int) and isinstance(number, int)
        return self._by_key.get((int(domid or 0), int(number or 0))) if known else None

    @cached_property
    def frames(self) -> int:
        """How many dom0's bridges handled, after GRO as a vif counts them. 0 with Debian's."""
        return sum(self.bridge_frames(name).total() for name in self.now.status.bridges)

    @cached_property
    def wire_frames(self) -> int:
        """How many its NICs received, before GRO."""
        nics = ((self.before.nics.get(name), nic) for name, nic in self.now.nics.items())
        return sum(risen(old.received, new.received) for old, new in nics if old)

    @cached_property
    def domains(self) -> dict[int, xenctrl.Domain]:
        return self.host.open_control().domains()

    @cached_property
    def _pools(self) -> dict[int, set[int]]:
        return self.host.open_control().pools()

    def pool_of(self, domid: int) -> set[int]:
        """The CPUs of its cpupool."""
        return self._pools.get(self.domains[domid].pool, set()) if domid in self.domains else set()

    @cached_property
    def llc_of(self) -> dict[int, int]:
        return {cpu: llc for llc, cpus in enumerate(self.now.status.llcs) for cpu in cpus}

    @cached_property
    def users(self) -> dict[int, dict[Key, float]]:
        """For each CPU, the vCPUs that were seen there, and about how much of it each took."""
        users: dict[int, dict[Key, float]] = defaultdict(lambda: defaultdict(float))
        for key, vcpu in self._by_key.items():
            for cpu in vcpu.cpus:
                users[cpu][key] += vcpu.running / len(vcpu.cpus)
        return users

    @cached_property
    def busy(self) -> dict[int, float]:
        return {cpu: sum(self.users[cpu].values()) for cpu in set().union(*self._pools.values())}
