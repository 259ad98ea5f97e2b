"""A status as text, for people."""

from .built_off import causes
from .columns import align
from .status import Bridge, Status
from .sysfs import BYPASS
from .table import Row, format_cpus
from .text import printable

Cells = list[object]


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if value is None else printable(str(value))


def tabulate(header: str, rows: list[Cells]) -> str:
    if not rows:
        return ""
    return align([header.split(), *([_cell(value) for value in row] for row in rows)], "<")


def _pool(pool: Row) -> Cells:
    policy = "active" if pool["active"] else f"off: {_cell(pool['reason'])}"
    return [pool["pool"], pool["scheduler"], policy]


def _vcpu(vcpu: Row, names: dict[object, object]) -> Cells:
    peer = vcpu.get("peer_domid")
    return [
        vcpu["name"] or vcpu["domid"],
        *(vcpu.get(key) for key in ("vcpu", "cpu", "llc", "running", "io", "backend", "home")),
        None if peer is None else f"{names.get(peer) or peer}/{vcpu.get('peer_vcpu')}",
        vcpu.get("lent"),
        vcpu.get("borrowed"),
    ]


def _bridge(name: str, bridge: Bridge) -> Cells:
    slow = bridge["slow"]
    if bridge["mode"] is None or not isinstance(slow, dict):
        return [name, None, None, None, None]
    reasons = " ".join(f"{why}={slow[why]}" for why in slow if slow[why])
    return [name, bridge["mode"], bridge["fast"], sum(slow.values()), reasons or None]


def _bypasses(bridges: dict[str, Bridge]) -> str:
    return "\n".join(
        f"Bypass: frames that {printable(name)} forwards skip the firewall "
        "(ebtables, nftables and iptables)"
        for name, bridge in bridges.items()
        if bridge["mode"] == BYPASS
    )


def _built_off(rows: list[Row]) -> str:
    return "\n".join(f"Built off: {path}, since {why}" for path, why in causes(rows).items())


def _full_map(core_map: Row) -> str:
    if not core_map.get("left_out"):
        return ""
    return (
        f"Full: the core map has left out {core_map['left_out']} domain(s), which are not steered; "
        f"boot Xen with map-rows= above {core_map['rows']}"
    )


def _vifs(vifs: dict[str, dict[str, int]]) -> str:
    columns = sorted({counter for counters in vifs.values() for counter in counters})
    rows: list[Cells] = [[name, *map(counters.get, columns)] for name, counters in vifs.items()]
    return tabulate(" ".join(["vif", *columns]).upper(), rows)


def render(status: Status) -> str:
    names: dict[object, object] = {row["domid"]: row["name"] for row in status.domains}
    sections = [
        f"Xen {status.xen}" if status.xen else "",
        tabulate("SETTING VALUE", [list(item) for item in status.settings.items()]),
        _built_off(status.built_off),
        tabulate(
            "LLC CPUS SOURCE",
            [[llc, format_cpus(cpus), status.llc_source] for llc, cpus in enumerate(status.llcs)],
        ),
        tabulate("POOL SCHEDULER POLICY", [_pool(pool) for pool in status.pools]),
        tabulate(
            "DOMAIN ID COSCHED STEAL",
            [[row[key] for key in ("name", "domid", "cosched", "steal")] for row in status.domains],
        ),
        tabulate(
            "DOMAIN VCPU CPU LLC RUNNING IO BACKEND HOME PEER LENT BORROWED",
            [_vcpu(vcpu, names) for vcpu in status.vcpus],
        ),
        _full_map(status.map),
        tabulate("COUNTER VALUE", [list(item) for item in status.counters.items()]),
        tabulate(
            "BRIDGE MODE FAST SLOW REASONS", [_bridge(*item) for item in status.bridges.items()]
        ),
        _bypasses(status.bridges),
        _vifs(status.vifs),
        "\n".join(f"Missing: {reason}" for reason in status.missing),
    ]
    return "\n\n".join(filter(None, sections))
