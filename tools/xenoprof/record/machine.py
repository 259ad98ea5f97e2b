"""What a profile says of the host: its domains, its vifs, and Xen's own counts."""

import os
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from xenio.host import Host

from .. import XenoprofError
from ..profile import IDLE, Domain, Header, Vcpu, Vif

DOM0_NAMES = ("dom0", "Domain-0")
PACKETS = ("rx_packets", "tx_packets")


class Counts(NamedTuple):
    """Samples since boot. The first two are the timer's alone."""

    due: int
    idle: int
    others: int


class Machine:
    def __init__(self, host: Host):
        self._host = host
        self._xen = host.hypervisor()
        self._xen.require_xenio()
        if "prof_due" not in self._xen.counters():
            raise XenoprofError("this xenio hypervisor was built without its profiler")
        self.cpus = sum(len(cpus) for cpus, _ in self._xen.llcs())

    def counts(self) -> Counts:
        counters = self._xen.counters()
        return Counts(*(int(str(counters[f"prof_{name}"])) for name in Counts._fields))

    def vcpu_times(self, since: Sequence[Vcpu] = ()) -> list[Vcpu]:
        """Since an earlier answer, or else since each was made."""
        before = {vcpu[:2]: vcpu[2:] for vcpu in since}
        found = []
        for row in self._xen.vcpus():
            now = Vcpu._make(int(row.get(field) or 0) for field in Vcpu._fields)
            times = zip(now[2:], before.get(now[:2], (0, 0, 0)), strict=True)
            found.append(Vcpu(*now[:2], *(max(new - old, 0) for new, old in times)))
        return found

    def domids(self) -> set[int]:
        return set(self._xen.domains())

    def domains(self) -> list[Domain]:
        """dom0 comes first."""
        vcpus = Counter(int(str(row["domid"])) for row in self._xen.vcpus())
        names = self._host.domain_names(sorted(vcpus)) | {0: DOM0_NAMES[0]}
        xenstore = self._host.open_xenstore()
        found = []
        for domid in sorted(vcpus):
            kind = "pv"
            with suppress(FileNotFoundError):
                kind = "pv" if xenstore.domain_type(domid) == "pv" else "hvm"
            found.append(Domain(domid, names.get(domid, f"dom{domid}"), kind, vcpus[domid]))
        return found

    def header(self, domains: list[Domain], command: list[str], source: str, rate: int) -> Header:
        system = os.uname()
        return Header(
            host=system.nodename,
            xen=self._xen.xen_version(),
            kernel=system.release,
            started=time.time(),
            command=command,
            source=source,
            rate=rate,
            cpus=self.cpus,
            domains=[*domains, Domain(IDLE, "idle", "pv", self.cpus)],
        )


def find_domain(domains: list[Domain], wanted: str) -> Domain:
    """By name or, failing that, by id."""
    for key in (lambda each: each.name, lambda each: str(each.domid)):
        for domain in domains:
            if key(domain) == wanted:
                return domain
    if wanted in DOM0_NAMES:
        return domains[0]
    names = ", ".join(domain.name for domain in domains)
    raise XenoprofError(f"no domain is named {wanted}; there are {names}")


def cpu_hertz() -> float:
    with open("/proc/cpuinfo") as file:
        speeds = (line.partition(":")[2] for line in file if line.startswith("cpu MHz"))
        return float(next(speeds, 2000)) * 1e6


class VifCounter:
    """Packets since it was made. A vif that goes keeps what it had when last seen."""

    def __init__(self, host: Host):
        self._netback = host.netback
        self._last = self._netback.statistics(*PACKETS)
        self._first = {index: counts for index, (_, _, _, counts) in self._last.items()}

    def look(self) -> None:
        self._last |= self._netback.statistics(*PACKETS)

    def vifs(self) -> list[Vif]:
        found = []
        for index, (name, domid, _, (rx, tx)) in self._last.items():
            rx_before, tx_before = self._first.get(index, (0, 0))
            # netback's counts begin again when a frontend reconnects.
            if rx < rx_before or tx < tx_before:
                rx_before = tx_before = 0
            found.append(Vif(name, domid, rx - rx_before, tx - tx_before))
        return found
