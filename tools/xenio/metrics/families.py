"""A reading as metrics. Guests go by name, so that a series outlives a guest's reboot."""

from collections import Counter
from collections.abc import Iterable, Iterator

from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.registry import Collector

from ..host import Host
from ..qdiscs import DEFAULT_HANDLE, ROOT
from ..reading import Reading, Traffic
from ..text import printable

NANOSECONDS = 1e9
TRAFFIC = {
    "receive_packets": "Packets delivered to the guest.",
    "receive_bytes": "Bytes delivered to the guest.",
    "transmit_packets": "Packets sent by the guest.",
    "transmit_bytes": "Bytes sent by the guest, without Ethernet headers.",
    "drops": "Packets that dom0 dropped on their way to or from the guest.",
}
# A column of the table of vCPUs, with its metric's name, type, divisor and help.
VCPUS = {
    "running_ns": ("running_seconds", "counter", NANOSECONDS, "Time on a CPU."),
    "queued_ns": ("waiting_seconds", "counter", NANOSECONDS, "Time spent queueing for a CPU."),
    "capped_ns": ("capped_seconds", "counter", NANOSECONDS, "Time held back by a cap."),
    "lent": ("lent", "counter", 1, "Credit, or weight under credit2, lent to other vCPUs."),
    "borrowed": ("borrowed", "counter", 1, "Credit, or weight under credit2, borrowed."),
    "cpu": ("cpu", "gauge", 1, "The CPU that it last ran on."),
    "llc": ("llc", "gauge", 1, "The LLC that it last ran in."),
    "io": ("io", "gauge", 1, "1 if it is doing I/O."),
}
QDISCS = {
    "drops": ("drops", "counter", "Packets that the qdisc dropped."),
    "overlimits": ("overlimits", "counter", "Times that it held packets back for its rate."),
    "backlog": ("backlog_bytes", "gauge", "Bytes that are waiting in it."),
}

Samples = Iterable[tuple[tuple[object, ...], object]]


def _family(name: str, kind: str, text: str, labels: str, samples: Samples) -> Metric:
    """Samples that have no number are left out."""
    family = Metric(f"xenio_{name}", text, kind)
    for values, number in samples:
        if isinstance(number, int | float):
            texts = (printable(str(value)) for value in values)
            named = dict(zip(labels.split(), texts, strict=True))
            family.add_sample(family.name + "_total" * (kind == "counter"), named, number)
    return family


def _labels(names: dict[int, str | None]) -> dict[int, str]:
    """No two alike, or Prometheus would lose samples. A domain without a name has none."""
    labels = {domid: printable(str(name)) for domid, name in names.items() if name}
    while len(uses := Counter(labels.values())) < len(labels):
        labels = {d: f"{label}#{d}" if uses[label] > 1 else label for d, label in labels.items()}
    return labels


class _Families(Collector):
    def __init__(self, host: Host, reading: Reading) -> None:
        self._control, self._reading, self._status = host.open_control(), reading, reading.status
        self._domains = _labels(reading.names)
        # A vif that was replaced while they were being read is there twice.
        self._vifs = {
            (self._domains[vif.domid], vif.number): vif
            for _, vif in sorted(reading.vifs.items())
            if vif.domid in self._domains
        }

    def collect(self) -> Iterator[Metric]:
        groups = (self._guests(), self._devices(), self._bridges(), self._vcpus(), self._host())
        return (family for group in groups for family in group if family.samples)

    def _guests(self) -> Iterator[Metric]:
        vifs = self._vifs.items()
        for field in Traffic._fields:
            counts = ((key, getattr(vif.traffic, field)) for key, vif in vifs)
            yield _family(f"guest_network_{field}", "counter", TRAFFIC[field], "domain vif", counts)
        yield _family(
            "guest_network_drops_by_cause", "counter", "The same drops, by direction and cause.",
            "domain vif direction cause",
            (((*key, *why), count) for key, vif in vifs for why, count in vif.causes.items()),
        )  # fmt: skip
        yield _family(
            "guest_network_info", "gauge", "The vif's device in dom0.", "domain vif device",
            (((*key, vif.device), 1) for key, vif in vifs),
        )  # fmt: skip
        yield _family(
            "netback_events", "counter", "What netback's shortcuts have done.", "domain vif event",
            (((*key, event), count)
             for key, vif in vifs
             for event, count in self._status.vifs.get(vif.device, {}).items()),
        )  # fmt: skip
        yield _family(
            "netback_backlog_packets", "gauge", "Packets that are waiting.", "domain vif backlog",
            (((*key, name), count)
             for key, vif in vifs
             for name, count in self._status.backlogs.get(vif.device, {}).items()),
        )  # fmt: skip
        yield _family(
            "guest_network_eoi_delay_seconds", "counter", "Time for which its events were put off.",
            "domain vif", ((key, vif.eoi_delay) for key, vif in vifs),
        )  # fmt: skip

    def _devices(self) -> Iterator[Metric]:
        """mq sums its children up, and those are left out: a vif has one for each queue."""
        qdiscs = [
            ((device, parent, qdisc.kind), qdisc)
            for device, by_parent in self._reading.qdiscs.items()
            for parent, qdisc in by_parent.items()
            if parent == ROOT or qdisc.handle != DEFAULT_HANDLE
        ]
        for field, (name, kind, text) in QDISCS.items():
            values = ((key, getattr(qdisc, field)) for key, qdisc in qdiscs)
            yield _family(f"qdisc_{name}", kind, text, "device parent kind", values)
        yield _family(
            "nic_missed_packets", "counter", "Packets that the NIC had no room for.", "device",
            (((device,), nic.missed) for device, nic in self._reading.nics.items()),
        )  # fmt: skip

    def _bridges(self) -> Iterator[Metric]:
        bridges = self._status.bridges.items()
        yield _family(
            "bridge_fast_frames", "counter", "Frames that took the fast path.", "bridge",
            (((name,), bridge["fast"]) for name, bridge in bridges),
        )  # fmt: skip
        yield _family(
            "bridge_slow_frames", "counter", "Frames that took the stock path.", "bridge reason",
            (((name, reason), count)
             for name, bridge in bridges if isinstance(slow := bridge["slow"], dict)
             for reason, count in slow.items()),
        )  # fmt: skip
        yield _family(
            "bridge_info", "gauge", "The bridge's mode. bypass skips the firewall.", "bridge mode",
            (((name, bridge["mode"]), 1) for name, bridge in bridges if bridge["mode"]),
        )  # fmt: skip

    def _vcpus(self) -> Iterator[Metric]:
        vcpus = {
            (self._domains[domid], vcpu): row
            for (domid, vcpu), row in self._reading.vcpus.items()
            if domid in self._domains
        }
        for column, (name, kind, divisor, text) in VCPUS.items():
            values = ((key, row.get(column)) for key, row in vcpus.items())
            scaled = ((key, value / divisor) for key, value in values if isinstance(value, int))
            yield _family(f"vcpu_{name}", kind, text, "domain vcpu", scaled)
        yield _family(
            "vcpu_paired", "gauge", "1 if it has a peer.", "domain vcpu",
            ((key, row["peer_domid"] is not None)
             for key, row in vcpus.items() if "peer_domid" in row),
        )  # fmt: skip
        yield _family(
            "vcpu_refused_info", "gauge", "Why it has no home with its backend.",
            "domain vcpu reason",
            (((*key, row["refused"]), 1) for key, row in vcpus.items() if row.get("refused")),
        )  # fmt: skip
        limits = ((label, self._control.scheduling(d)) for d, label in self._domains.items())
        yield _family(
            "domain_cap_cpus", "gauge", "The most CPU time that it may use.", "domain",
            (((label,), each.cap / 100) for label, each in limits if each and each.cap),
        )  # fmt: skip

    def _host(self) -> Iterator[Metric]:
        status, counters = self._status, dict(self._status.counters)
        yield _family(
            "pairs", "gauge", "Pairs of vCPUs now.", "", [((), counters.pop("pairs", None))]
        )
        yield _family(
            "xen_events", "counter", "Xen's counters, as in xenio status.", "event",
            (((name,), count) for name, count in counters.items()),
        )  # fmt: skip
        yield _family(
            "llc_cpus", "gauge", "The LLC's online CPUs.", "llc",
            (((llc,), len(cpus)) for llc, cpus in enumerate(status.llcs)),
        )  # fmt: skip
        yield _family(
            "domain_id", "gauge", "The domain's present id.", "domain",
            (((label,), domid) for domid, label in self._domains.items()),
        )  # fmt: skip
        yield _family(
            "setting_info", "gauge", "The host's settings.", "key value",
            ((item, 1) for item in status.settings.items()),
        )  # fmt: skip
        yield _family("xen_info", "gauge", "The running Xen.", "version", [((status.xen,), 1)])
        yield _family(
            "missing_parts", "gauge", "Parts that could not be read. xenio status names them.", "",
            [((), len(status.missing))],
        )  # fmt: skip


def exposition(host: Host) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Families(host, Reading(host)))
    return generate_latest(registry)
