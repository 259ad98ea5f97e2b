"""Symbols, totals and the forms of a report."""

import json

import pytest

from xenio_meter import Counts, MeterError, Report, Sample
from xenio_meter.kvm import RunningKvm
from xenio_meter.sample import Site
from xenio_meter.symbols import Symbol, SymbolTable

XEN = """\
ffff82d040200000 T _stext
ffff82d040200000 T schedule
ffff82d040200100 t _spin_lock
ffff82d040200200 T _etext
                 U undefined
"""
KALLSYMS = """\
0000000000000000 A fixed_percpu_data
ffffffff81000000 T memcpy
ffffffff81002000 T _etext
ffffffff82000000 D jiffies
ffffffffc0001f00 t br_forward\t[bridge]
ffffffffc0000000 t br_handle_frame\t[bridge]
ffffffffc0010000 t xenvif_rx\t[xen_netback]
ffffffffc0012000 r xenvif_ops\t[xen_netback]
ffffffffc0020000 t tun_net_xmit\t[tun]
"""
SAMPLE = Sample(
    [
        Site("xen", 0xFFFF82D040200000, Counts(1000, 0, 2, 1)),
        Site("xen", 0xFFFF82D040200110, Counts(500, 400)),
        Site("xen", 0xFFFF82D07FFFE000, Counts(7)),
        Site(0, 0xFFFFFFFFC0000010, Counts(30, 0, 1, 1)),
        Site(0, 0xFFFFFFFFC0000020, Counts(40)),
        Site(0, 0xFFFFFFFFC0001F00, Counts(5)),
        Site(0, 0xFFFFFFFFC0002000, Counts(3)),
        Site(0, 0x401000, Counts(20)),
        Site(4, 0xFFFFFFFFC0000010, Counts(200)),
        Site("unknown", 0x1000, Counts(1)),
    ],
    SymbolTable(XEN, "xen-syms"),
    [0, 0, 1, 1],
    entries={
        ("xen", 0xFFFF82D040200000): 50,
        ("xen", 0xFFFF82D040200110): 100,
        (0, 0xFFFFFFFFC0001F00): 1,
        (4, 0xFFFFFFFFC0001F00): 9,
    },
)


@pytest.fixture
def report() -> Report:
    return SAMPLE.report({0: "Domain-0", 4: "web", 5: "idle"}, {0: KALLSYMS})


def test_calls_are_the_owners_entries_at_a_functions_start(report: Report) -> None:
    assert (report.calls("xen", "schedule"), report.calls("xen", "_spin_lock")) == (50, 0)
    assert report.calls("dom0", "br_forward") == 1
    with pytest.raises(MeterError, match="has no symbol absent"):
        report.calls("xen", "absent")
    with pytest.raises(MeterError, match="no kallsyms for web"):
        report.calls("web", "memcpy")


@pytest.mark.parametrize(
    ("address", "symbol"),
    [
        (0x401000, None),
        (0xFFFFFFFF81001FFF, Symbol("memcpy")),
        (0xFFFFFFFF81002000, None),
        (0xFFFFFFFF82000000, None),
        (0xFFFFFFFFC0001EFF, Symbol("br_handle_frame", "bridge")),
        (0xFFFFFFFFC0001FFF, Symbol("br_forward", "bridge")),
        (0xFFFFFFFFC0002000, None),
        (0xFFFFFFFFC0011FFF, Symbol("xenvif_rx", "xen_netback")),
        (0xFFFFFFFFC0012000, None),
        (0xFFFFFFFFC0021000, None),
    ],
)
def test_how_far_a_symbol_reaches(address: int, symbol: Symbol | None) -> None:
    assert SymbolTable(KALLSYMS, "kallsyms").find(address) == symbol


@pytest.mark.parametrize(
    ("listing", "message"),
    [("", "domain 0 lists no symbols"), ("0000000000000000 T memcpy\n", "kptr_restrict")],
)
def test_useless_kallsyms_are_refused(listing: str, message: str) -> None:
    with pytest.raises(MeterError, match=message):
        SAMPLE.report({}, {0: listing})


def test_totals(report: Report) -> None:
    assert report.owners == ["xen", "dom0", "web", "idle", "unknown"]
    assert report.total() == Counts(1806, 400, 3, 2)
    assert report.total().cycles == 1806 + 3 * 400
    assert report.total("xen", "dom0", "xen").instructions == 1605
    assert report.total("idle") == Counts()


def test_prices() -> None:
    assert Counts(7, misses=5, streamed=3, exits=2).cycles == 7 + 2 * 400 + 3 * 25 + 2 * 1000


def test_a_long_wait_for_a_lock_is_left_out_but_a_long_poll_is_charged() -> None:
    spun = Counts(50_000, 49_000, stalled=40_000)
    sites = [Site("xen", 0xFFFF82D040200110, spun), Site(0, 0xFFFFFFFFC0010010, spun)]
    report = Sample(sites, SAMPLE.xen_symbols, [0]).report({}, {0: KALLSYMS})
    assert (report.total("xen").stalled, report.total("xen").cycles) == (40_000, 10_000)
    assert (report.total("dom0").stalled, report.total("dom0").cycles) == (0, 50_000)


def test_a_kvm_guest_owns_its_huge_pages_and_the_host_the_rest() -> None:
    host = RunningKvm({10: [2 << 20], 11: [6 << 20]})
    places = ((2 << 20) - 1, 2 << 20, (4 << 20) - 1, 4 << 20, 7 << 20)
    assert [host.owner(0, physical) for physical in places] == [0, 10, 10, 0, 11]


def test_a_module_total_leaves_out_other_domains_at_the_same_address(report: Report) -> None:
    assert report.total(module="bridge") == Counts(75, 0, 1, 1)
    assert report.total("dom0", module="tun") == Counts()


def test_a_total_that_would_be_silently_zero_is_refused(report: Report) -> None:
    with pytest.raises(MeterError, match="no owner is named wbe; there are xen, dom0, web"):
        report.total("wbe")
    with pytest.raises(MeterError, match="no kallsyms for web"):
        report.total("web", module="bridge")


@pytest.mark.parametrize(
    ("names", "owner"), [({}, "dom4"), ({4: "xen"}, "xen#4"), ({4: "unknown"}, "unknown#4")]
)
def test_a_guest_never_merges_with_another_owner(names: dict[int, str], owner: str) -> None:
    assert SAMPLE.report(names, {}).total(owner) == Counts(200)


def test_json(report: Report) -> None:
    data = json.loads(json.dumps(report.to_json()))
    assert data["version"] == 1
    assert data["model"]["llc_of_cpu"] == [0, 0, 1, 1]
    assert data["owners"]["xen"] == {
        "instructions": 1507,
        "spinning": 400,
        "misses": 2,
        "cross_llc": 1,
        "streamed": 0,
        "exits": 0,
        "stalled": 0,
        "cycles": 2307,
    }
    assert [(row["owner"], row["symbol"], row["module"]) for row in data["symbols"]] == [
        ("xen", "schedule", None),
        ("xen", "_spin_lock", None),
        ("dom0", "br_handle_frame", "bridge"),
        ("web", "[no symbol]", None),
        ("dom0", "[user]", None),
        ("xen", "[stubs]", None),
        ("dom0", "br_forward", "bridge"),
        ("dom0", "[no symbol]", None),
        ("unknown", "[no symbol]", None),
    ]
    assert sum(row["cycles"] for row in data["symbols"]) == data["total"]["cycles"]


def test_components(report: Report) -> None:
    parts = report.by_component()
    assert {name: each.instructions for name, each in parts.items() if each.instructions} == {
        "scheduling": 1000,
        "bridge": 75,
        "application": 20,
        "locks": 500,
        "other": 211,
    }
    assert report.by_component("dom0", "web")["other"] == Counts(203)
    assert report.to_json()["components"]["bridge"] == parts["bridge"].to_json()
    with pytest.raises(MeterError, match="no owner is named db"):
        report.by_component("db")


def test_summary(report: Report) -> None:
    lines = [" ".join(line.split()) for line in report.summary(top=3).splitlines()]
    assert "xen 1,507 400 2 1 0 0 0 2,307 76.7%" in lines
    assert "dom0: br_handle_frame [bridge] 70 0 1 1 0 0 0 470 15.6%" in lines
    assert not any(line.startswith("web:") for line in lines)
    assert {"Counted:", "Modelled:"} <= {line.partition(" ")[0] for line in lines}


def test_summary_of_nothing() -> None:
    summary = Sample([], SAMPLE.xen_symbols, [0]).report({}, {}).summary()
    assert "total 0 0 0 0 0 0 0 0 0.0%" in " ".join(summary.split())
