"""A reading as metrics. Guests go by name, so that a series outlives a guest's reboot."""

from collections import Counter
from collections.abc import Iterable, Iterator

from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.registry import Collector

from ..host import Host
from ..qdiscs import DEFAULT_HANDLE, ROOT
from ..reading import NANOSECONDS, Reading, Traffic
from ..text import printable
from .catalogue import FAMILIES

# A column of the table of vCPUs, with its metric's name and divisor.
VCPUS = {
    "running_ns": ("running_seconds", NANOSECONDS),
    "queued_ns": ("waiting_seconds", NANOSECONDS),
    "capped_ns": ("capped_seconds", NANOSECONDS),
    **{column: (column, 1) for column in ("lent", "borrowed", "cpu", "llc", "io")},
}
QDISCS = {"drops": "drops", "overlimits": "overlimits", "backlog": "backlog_bytes"}

Samples = Iterable[tuple[tuple[object, ...], object]]


def _family(name: str, samples: Samples) -> Metric:
    """Samples that have no number are left out."""
    known = FAMILIES[name]
    family = Metric(f"xenio_{name}", known.text, known.kind)
    for values, number in samples:
        if isinstance(number, int | float):
            texts = (printable(str(value)) for value in values)
            named = dict(zip(known.labels.split(), texts, strict=True))
            family.add_sample(known.sample_name, named, number)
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
            yield _family(f"guest_network_{field}", counts)
        yield _family(
            "guest_network_drops_by_cause",
            (((*key, *why), count) for key, vif in vifs for why, count in vif.causes.items()),
        )
        yield _family("guest_network_info", (((*key, vif.device), 1) for key, vif in vifs))
        yield _family(
            "netback_events",
            (
                ((*key, event), count)
                for key, vif in vifs
                for event, count in self._status.vifs.get(vif.device, {}).items()
            ),
        )
        yield _family(
            "netback_backlog_packets",
            (
                ((*key, name), count)
                for key, vif in vifs
                for name, count in self._status.backlogs.get(vif.device, {}).items()
            ),
        )
        yield _family(
            "guest_network_eoi_delay_seconds", ((key, vif.eoi_delay) for key, vif in vifs)
        )

    def _devices(self) -> Iterator[Metric]:
        """mq sums its children up, and those are left out: a vif has one for each queue."""
        qdiscs = [
            ((device, parent, qdisc.kind), qdisc)
            for device, by_parent in self._reading.qdiscs.items()
            for parent, qdisc in by_parent.items()
            if parent == ROOT or qdisc.handle != DEFAULT_HANDLE
        ]
        for field, name in QDISCS.items():
            values = ((key, getattr(qdisc, field)) for key, qdisc in qdiscs)
            yield _family(f"qdisc_{name}", values)
        yield _family(
            "nic_missed_packets",
            (((device,), nic.missed) for device, nic in self._reading.nics.items()),
        )

    def _bridges(self) -> Iterator[Metric]:
        bridges = self._status.bridges.items()
        yield _family("bridge_fast_frames", (((name,), bridge["fast"]) for name, bridge in bridges))
        yield _family(
            "bridge_slow_frames",
            (
                ((name, reason), count)
                for name, bridge in bridges
                if isinstance(slow := bridge["slow"], dict)
                for reason, count in slow.items()
            ),
        )
        yield _family(
            "bridge_info",
            (((name, bridge["mode"]), 1) for name, bridge in bridges if bridge["mode"]),
        )

    def _vcpus(self) -> Iterator[Metric]:
        vcpus = {
            (self._domains[domid], vcpu): row
            for (domid, vcpu), row in self._reading.vcpus.items()
            if domid in self._domains
        }
        for column, (name, divisor) in VCPUS.items():
            values = ((key, row.get(column)) for key, row in vcpus.items())
            scaled = ((key, value / divisor) for key, value in values if isinstance(value, int))
            yield _family(f"vcpu_{name}", scaled)
        yield _family(
            "vcpu_paired",
            (
                (key, row["peer_domid"] is not None)
                for key, row in vcpus.items()
                if "peer_domid" in row
            ),
        )
        yield _family(
            "vcpu_refused_info",
            (((*key, row["refused"]), 1) for key, row in vcpus.items() if row.get("refused")),
        )
        limits = ((label, self._control.scheduling(d)) for d, label in self._domains.items())
        yield _family(
            "domain_cap_cpus",
            (((label,), each.cap / 100) for label, each in limits if each and each.cap),
        )

    def _host(self) -> Iterator[Metric]:
        status, counters = self._status, dict(self._status.counters)
        yield _family("pairs", [((), counters.pop("pairs", None))])
        yield _family("xen_events", (((name,), count) for name, count in counters.items()))
        yield _family("llc_cpus", (((llc,), len(cpus)) for llc, cpus in enumerate(status.llcs)))
        yield _family("domain_id", (((label,), domid) for domid, label in self._domains.items()))
        yield _family("setting_info", ((item, 1) for item in status.settings.items()))
        yield _family("xen_info", [((status.xen,), 1)])
        yield _family("missing_parts", [((), len(status.missing))])


def exposition(host: Host) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Families(host, Reading(host)))
    return generate_latest(registry)
