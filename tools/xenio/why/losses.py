"""Causes that lose a guest's packets, or stop them altogether."""

from collections.abc import Iterator

from ..advice import Fix, listed
from ..devices import IFF_UP
from ..qdiscs import DEFAULT_HANDLE, INGRESS_KINDS
from ..sysfs import DIRECTIONS
from ..text import shell
from .shaping import NOTABLE_QUEUE, limiting, loads, overflowed, ring_is_full
from .watch import ACTIVE, NOTABLE_LOSS, NOTABLE_TIME, Cause, Guest, Port, risen

CONNECTED = "4"
FORWARDING = 3
ETHERNET_MTU = 1500
# A guest's stray broadcasts are no reason to blame a filter. One with the wrong address sends
# nothing but an ARP request each second.
NOTABLE_FILTERING = 0.1
# A NIC's losses fall on every flow, and TCP suffers from this many.
NOTABLE_NIC_LOSS = 0.001


def _is_stalled(port: Port) -> bool:
    """netback takes the carrier away from a frontend that has given it no buffer for a minute."""
    idle = not port.traffic.receive_packets
    lost = idle and port.watch.number(port.device, "carrier") == 0
    return lost and port.backend_key("state") == CONNECTED


def down(guest: Guest) -> Iterator[Cause]:
    """A guest may well leave a spare vif unused, so one that works is enough."""
    watch = guest.watch
    if guest.active_ports or any(port.new.emulated for port in guest.ports):
        return
    causes = []
    for port in guest.ports:
        fixes: tuple[Fix, ...] = ()
        if not (watch.number(port.device, "flags") or 0) & IFF_UP:
            error = port.backend_key("hotplug-error")
            text = f"{port.device} is down" + (
                f", since its script failed: {error}" if error else "."
            )
            # After a failed script it would have no bridge, and no lock.
            fixes = () if error else (Fix(shell("ip", "link", "set", port.device, "up")),)
        elif _is_stalled(port):
            return
        elif not watch.number(port.device, "carrier"):
            text = f"{port.device} has no carrier, since the guest's driver has not connected."
        elif watch.number(port.device, "brport/state") not in (None, FORWARDING):
            text = f"{port.master} does not forward for {port.device}; `bridge link` has its state."
        else:
            return
        causes.append(Cause("down", 1, text, {"device": port.device}, fixes))
    yield from causes


def _mtu_fixes(port: Port, mtus: dict[str, int], received: int) -> Iterator[Fix]:
    least, most = min(mtus.values()), max(mtus.values())
    narrow = [device for device, mtu in mtus.items() if mtu == least]
    if least < most and (least < ETHERNET_MTU or port.device in narrow):
        commands = (shell("ip", "link", "set", device, "mtu", most) for device in reversed(narrow))
        yield Fix(" && ".join(commands), "The guest, and the network beyond, must allow that too.")
    if not received:
        yield Fix(f"ip link set eth0 mtu {least}", "Run this in the guest.")


def mtu(guest: Guest) -> Iterator[Cause]:
    watch = guest.watch
    for port in guest.ports:
        received, sent = (port.dropped(direction, "mtu") for direction in DIRECTIONS)
        total = sum(port.new.causes.get((direction, "mtu"), 0) for direction in DIRECTIONS)
        own = watch.number(port.device, "mtu") or ETHERNET_MTU
        # Uncounted, a vif that is too narrow for all that is sent to it looks idle.
        if not (total if port.counts_causes else port.active or own < ETHERNET_MTU):
            continue
        below = {device: size for device in port.uplinks if (size := watch.number(device, "mtu"))}
        # A bond may well be wider than the VLAN on it.
        mtus = {device: size for device, size in below.items() if size == min(below.values())}
        mtus = {port.device: own} | mtus
        # A stream that loses its large frames stalls, and then has few more to lose.
        if not (received or sent or len(set(mtus.values())) > 1):
            continue
        sizes = f"The MTU is {listed(f'{size} on {device}' for device, size in mtus.items())}."
        if received or sent:
            text = f"{received} frames to it, and {sent} from it, were dropped as too long. {sizes}"
        elif total:
            text = f"{sizes} {total} of its frames have been dropped as too long."
        else:
            text = f"{sizes} Longer frames than the least of those are dropped, and not counted."
        share = (received + sent) / max(port.packets + received, 1)
        evidence = {"device": port.device, "mtus": mtus, "receive": received, "transmit": sent}
        yield Cause("mtu", share, text, dict(evidence), tuple(_mtu_fixes(port, mtus, received)))


def filter(guest: Guest) -> Iterator[Cause]:
    """What a firewall keeps from the guest is that firewall's job, so only its own frames count."""
    for port in guest.ports:
        if not (dropped := port.dropped("transmit", "filter")):
            continue
        policed = (e for e in limiting(guest.watch, port.device) if e.qdisc.kind in INGRESS_KINDS)
        dropped -= sum(each.drops for each in policed)
        share = min(dropped / max(port.traffic.transmit_packets, 1), 1)
        if dropped < max(guest.watch.seconds / 2, 2) or share < NOTABLE_FILTERING:
            continue
        text = (
            f"A filter dropped {dropped} of the frames that it sent on {port.device} ({share:.0%})."
        )
        if port.backend_key("script").endswith("/vif-locked"):
            text += (
                f" That vif is locked to mac={port.backend_key('mac')} and "
                f"ip={port.backend_key('ip')}; `tcpdump -eni {port.device}` shows what it sends."
            )
        else:
            text += " `nft list ruleset` shows dom0's rules."
        yield Cause("filter", share, text, {"device": port.device, "dropped": dropped})


def eoi_delay(guest: Guest) -> Iterator[Cause]:
    for port in guest.ports:
        share = min((port.new.eoi_delay - port.old.eoi_delay) / guest.watch.seconds, 1)
        if share >= NOTABLE_TIME:
            text = (
                f"Its driver sends events with no work, so dom0 ignored {port.device}'s events for "
                f"{share:.0%} of the time."
            )
            path = guest.watch.host.devices.path(port.device, "device/xenbus/spurious_threshold")
            allow = Fix(
                f"echo 100 > {shell(path)}",
                "This lets the guest waste more of dom0's time. A newer driver is the real cure.",
            )
            yield Cause(
                "eoi-delay", share, text, {"device": port.device, "delayed": share}, (allow,)
            )


def _refused(port: Port) -> tuple[int, bool]:
    """How many packets were dropped for a full ring, and whether others are stuck behind it."""
    full = ring_is_full(port)
    queues = [
        each
        for each in loads(port.watch, port.device)
        if not each.shapes and (full or each.qdisc.handle == DEFAULT_HANDLE)
    ]
    stuck = full and not port.traffic.receive_packets
    stuck |= any(each.delay >= NOTABLE_QUEUE for each in queues)
    return overflowed(port) + sum(each.drops for each in queues), stuck


def ring_full(guest: Guest) -> Iterator[Cause]:
    watch = guest.watch
    paused = guest.domid in watch.domains and watch.domains[guest.domid].paused
    # A spare vif that the guest leaves down fills up with broadcasts.
    in_use = [port for port in guest.ports if port.packets]
    for port in in_use or guest.ports:
        (dropped, stuck), taken = _refused(port), port.traffic.receive_packets
        share = 1 if paused or _is_stalled(port) else dropped / max(dropped + taken, 1)
        if share < NOTABLE_LOSS and not stuck:
            continue
        waiting = port.backlog("rx_queued")
        text = (
            f"{guest.name} does not take its packets. It got {taken} on {port.device}, "
            f"{waiting} are waiting in netback, and {dropped} were dropped."
        )
        fixes: tuple[Fix, ...] = ()
        if paused:
            text += " It is paused."
            fixes = (Fix(shell("xl", "unpause", guest.domid)),)
        elif (busiest := max((vcpu.running for vcpu in guest.vcpus), default=0)) > 0.9:
            text += f" A vCPU of its ran for {busiest:.0%} of the time: give it more, with queues."
        else:
            text += " Look in the guest, for a link that is down or a kernel that has hung."
        evidence = {"device": port.device, "dropped": dropped, "waiting": waiting, "paused": paused}
        yield Cause("ring-full", share, text, dict(evidence), fixes)


def nic_drops(guest: Guest) -> Iterator[Cause]:
    watch = guest.watch
    receiving = (p for p in guest.ports if p.traffic.receive_packets >= ACTIVE * watch.seconds)
    for nic in sorted({device for port in receiving for device in port.uplinks}):
        old, new = (each.nics.get(nic) for each in watch.readings)
        if not (old and new):
            continue
        received, missed = map(risen, old, new)
        if (share := missed / max(received + missed, 1)) < NOTABLE_NIC_LOSS:
            continue
        text = f"The NIC {nic} had no room for {missed} packets ({share:.1%}), of all guests."
        fixes: tuple[Fix, ...] = ()
        if (ring := watch.host.open_ethtool().receive_ring(nic)) and ring[0] < ring[1]:
            command = shell("ethtool", "-G", nic, "rx", ring[1])
            fixes = (Fix(command, "The link may drop for a moment."),)
        yield Cause("nic-drops", share, text, {"device": nic, "missed": missed}, fixes)
