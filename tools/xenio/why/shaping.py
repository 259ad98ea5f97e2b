"""Causes that someone has set up to hold packets back: a vif's rate=, and qdiscs."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ..advice import Fix, listed
from ..qdiscs import DEFAULT_HANDLE, INGRESS_KINDS, ROOT, Qdisc
from ..text import bits, shell
from .watch import ACTIVE, NOTABLE_LOSS, NOTABLE_TIME, REACHED, Cause, Guest, Port, Watch, risen

MICROSECONDS = 1e6
# Seconds in a queue. Debian's default, fq_codel, aims at 5 ms, so a mere queue needs more.
NOTABLE_DELAY, NOTABLE_QUEUE = 0.001, 0.05
CLASSFUL = ("htb", "hfsc", "drr", "qfq", "ets", "prio", "multiq", "mqprio", "taprio")


def _rate_of(port: Port) -> tuple[int, float] | None:
    """The bytes that it allows each queue in so many seconds."""
    with suppress(ValueError):  # none, or a malformed one, which netback ignores too
        size, microseconds = map(int, port.backend_key("rate").split(","))
        if microseconds:
            return size, microseconds / MICROSECONDS
    return None


def rate(guest: Guest) -> Iterator[Cause]:
    seconds = guest.watch.seconds
    for port in guest.ports:
        throttled, sent = port.counted("tx_throttled"), port.traffic.transmit_bytes / seconds
        if not (sent if throttled is None else throttled) or not (limit := _rate_of(port)):
            continue
        size, interval = limit
        allowed = size / interval
        text = f"{port.device} has rate={bits(allowed)} for each queue, and sent {bits(sent)}."
        if throttled is None:
            share = float(sent >= REACHED * allowed)
        else:
            share = min(throttled * interval / seconds, 1)
            text += f" It used up its allowance {throttled / seconds:.0f} times a second."
        if share >= NOTABLE_TIME:
            evidence = {"device": port.device, "limit": allowed, "sent": sent}
            lift = Fix(
                shell("xenstore-rm", port.backend_path("rate")),
                "This lifts the limit until the guest next starts. It is rate= in its vif line.",
            )
            yield Cause("rate", share, text, evidence | {"throttled": throttled}, (lift,))


class Load(NamedTuple):
    """What a qdisc did during the watch."""

    device: str
    parent: str
    qdisc: Qdisc
    packets: int
    bytes: int
    drops: int
    overlimits: int
    backlog: int
    """Bytes, at both readings."""
    seconds: float

    @property
    def loss(self) -> float:
        return self.drops / max(self.packets + self.drops, 1)

    @property
    def delay(self) -> float:
        """By Little's law. A queue that sent nothing has held its packets throughout."""
        if self.backlog and not self.bytes:
            return self.seconds
        return max(self.backlog * self.seconds / max(self.bytes, 1), self.qdisc.delay)

    @property
    def at_its_rate(self) -> bool:
        return self.bytes >= REACHED * (self.qdisc.rate or float("inf")) * self.seconds

    @property
    def shapes(self) -> bool:
        """It holds packets of its own accord, and not because its device is full."""
        return bool(self.overlimits or self.qdisc.kind in ("netem", "plug", *INGRESS_KINDS))

    @property
    def limits(self) -> bool:
        if self.loss >= NOTABLE_LOSS or self.at_its_rate:
            return True
        least = NOTABLE_DELAY if self.shapes else NOTABLE_QUEUE
        return self.delay >= least and bool(self.packets or self.backlog)


def loads(watch: Watch, device: str) -> Iterator[Load]:
    before = watch.before.qdiscs.get(device, {})
    for parent, new in watch.now.qdiscs.get(device, {}).items():
        old = before.get(parent)
        # mq only sums up its children.
        if old and old[:2] == new[:2] and new.kind != "mq":
            counts = (new.packets, new.bytes, new.drops, new.overlimits)
            rises = map(risen, (old.packets, old.bytes, old.drops, old.overlimits), counts)
            packets, size, drops, overlimits = rises
            backlog = min(old.backlog, new.backlog)
            yield Load(
                device, parent, new, packets, size, drops, overlimits, backlog, watch.seconds
            )


def overflowed(port: Port) -> int:
    """The packets that netback dropped because the guest did not take them."""
    if port.counts_causes:
        return port.dropped("receive", "ring")
    # Debian's counts those together with multicast that the guest has not asked for.
    drops = port.traffic.drops
    return drops if drops >= ACTIVE * port.watch.seconds and not port.traffic.receive_packets else 0


def ring_is_full(port: Port) -> bool:
    """Then netback stops its queue, and any qdisc on the vif fills up and drops."""
    stuck = port.backlog("rx_queued") and not port.traffic.receive_packets
    return bool(stuck or overflowed(port))


def limiting(watch: Watch, device: str) -> list[Load]:
    return [
        load
        for load in loads(watch, device)
        if load.limits and (load.qdisc.kind not in INGRESS_KINDS or watch.polices(device))
    ]


def _passes_through(port: Port, load: Load) -> bool:
    """Whether an uplink's qdisc is in this guest's way, and not only in others'."""
    traffic, least = port.traffic, ACTIVE * load.seconds
    if load.qdisc.kind in INGRESS_KINDS:
        return traffic.receive_packets >= least
    if load.drops and port.dropped("transmit", "qdisc"):
        return True
    # If it sent much more than the qdisc did, its packets go elsewhere.
    could = traffic.transmit_packets >= least and traffic.transmit_bytes <= 2 * load.bytes
    if port.watch.now.qdiscs[load.device].get(ROOT, load.qdisc).kind not in CLASSFUL:
        return could or bool(load.backlog and port.backlog("tx_held"))
    return bool(port.backlog("tx_held")) or (could and 2 * traffic.transmit_bytes >= load.bytes)


def _cause(load: Load, is_vif: bool) -> Cause:
    kind, sent = load.qdisc.kind, load.bytes / load.seconds
    deeds = [f"passed {bits(sent)}" + (f" of its {bits(r)}" if (r := load.qdisc.rate) else "")]
    if load.drops:
        deeds.append(f"dropped {load.drops / load.seconds:.0f} packets a second ({load.loss:.0%})")
    if load.delay >= NOTABLE_DELAY:
        deeds.append(f"delayed packets by about {load.delay * 1000:.0f} ms")
    text = f"The {kind} qdisc on {'' if is_vif else 'the uplink '}{load.device} {listed(deeds)}."
    fixes: tuple[Fix, ...] = ()
    if load.qdisc.handle == DEFAULT_HANDLE:
        text += " It is the default one, so the link itself is full."
    else:
        ingress = kind in INGRESS_KINDS
        whom = "" if is_vif else ", for every guest"
        what = "filters" if ingress else "shaping"
        command = shell("tc", "qdisc", "del", "dev", load.device, kind if ingress else ROOT)
        fixes = (Fix(command, f"This removes all of that device's {what}{whom}."),)
    evidence = {"device": load.device, "kind": kind, "sent": sent, "limit": load.qdisc.rate}
    share = 1 if (load.shapes and load.delay >= NOTABLE_DELAY) or load.at_its_rate else load.loss
    return Cause("qdisc", share, text, {**evidence, "loss": load.loss, "delay": load.delay}, fixes)


def qdisc(guest: Guest) -> Iterator[Cause]:
    found: dict[tuple[str, bool], Cause] = {}
    for port in guest.ports:
        # A default qdisc holds a vif's packets only while netback takes none.
        own = [
            each
            for each in limiting(guest.watch, port.device)
            if each.shapes or not (each.qdisc.handle == DEFAULT_HANDLE or ring_is_full(port))
        ]
        uplinks = port.uplinks if port.active or port.backlog("tx_held") else []
        shared = (each for device in uplinks for each in limiting(guest.watch, device))
        for load in (*own, *(each for each in shared if _passes_through(port, each))):
            # A parent repeats what its child does, so one is named for each side of a device.
            cause, side = _cause(load, load in own), (load.device, load.qdisc.kind in INGRESS_KINDS)
            if side not in found or cause.share > found[side].share:
                found[side] = cause
    yield from found.values()
