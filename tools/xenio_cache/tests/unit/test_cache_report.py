"""From the full model's reading to its report: scoring, the copies, and cycles."""

import json

import pytest

from xenio_cache import machine
from xenio_cache.engine import Reading, Tally
from xenio_cache.events import Access, Events
from xenio_cache.landing import Landing, Packet, Run, score
from xenio_cache.model import Interval
from xenio_meter import Counts, MeterError, Sample
from xenio_meter.sample import Site
from xenio_meter.symbols import SymbolTable

MEMCPY, SCHEDULE, COPY_USER = 0xFFFF82D040200000, 0xFFFF82D040200100, 0xFFFFFFFF81000000
XEN = SymbolTable(f"{MEMCPY:x} T memcpy\n{SCHEDULE:x} T schedule", "xen")
LINUX = f"{COPY_USER:x} T rep_movs_alternative"
ZEN = machine.load("zen3-chiplet")
AWARE, CONVENTIONAL, NONE = range(3)
READING = Reading(
    ZEN,
    policies={"aware": 7, "conventional": 0, "none": 0},
    tallies=[
        Tally("xen", MEMCPY, NONE, Access.NIC_READ, Events(memory=4, prefetched=40)),
        Tally("xen", MEMCPY + 8, NONE, Access.WRITE, Events(remote=2)),
        Tally("xen", SCHEDULE, NONE, Access.OTHER_READ, Events(l2=10)),
        Tally(1, COPY_USER, NONE, Access.OTHER_READ, Events(llc=3, remote=1)),
        Tally(0, COPY_USER, NONE, Access.OTHER_READ, Events(memory=1)),
        Tally("xen", MEMCPY, AWARE, Access.NIC_READ, Events(llc=4, written_back=1)),
    ],
    timeline=[Run(5, 1), Packet(1, [5, 0, None]), Packet(None, [0, 0, None])],
)


def report(reading=READING):
    sites = [Site("xen", SCHEDULE, Counts(5000, 1000))]
    sample = Sample(
        sites, XEN, ZEN.llc_of_cpu, reading and Interval(reading), default_model=not reading
    )
    return sample.report({1: "web"}, {0: LINUX, 1: LINUX})


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([Run(0, 1)], [], ("running", "core")),
        ([Run(1, 1)], [Run(0, 1)], ("running", "llc")),
        ([Run(0, 2), Run(2, 1)], [], ("running", "elsewhere")),
        ([Run(2, 1), Run(0, 1)], [], ("running", "core")),
        ([Run(0, 1), Run(0, None)], [Run(0, 2), Run(3, 1), Run(0, 1)], ("waiting", "elsewhere")),
        ([], [Run(0, 1)], ("waiting", "core")),
        ([Run(0, 1), Run(0, 2)], [], None),
    ],
)
def test_a_packet_in_core_0_is_scored_by_where_its_domain_runs(before, after, expected):
    scores = score([*before, Packet(1, [0]), *after], [0, 0, 1, 1])
    assert scores == ({Landing(1, 0, *expected): 1} if expected else {})


def test_the_copies_are_xens_and_the_guests():
    dca = report().dca
    misses = [dca.events("none", part).misses for part in ("domain_copy", "user_copy", "other")]
    assert misses == [6, 1, 1]
    assert dca.events("none", access=Access.NIC_READ) == Events(memory=4, prefetched=40)


def test_cycles_on_paper():
    dca = report().dca
    cycles = (5000 - 1000) // 4 + 10 * (12 - 4) + 3 * (46 - 4) + 8 * (350 - 4)
    assert dca.cycles("none") == cycles
    assert dca.cycles("none", late_prefetch=True) == cycles + 40 * (350 - 4)
    assert dca.cycles("none", "domain_copy") == 6 * (350 - 4)
    assert dca.written_back("aware") == 7 + 1


def test_json_and_summary():
    stored = json.loads(json.dumps(report().to_json()))["dca"]
    assert (stored["packets"], stored["packets_by_domain"]) == (2, {"dom0": 0, "web": 1})
    landed = {name: each["landed"]["web"]["running"] for name, each in stored["policies"].items()}
    places = {name: max(counts, key=counts.get) for name, counts in landed.items()}
    assert places == {"none": "memory", "conventional": "elsewhere", "aware": "core"}
    rows = [line.split() for line in report().summary().splitlines()]
    assert ["aware", "0.00", "0.00", "0.00", "584", "100.0%"] in rows
    assert report().to_json()["model"]["off"]
    assert "default cache model is off" in report().summary()
    assert "received nothing" in report(Reading(ZEN)).summary()


def test_wrong_names_are_errors():
    dca = report().dca
    with pytest.raises(MeterError, match="there are none, conventional, aware"):
        dca.cycles("ddio")
    with pytest.raises(MeterError, match="no domain is named db"):
        dca.landed("aware", "db")
    with pytest.raises(MeterError, match="no part is named copy"):
        dca.events("aware", "copy")
    assert "dca" not in report(None).to_json()
    with pytest.raises(MeterError, match="did not run the full model"):
        report(None).dca.packets()
