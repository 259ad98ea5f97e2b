"""What changed between two readings. A rate that cannot be known is None, and none is negative."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from ..host import Host
from ..reading import NANOSECONDS, Reading, Traffic
from ..status import Bridge, frames_by_path
from ..sysfs import DIRECTIONS
from ..table import Row
from ..why import first_cause
from ..why.watch import Port, Watch

FORMAT = 1
COUNTERS = ("moves", "credit_lent", "weight_lent")
PLACE = ("domid", "name", "vcpu", "cpu", "io", "backend", "home")

View = dict[str, Any]
"""As `xenio top --json` prints it."""


def rate(old: object, new: object, seconds: float) -> float | None:
    """None for what has only just appeared, or has started to count afresh."""
    if isinstance(old, int) and isinstance(new, int) and new >= old and seconds > 0:
        return (new - old) / seconds
    return None


def _total(rates: Iterable[float | None]) -> float | None:
    known = [each for each in rates if each is not None]
    return sum(known) if known else None


def _traffic(ports: list[Port], seconds: float) -> View:
    return {
        key: _total(rate(p.old.traffic[field], p.new.traffic[field], seconds) for p in ports)
        for field, key in enumerate(Traffic._fields)
    }


def _drop_causes(ports: list[Port], seconds: float) -> View:
    """Only those that have dropped something."""
    causes: dict[str, dict[str, float]] = {direction: {} for direction in DIRECTIONS}
    for port in ports:
        for direction, cause in port.new.causes:
            if dropped := port.dropped(direction, cause):
                causes[direction][cause] = causes[direction].get(cause, 0) + dropped / seconds
    return causes


def _guests(host: Host, before: Reading, now: Reading, seconds: float) -> list[View]:
    watch = Watch(host, before, now) if seconds > 0 else None
    guests: list[View] = [
        {"domid": domid, "name": now.names.get(domid)}
        | _traffic(ports := watch.ports[domid] if watch else [], seconds)
        | {"drop_causes": _drop_causes(ports, seconds)}
        | {"cause": watch and first_cause(watch.guest(domid))}
        for domid in sorted({vif.domid for vif in now.vifs.values()})
    ]
    return sorted(guests, key=lambda g: -(g["receive_bytes"] or 0) - (g["transmit_bytes"] or 0))


def _bridge(old: Bridge, new: Bridge, seconds: float) -> View:
    before, now = frames_by_path(old), frames_by_path(new)
    rates = {path: rate(before.get(path), count, seconds) for path, count in now.items()}
    # A bridge counts nothing while it is off, and one that was made again starts from zero.
    if new["mode"] == "off" or None in rates.values():
        return {"mode": new["mode"], "frames": None, "fast_share": None, "slow": {}}
    frames, fast = _total(rates.values()), rates.pop("fast") or 0
    slow = {reason: value for reason, value in rates.items() if value}
    share = fast / frames if frames else None
    return {"mode": new["mode"], "frames": frames, "fast_share": share, "slow": slow}


def _vcpu(old: Row, new: Row, peer: Row | None, seconds: float) -> View:
    def risen(key: str) -> float | None:
        return rate(old.get(key), new.get(key), seconds)

    def share(key: str) -> float | None:
        # Xen reads these times without a lock, so one can run ahead of the clock.
        return None if (ns := risen(key)) is None else min(ns / NANOSECONDS, 1.0)

    return {
        **{key: new.get(key) for key in PLACE},
        "peer": peer and {key: peer[key] for key in ("domid", "name", "vcpu", "llc")},
        "running": share("running_ns"),
        "waiting": share("queued_ns"),
        "capped": share("capped_ns"),
        "lent": risen("lent"),
        "borrowed": risen("borrowed"),
    }


def _llcs(host: Host, before: Reading, now: Reading, seconds: float) -> list[View]:
    peers: dict[object, Row] = dict(now.vcpus.items())
    by_llc: dict[object, list[View]] = defaultdict(list)
    for key, row in now.vcpus.items():
        peer = peers.get((row.get("peer_domid"), row.get("peer_vcpu")))
        by_llc[row.get("llc")].append(_vcpu(before.vcpus.get(key, {}), row, peer, seconds))
    groups: list[tuple[int | None, list[int]]] = list(enumerate(now.status.llcs))
    llcs = []
    for llc, cpus in groups or [(None, sorted(set().union(*host.open_control().pools().values())))]:
        vcpus = sorted(by_llc[llc], key=lambda vcpu: not vcpu["io"])
        running = _total(vcpu["running"] for vcpu in vcpus)
        llcs.append({"llc": llc, "cpus": cpus, "running": running, "vcpus": vcpus})
    return llcs


def compare(host: Host, before: Reading, now: Reading) -> View:
    seconds, old, new = now.time - before.time, before.status, now.status
    return {
        "version": FORMAT,
        "seconds": seconds,
        "xen": new.xen,
        "settings": new.settings,
        "pairs": new.counters.get("pairs"),
        **{key: rate(old.counters.get(key), new.counters.get(key), seconds) for key in COUNTERS},
        "guests": _guests(host, before, now, seconds),
        "bridges": {
            name: _bridge(old.bridges.get(name, {}), bridge, seconds)
            for name, bridge in new.bridges.items()
        },
        "llcs": _llcs(host, before, now, now.vcpus_read - before.vcpus_read),
        "missing": now.missing,
    }
