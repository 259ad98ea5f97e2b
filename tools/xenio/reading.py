"""The host at one moment, under any Xen: its vCPUs, and what each guest's way has carried."""

import time
from typing import NamedTuple

from . import XenioError, qdiscs
from .host import Host
from .status import Status
from .table import Row

STATISTICS = ("tx_packets", "tx_bytes", "rx_packets", "rx_bytes", "tx_dropped", "rx_dropped")
EOI_DELAY = "../device/xenbus/jiffies_eoi_delayed"
CLOCK_MONOTONIC_COARSE = 6  # its resolution is a jiffy
EMULATED = "-emu"
NANOSECONDS = 1e9
NOT_XENIO = (
    "this Xen is not xenio, and does not say which LLC a vCPU is in, or how long it queues or is "
    "held by a cap"
)

Key = tuple[int, int]
"""A domain's id, and a vCPU's."""


class Traffic(NamedTuple):
    """As the guest sees it: what its vif transmits, it receives."""

    receive_packets: int
    receive_bytes: int
    transmit_packets: int
    transmit_bytes: int
    drops: int
    """Both ways. Debian's netback knows only of those that it drops itself."""


class Vif(NamedTuple):
    device: str
    domid: int
    number: int
    traffic: Traffic
    causes: dict[tuple[str, str], int]
    """Its drops by direction and cause. Empty with Debian's netback."""
    eoi_delay: float
    """The seconds for which dom0 has put its events off, for sending too many with no work."""
    emulated: int
    """The packets, both ways, of the emulated NIC that goes with it."""


class Nic(NamedTuple):
    received: int
    missed: int
    """Packets that it had no room for."""


def _stock_vcpus(host: Host) -> dict[Key, Row]:
    control = host.open_control()
    return {
        (domid, number): {
            "domid": domid,
            "vcpu": number,
            "cpu": vcpu.cpu,
            "running_ns": vcpu.running_ns,
        }
        for domid, domain in control.domains().items()
        for number in range(domain.vcpus)
        if (vcpu := control.vcpu(domid, number))
    }


class Reading:
    """With `domid`, it has only that guest's vifs."""

    def __init__(self, host: Host, domid: int | None = None) -> None:
        self.time = time.monotonic()
        statistics = host.netback.statistics(*STATISTICS, EOI_DELAY, domid=domid)
        self.status = Status(host, [device for device, *_ in statistics.values()])
        self.missing = self.status.missing
        self.vcpus: dict[Key, Row] = {}
        self.vcpus_read = self.status.vcpus_read
        """A busy dom0 may get to them well after `time`."""
        self.names: dict[int, str | None] = {}
        self._read_domains(host)
        self.dom0_ticks = host.kernel.busy_ticks()
        self.vifs: dict[int, Vif] = {}
        """By interface index, which a later vif of the same name does not share."""
        self._read_vifs(host, statistics)
        self.nics = {
            device: Nic(counts[0], max(counts[1:]))  # drivers differ in which they use
            for device, counts in host.devices.nics(
                "rx_packets", "rx_missed_errors", "rx_fifo_errors", "rx_over_errors"
            ).items()
        }
        self.qdiscs: dict[str, dict[str, qdiscs.Qdisc]] = {}
        try:
            self.qdiscs = qdiscs.parse(host.list_qdiscs())
        except XenioError as error:
            self.missing.append(str(error))

    def _read_domains(self, host: Host) -> None:
        status = self.status
        if status.llcs:
            self.vcpus = {(int(r["domid"] or 0), int(r["vcpu"] or 0)): r for r in status.vcpus}
            self.names = {
                int(row["domid"] or 0): str(row["name"]) if row["name"] else None
                for row in status.domains
            }
        elif not host.hypervisor().is_xenio():
            self.missing[0] = NOT_XENIO  # in place of the advice to boot xenio
            self.vcpus, self.vcpus_read = _stock_vcpus(host), time.monotonic()
            domids = sorted({domid for domid, _ in self.vcpus})
            self.names = dict.fromkeys(domids) | host.domain_names(domids)
            for (domid, _), row in self.vcpus.items():
                row["name"] = self.names[domid]

    def _read_vifs(
        self, host: Host, statistics: dict[int, tuple[str, int, int, list[int]]]
    ) -> None:
        jiffy = time.clock_getres(CLOCK_MONOTONIC_COARSE)
        taps = {name for name in host.devices.names() if name.endswith(EMULATED)}
        for index, (device, domid, number, [*counts, jiffies]) in statistics.items():
            causes = {
                (direction, cause): count
                for direction, by_cause in self.status.drops.get(device, {}).items()
                for cause, count in by_cause.items()
            }
            # What the statistics count as dropped is among the causes already.
            traffic = Traffic._make([*counts[:4], sum(causes.values() or counts[4:])])
            emulated = 0
            if (tap := device + EMULATED) in taps:
                emulated = sum(host.devices.statistics(tap, "rx_packets", "tx_packets"))
            self.vifs[index] = Vif(
                device, domid, number, traffic, causes, jiffies * jiffy, emulated
            )
