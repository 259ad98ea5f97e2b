"""What changed between two readings. A rate that cannot be known is None, and none is negative."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from ..host import Host
from ..reading import Reading, Traffic, Vif
from ..status import Bridge, frames_by_path
from ..sysfs import DIRECTIONS
from ..table import Row
from ..why import first_cause
from ..why.watch import Watch

FORMAT = 1
NANOSECONDS = 1e9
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


def _traffic(vifs: list[tuple[Vif, Vif]], seconds: float) -> View:
    return {
        key: _total(rate(old.traffic[field], new.traffic[field], seconds) for old, new in vifs)
        for field, key in enumerate(Traffic._fields)
    }


def _drop_causes(vifs: list[tuple[Vif, Vif]], seconds: float) -> View:
    """Only those that have dropped something."""
    causes: dict[str, dict[str, float]] = {direction: {} for direction in DIRECTIONS}
    for old, new in vifs:
        for (direction, cause), count in new.causes.items():
            if risen := rate(old.causes.get((direction, cause)), count, seconds):
                causes[direction][cause] = causes[direction].get(cause, 0) + risen
    return causes


def _guests(host: Host, before: Reading, now: Reading, seconds: float) -> list[View]:
    watch = Watch(host, before, now) if seconds > 0 else None
    # Each vif that is in both readings, as it was and as it is.
    by_domain: dict[int, list[tuple[Vif, Vif]]] = {vif.domid: [] for vif in now.vifs.values()}
    for index, vif in now.vifs.items():
        if index in before.vifs:
            by_domain[vif.domid].append((before.vifs[index], vif))
    guests: list[View] = [
        {"domid": domid, "name": now.names.get(domid)}
        | _traffic(vifs, seconds)
        | {"drop_causes": _drop_causes(vifs, seconds)}
        | {"cause": watch and first_cause(watch.guest(domid))}
        for domid, vifs in sorted(by_domain.items())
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
