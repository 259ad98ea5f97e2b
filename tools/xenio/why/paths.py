"""Causes that make each packet cost more: offloads that are off, and fast paths that are missed."""

from collections.abc import Iterator

from .. import built_off
from ..advice import Fix, listed, set_bridges, switch_on
from ..text import shell
from .shaping import ring_is_full
from .watch import ACTIVE, Cause, Guest, Port, risen

# So many packets in a watch that none of them can be chance.
MANY = 100
MOST = 0.5
IN_GUEST = "Run this in the guest."
# The bridge's reasons that hold for every frame on it, and those that hold for some.
FOR_ALL = {
    "netfilter": "a bridge filter or br_netfilter is loaded. `xenio doctor` says which. "
    "script=vif-locked stops spoofing without one",
    "promisc": "the bridge is promiscuous, as under tcpdump without -p",
    "bridge": "the bridge has MST or neighbour suppression, or an ageing time of zero",
    "built_off": "that path was built off; `xenio doctor` says why",
}
FOR_SOME = {
    "port": "a port on their way has a setting that it lacks; `bridge -d link` shows those",
    "unknown": "the bridge has not learned their destination, and floods them to every port",
    "source": "their source address keeps moving between ports, or is not learned",
    "vlan": "a port on their way is not in their VLAN",
    "protocol": "they are neither IPv4 nor IPv6",
    "multicast": "they are multicast or broadcast",
    "skb": "the NIC merges them by LRO, or they carry state for IPsec or tc",
}
PORT_SETTINGS = {
    "hairpin_mode": "hairpin",
    "proxyarp": "proxy_arp",
    "proxyarp_wifi": "proxy_arp_wifi",
}


def _in_guest(port: Port) -> Iterator[Cause]:
    gso, single, summed = map(port.counted, ("tx_gso", "tx_unsegmented", "tx_unoffloaded"))
    fix = Fix("ethtool -K eth0 tx on sg on tso on gso on", IN_GUEST)
    evidence = {"device": port.device, "end": "guest"}
    if summed and summed >= max(MOST * port.traffic.transmit_packets, MANY / 5):
        text = f"The guest computed the checksums of {summed} TCP packets on {port.device} itself."
        yield Cause("offloads", 1, text, {**evidence, "off": ["tx"]}, (fix,))
    elif single and single >= MANY and not gso:
        text = (
            f"The guest sent {single} full TCP segments on {port.device} one by one, without TSO."
        )
        yield Cause("offloads", 1, text, {**evidence, "off": ["tso"]}, (fix,))


def offloads(guest: Guest) -> Iterator[Cause]:
    watch, ports = guest.watch, guest.active_ports
    vifs = [port.device for port in ports]
    nics = {each for port in ports for each in port.uplinks if each in watch.now.nics}
    for device in (*vifs, *sorted(nics)):
        off, refused = watch.offloads(device)
        if off:
            text = f"{device} has {listed(off)} switched off, so dom0 does that for each packet."
            evidence = {"device": device, "end": "dom0", "off": off}
            yield Cause(
                "offloads", 1, text, dict(evidence), (switch_on(device, off, device in vifs),)
            )
        elif refused and device in vifs:
            text = (
                f"The guest's driver does not take {listed(refused)} on {device}, so dom0 does "
                "that for each packet. Switch them on in the driver, and load it again."
            )
            yield Cause("offloads", 1, text, {"device": device, "end": "guest", "off": refused})
    for port in ports:
        yield from _in_guest(port)


def _slow(part: str, reason: str, text: str, share: float = 1, *fixes: Fix) -> Cause:
    return Cause("slow-path", share, text, {"part": part, "reason": reason, "slow": share}, fixes)


def _in_netback(port: Port) -> Iterator[Cause]:
    status, received = port.watch.now.status, port.traffic.receive_packets
    direct = port.counted("rx_direct") or port.counted("rx_spread")
    if "netback" not in status.settings:
        yield _slow("netback", "stock", "Debian's netback is loaded; `xenio doctor` says why.")
    elif status.settings["netback"] == "off":
        text = "netback's shortcuts are switched off."
        yield _slow("netback", "off", text, 1, Fix("xenio set netback=on"))
    elif why := built_off.shortfall(status.built_off, "netback", "on"):
        yield _slow("netback", "built_off", f"{why}. It needs a newer xenio.")
    elif received >= MANY and not (direct or ring_is_full(port)):
        text = (
            f"All {received} packets into {port.device} went by netback's thread. Either that "
            "thread is pinned, or the guest's driver asks for XDP."
        )
        yield _slow("netback", "thread", text)


def _odd_port(port: Port) -> tuple[str, str] | None:
    """A port on its way, and the setting of that port's which the fast path lacks."""
    devices = (port.device, *port.uplinks)
    settings = ((device, file) for device in devices for file in PORT_SETTINGS)
    found = (
        (d, PORT_SETTINGS[file]) for d, file in settings if port.watch.number(d, f"brport/{file}")
    )
    return next(found, None)


def _in_bridge(port: Port, bridge: str) -> Iterator[Cause]:
    watch = port.watch
    if (mode := watch.now.status.bridges[bridge]["mode"]) is None:
        yield _slow("bridge", "stock", "Debian's bridge is loaded; `xenio doctor` says why.")
        return
    if mode == "off":
        text = f"The fast path is switched off on {bridge}."
        yield _slow("bridge", "off", text, 1, Fix(set_bridges([bridge], "auto")))
        return
    frames = watch.bridge_frames(bridge)
    lead = f"Its frames take the slow path through {bridge}, since"
    for reason in FOR_ALL:
        if frames[reason] > frames["fast"]:
            promiscuous = Fix(
                shell("ip", "link", "set", bridge, "promisc", "off"), "Or end the capture."
            )
            fixes = (promiscuous,) * (reason == "promisc")
            yield _slow("bridge", reason, f"{lead} {FOR_ALL[reason]}.", 1, *fixes)
            return
    if frames["port"] >= ACTIVE * watch.seconds and (odd := _odd_port(port)):
        cure = Fix(shell("bridge", "link", "set", "dev", *odd, "off"), "Something may rely on it.")
        yield _slow("bridge", "port", f"{lead} {odd[0]} has {odd[1]} on.", 1, cure)
        return
    # The bridge does not say whose frames were slow. Those that cannot have been fast are its own.
    reason = max(FOR_SOME, key=frames.__getitem__)
    sent = port.traffic.transmit_packets
    suspects = sent if reason == "multicast" else port.packets  # every guest hears broadcasts
    slow = min(suspects - frames["fast"] - frames["local"], frames[reason])
    if slow >= max(MOST * port.packets, MANY / 5):
        share = slow / port.packets
        text = f"{share:.0%} of its frames take the slow path through {bridge}, since"
        yield _slow("bridge", reason, f"{text} {FOR_SOME[reason]}.", share)


def slow_path(guest: Guest) -> Iterator[Cause]:
    watch = guest.watch
    found: dict[str, Cause] = {}
    for port in guest.ports:
        if (packets := risen(port.old.emulated, port.new.emulated)) >= ACTIVE * watch.seconds:
            text = (
                f"{packets} packets went by its emulated NIC, through QEMU, and not by "
                f"{port.device}. Install Xen's PV drivers in the guest."
            )
            if packets > port.packets and not watch.number(port.device, "carrier"):
                yield _slow("qemu", "emulated", text)
    # Under another Xen, the slow path is the baseline that its administrator wants to see.
    for port in guest.active_ports if watch.on_xenio else ():
        found |= {cause.text: cause for cause in _in_netback(port)}
        if port.master in watch.now.status.bridges:
            found |= {cause.text: cause for cause in _in_bridge(port, str(port.master))}
    yield from found.values()
