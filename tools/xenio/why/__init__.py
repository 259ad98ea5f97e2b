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
from .watch import Cause, Glimpse, Guest, Watch

FORMAT = 1
GLIMPSES = 40
# What holds traffic back comes first, and then what follows from that. Last come costs, each of
# which may explain the next. Within a group, whatever takes the larger share is first.
RANKS = (
    (losses.down,),
    (cpu.cap, shaping.rate, shaping.qdisc, losses.mtu, losses.filter, losses.eoi_delay),
    (cpu.queueing,),
    (losses.ring_full, losses.nic_drops),
    (paths.offloads,),
    (paths.slow_path,),
    (cpu.apart,),
    (cpu.dom0_busy,),
)
IDS = [check.__name__.replace("_", "-") for rank in RANKS for check in rank]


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
