"""Every metric. It is apart from the collector, so that `--help` needs no Prometheus library."""

from typing import NamedTuple

COUNTER, GAUGE = "counter", "gauge"
VIF, VCPU, QDISC = "domain vif", "domain vcpu", "device parent kind"


class Family(NamedTuple):
    name: str
    kind: str
    labels: str
    text: str

    @property
    def sample_name(self) -> str:
        return f"xenio_{self.name}" + "_total" * (self.kind == COUNTER)


FAMILIES = {row[0]: Family(*row) for row in (
    ("guest_network_receive_packets", COUNTER, VIF, "Packets delivered to the guest."),
    ("guest_network_receive_bytes", COUNTER, VIF, "Bytes delivered to the guest."),
    ("guest_network_transmit_packets", COUNTER, VIF, "Packets sent by the guest."),
    ("guest_network_transmit_bytes", COUNTER, VIF,
     "Bytes sent by the guest, without Ethernet headers."),
    ("guest_network_drops", COUNTER, VIF,
     "Packets that dom0 dropped on their way to or from the guest."),
    ("guest_network_drops_by_cause", COUNTER, f"{VIF} direction cause",
     "The same drops, by cause and by the guest's direction: receive or transmit."),
    ("guest_network_info", GAUGE, f"{VIF} device", "The vif's device in dom0."),
    ("netback_events", COUNTER, f"{VIF} event", "What netback's shortcuts have done."),
    ("netback_backlog_packets", GAUGE, f"{VIF} backlog",
     "Packets that are waiting, in rx_queued or tx_held."),
    ("guest_network_eoi_delay_seconds", COUNTER, VIF,
     "Time for which dom0 put the vif's events off."),
    ("qdisc_drops", COUNTER, QDISC, "Packets that the qdisc dropped."),
    ("qdisc_overlimits", COUNTER, QDISC, "Times that the qdisc held packets back for its rate."),
    ("qdisc_backlog_bytes", GAUGE, QDISC, "Bytes that are waiting in the qdisc."),
    ("nic_missed_packets", COUNTER, "device", "Packets that the NIC had no room for."),
    ("bridge_fast_frames", COUNTER, "bridge", "Frames that took the fast path."),
    ("bridge_slow_frames", COUNTER, "bridge reason", "Frames that took the stock path."),
    ("bridge_info", GAUGE, "bridge mode", "The bridge's mode. bypass skips the firewall."),
    ("vcpu_running_seconds", COUNTER, VCPU, "Time on a CPU."),
    ("vcpu_waiting_seconds", COUNTER, VCPU, "Time spent queueing for a CPU."),
    ("vcpu_capped_seconds", COUNTER, VCPU, "Time held back by a cap."),
    ("vcpu_lent", COUNTER, VCPU, "Credit, or weight under credit2, lent to other vCPUs."),
    ("vcpu_borrowed", COUNTER, VCPU, "Credit, or weight under credit2, borrowed."),
    ("vcpu_cpu", GAUGE, VCPU, "The CPU that it last ran on."),
    ("vcpu_llc", GAUGE, VCPU, "The LLC that it last ran in."),
    ("vcpu_io", GAUGE, VCPU, "1 if it is doing I/O."),
    ("vcpu_paired", GAUGE, VCPU, "1 if it has a peer."),
    ("vcpu_refused_info", GAUGE, f"{VCPU} reason", "Why it is not kept in its backend's LLC."),
    ("domain_cap_cpus", GAUGE, "domain", "The domain's cap, if it has one."),
    ("pairs", GAUGE, "", "Pairs of vCPUs now."),
    ("xen_events", COUNTER, "event", "Xen's other counters, as in xenio status."),
    ("llc_cpus", GAUGE, "llc", "The LLC's online CPUs."),
    ("domain_id", GAUGE, "domain", "The domain's present id."),
    ("setting_info", GAUGE, "key value", "The host's settings."),
    ("xen_info", GAUGE, "version", "The running Xen."),
    ("missing_parts", GAUGE, "", "Parts that could not be read. xenio status names them."),
)}  # fmt: skip
LABELS = {
    "domain": "the guest's name, so a series outlives its reboot. Domains that share a name get "
    "`#` and their id after it, and one with no name yet is left out",
    "vif": "the interface's number in its guest. A GSO packet counts once. Vifs that a driver "
    "domain serves, and an HVM guest's emulated NIC, are not counted",
    "parent, kind": "a qdisc's, as in `tc`. Each root qdisc is given, and each other that someone "
    "has set up",
}
