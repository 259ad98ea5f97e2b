"""`xenio why`: what limits a guest's network now, with the evidence and the cure."""

import json
import time
from collections.abc import Iterator
from operator import attrgetter

from .. import XenioError
from ..advice import paragraph, wrap
from ..host import Host
from ..reading import Reading
from ..text import amount, bits
from . import cpu, losses, paths, shaping
from .watch import NOTABLE_LOSS, NOTABLE_TIME, REACHED, Cause, Glimpse, Guest, Watch

FORMAT = 1
GLIMPSES = 40
# What holds traffic back comes first, and then what follows from that. Last come costs, each of
# which may explain the next. Within a group, whatever takes the larger share is first.
# Beside each check is when it names its cause.
RANKS = (
    {losses.down: "no vif of the guest is up, connected and forwarding"},
    {
        cpu.cap: f"its cap, or its backend's, held a vCPU back for {NOTABLE_TIME:.0%} of the time. "
        f"Under another Xen: the domain used {REACHED:.0%} of its cap",
        shaping.rate: f"it used up its vif's `rate=` in {NOTABLE_TIME:.0%} of the intervals. With "
        f"Debian's netback: it sent {REACHED:.0%} of one queue's rate",
        shaping.qdisc: f"a qdisc or policer on the vif or the uplink passed {REACHED:.0%} of its "
        f"rate, dropped {NOTABLE_LOSS:.0%}, or delayed packets by {shaping.NOTABLE_DELAY * 1e3:g} "
        f"ms. One that does not shape needs {shaping.NOTABLE_QUEUE * 1e3:g} ms",
        losses.mtu: "frames were dropped for their size; or some have been, and the MTUs on the "
        "way still differ. With Debian's netback: the MTUs differ",
        losses.filter: f"a firewall or `vif-locked` dropped {losses.NOTABLE_FILTERING:.0%} of what "
        "it sent. This needs xenio's netback",
        losses.eoi_delay: f"dom0 put the vif's events off for {NOTABLE_TIME:.0%} of the time, "
        "since its driver sends them with no work",
    },
    {
        cpu.queueing: "one of its vCPUs, or its backend, waited for a CPU for "
        f"{cpu.NOTABLE_QUEUEING:.0%} of the time, while other guests had that CPU or all that it "
        f"may use were busy. Under another Xen this comes from {GLIMPSES} looks at the guest's "
        "vCPUs, so `top` misses it, and dom0's is not seen"
    },
    {
        losses.ring_full: f"it is paused, takes no packets, or lost {NOTABLE_LOSS:.0%} of them for "
        "want of buffers",
        losses.nic_drops: f"the uplink's NIC had no room for {losses.NOTABLE_NIC_LOSS:.1%} of its "
        "packets",
    },
    {
        paths.offloads: "checksums, scatter-gather, TSO, GSO or GRO are off on the vif or the NIC, "
        "or the guest's driver refuses one. With xenio's netback, also if its TCP uses no TSO or "
        "checksum offload"
    },
    {
        paths.slow_path: "netback's or the bridge's fast path is off, most of its frames miss one, "
        "or they use an emulated NIC. Under another Xen, only the last"
    },
    {
        cpu.dom0_busy: f"the dom0 vCPU that serves it wanted a CPU for {cpu.SATURATED:.0%} of the "
        "time, mostly for programs or for other traffic"
    },
    {
        cpu.apart: "it and its backend were mostly in different LLCs, and xenio's scheduler "
        "refuses to join them"
    },
)
CAUSES = {check.__name__.replace("_", "-"): when for rank in RANKS for check, when in rank.items()}
IDS = list(CAUSES)


def _ranked(guest: Guest) -> Iterator[Cause]:
    """A rank is checked only when its causes are asked for."""
    for rank in RANKS:
        causes = [cause for check in rank for cause in check(guest)]
        yield from sorted(causes, key=attrgetter("share"), reverse=True)


def first_cause(guest: Guest) -> str | None:
    return next((cause.id for cause in _ranked(guest)), None)


def causes_of(guest: Guest) -> list[Cause]:
    return list(_ranked(guest))


def _watch(host: Host, domid: int, seconds: float) -> Watch:
    control, before = host.open_control(), Reading(host, domid)
    keys = [key for key in before.vcpus if key[0] in (0, domid)]
    glimpses: list[Glimpse] = []
    # An even beat would keep step with the schedulers' periods.
    for number in range(1, GLIMPSES + 1):
        time.sleep(max(before.time + seconds * (number / GLIMPSES) ** 1.1 - time.monotonic(), 0))
        glimpses.append({key: vcpu for key in keys if (vcpu := control.vcpu(*key))})
    return Watch(host, before, Reading(host, domid), glimpses)


def _traffic(guest: Guest) -> dict[str, float]:
    fields = ("receive_packets", "receive_bytes", "transmit_packets", "transmit_bytes")
    return {
        field: sum(getattr(port.traffic, field) for port in guest.ports) / guest.watch.seconds
        for field in fields
    }


def _to_text(guest: Guest, causes: list[Cause], missing: list[str]) -> str:
    traffic, watch = _traffic(guest), guest.watch
    received, sent = (
        f"{bits(traffic[f'{side}_bytes'])} in {amount(traffic[f'{side}_packets'])} packets/s"
        for side in ("receive", "transmit")
    )
    guests, dom0s = (
        max((vcpu.running for vcpu in watch.vcpus[domid]), default=0) for domid in (guest.domid, 0)
    )
    summary = (
        f"Over {watch.seconds:.1f} s, {guest.name} received {received}, and sent {sent}. Its "
        f"busiest vCPU ran for {guests:.0%} of the time, and dom0's for {dom0s:.0%}."
    )
    healthy = f"{guest.name} is healthy: nothing on this host holds its network back."
    if not any(port.active for port in guest.ports):
        healthy += " It was idle, though, and most causes show only under traffic."
    parts = [
        "\n".join(wrap(summary)),
        *(paragraph(f"Cause: {each.id}", each.text, "To cure it:", each.fixes) for each in causes),
        "" if causes else "\n".join(wrap(healthy)),
        "\n".join(line for reason in missing for line in wrap(f"Missing: {reason}")),
    ]
    return "\n\n".join(filter(None, parts))


def run(host: Host, domain: str, seconds: float, as_json: bool) -> None:
    host.require_any_xen()
    domid = host.find_domain(list(host.open_control().domains()), domain)
    watch = _watch(host, domid, seconds)
    if domid not in watch.now.names:
        raise XenioError(f"{domain} ended while it was being watched")
    guest, missing = watch.guest(domid), list(watch.now.missing)
    if not guest.ports:
        missing.append(f"dom0 has no vif of {guest.name}, so only its CPU time was checked")
    causes = causes_of(guest)
    if not as_json:
        print(_to_text(guest, causes, missing))
        return
    rows = [
        {"id": each.id, "text": each.text, "evidence": each.evidence}
        | {"fixes": [fix._asdict() for fix in each.fixes]}
        for each in causes
    ]
    head = {"version": FORMAT, "domid": domid, "name": watch.now.names[domid]}
    body = {"seconds": watch.seconds, **_traffic(guest), "causes": rows, "missing": missing}
    print(json.dumps(head | body))
