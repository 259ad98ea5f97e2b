"""Each replayed policy's mechanism, worked out on paper.

Each story is also replayed without the policy, or that part of it, and must then end otherwise.
"""

import re
import subprocess

import pytest

from pages import blocks
from rigs.captures import (
    READ_DESCRIPTOR,
    SETS,
    SHARED,
    SPLIT,
    WRITE_DATA,
    WRITE_STATUS,
    Capture,
    replayer,
    tcp,
)
from xenio_build.config import ROOT
from xenio_cache import build
from xenio_cache.events import Access, Events
from xenio_cache.replay import Replayer
from xenio_meter import MeterError

MANUAL = (ROOT / "docs/dca.md").read_text()


def rivals(count, first=1, offset=0):
    """Lines that share a set."""
    return [SETS * n + offset for n in range(first, first + count)]


def nic_reads(story, policies, on=SHARED):
    return story.replay(policies, on).events(access=Access.NIC_READ)


def test_ddio_evicts_the_third_last_packet_of_a_set_before_it_is_read():
    a, b, c = rivals(3)
    story = Capture().frames(a, b, c).load(c, b, a)
    ddio = story.replay("ddio")
    assert ddio.events() == Events(llc=2, memory=1)
    assert (ddio.counts["nic"]["packets_evicted_unread"], ddio.written_back()) == (1, 1)
    for off in ("conventional", "ddio:ways=3"):
        assert story.replay(off).events() == Events(llc=3)


def test_ddio_spares_the_cpus_lines_in_the_other_ways():
    mine = rivals(4)
    story = Capture().load(*mine).frames(*rivals(9, first=10)).mark().load(*mine[2:], core=1)
    assert story.replay("ddio").events().misses == 0
    assert story.replay("conventional").events().misses == 1  # core 0's L1 has the other


def test_ddio_updates_a_line_in_any_way_and_counts_a_packet_once():
    lines = rivals(4)
    story = Capture().load(*lines).frames(*lines).mark().load(*lines)
    assert story.replay("ddio").events() == Events(llc=4)
    nic = Capture().frames(*rivals(3), lines=5).replay("ddio").counts["nic"]
    assert (nic["lines_evicted_unread"], nic["packets_evicted_unread"]) == (5, 1)


def test_ddio_injects_on_the_nics_side_wherever_the_driver_is():
    story = Capture().frame(64, core=2).load(64, core=2)
    assert nic_reads(story, "ddio", SPLIT) == Events(remote=1, written_back=1)
    assert nic_reads(story, "ddio:llc=1", SPLIT) == Events(llc=1)


def test_bounded_stops_at_a_quarter_of_the_llc_until_that_is_read():
    """The LLC has 256 lines. Of 100, 64 get in. Reading ten makes room for ten of the next 20."""
    story = Capture().frame(0, 100).load(*range(10)).frame(100, 20).load(*range(10, 120))
    assert nic_reads(story, "bounded") == Events(llc=64 + 10, memory=36 + 10)
    assert story.replay("bounded").counts["bounded"] == {"turned_away": 46}
    assert nic_reads(story, "conventional") == Events(llc=120)


def test_header_only_injects_the_descriptor_and_the_headers():
    """Virtio's 12 bytes and 66 of headers reach into the second of 24 lines."""
    story = Capture().frame(0, 24, status=40, head=tcp(options=12), prefix=12)
    story.load(40, *range(24))
    assert story.replay("header-only").events() == Events(llc=3, memory=22)
    assert story.replay("header-only:payload=5").events() == Events(llc=8, memory=17)
    assert story.replay("conventional").events() == Events(llc=24, memory=1)


IPV6 = bytes(12) + b"\x86\xdd" + bytes(6) + b"\6" + bytes(33) + tcp()[34:]
UDP = tcp()[:23] + b"\x11" + tcp()[24:]
FRAGMENT = tcp()[:21] + b"\1" + tcp()[22:]


@pytest.mark.parametrize(
    ("head", "size", "lookups"),
    [
        pytest.param(tcp(), 54, 1, id="tcp"),
        pytest.param(bytes(12) + b"\x81\0\0\5" + tcp()[12:], 58, 1, id="vlan"),
        pytest.param(IPV6, 74, 1, id="ipv6"),
        pytest.param(UDP, 42, 0, id="udp"),
        pytest.param(FRAGMENT, 34, 0, id="fragment"),
        pytest.param(tcp()[:40], 34, 0, id="cut-short"),
        pytest.param(bytes(12) + b"\x08\6" + bytes(28), 14, 0, id="arp"),
    ],
)
def test_where_the_headers_end(head, size, lookups):
    for prefix, lines in ((128 - size, 2), (129 - size, 3)):
        counts = Capture().frame(0, 9, head=head, prefix=prefix).replay("header-only+tcb").counts
        assert (counts["nic"]["injected"], counts["tcb"]["lookups"]) == (lines, lookups)


def two_copies():
    """Four lines go from the NIC's buffer at 0 to the guest's at 80, and on to 160."""
    story = Capture().frame(0, 4).copy(0, 80, 4, "domain_copy")
    return story.copy(80, 160, 4, "user_copy", core=1)


def test_nengine_copies_without_the_cpu():
    engine, cpu = two_copies().replay("nengine"), two_copies().replay("nengine:copy=off")
    for part in ("domain_copy", "user_copy"):
        # Eight operations of 10 cycles, for the 15 gaps of four instructions between accesses.
        assert (engine.events(part), engine.cycles(part)) == (Events(), (1000 - 60) // 2 + 80)
        assert cpu.events(part) == Events(llc=4, memory=4)
    # The result is in the LLC, and in no L1.
    assert two_copies().mark().load(160, core=1).replay("nengine").events() == Events(llc=1)


def test_nengine_drops_source_lines_so_they_are_never_written_back():
    story = two_copies().load(*range(1024, 1024 + 512), core=2)  # flushes the LLC
    story.load(*range(2048, 2048 + 64)).load(*range(2048, 2048 + 64), core=1)  # and the L1s
    story.load(*range(4096, 4096 + 512), core=2)
    assert story.replay("nengine").written_back() == 4
    assert story.replay("nengine:invalidate=off").written_back() == 12
    assert story.replay("conventional").written_back() == 12


def test_nengine_leaves_other_copies_to_the_cpu():
    story = Capture().frame(0, 4).store(0, 1).mark().copy(0, 80, 2, "domain_copy", core=1)
    assert story.replay("nengine").events() == Events(llc=2, memory=2)


def test_nengine_waits_for_the_first_line_of_a_remote_source():
    story = Capture().frame(0, 4).copy(0, 80, 4, "domain_copy", core=2)
    assert story.replay("nengine", SPLIT).events() == Events(remote=1, prefetched=3)


def test_nengine_preloads_six_lines_of_metadata_a_packet():
    story = Capture().frame(0).load(20, 21).store(*range(30, 38), site="metadata")
    assert story.replay("nengine").events() == Events(llc=6, memory=2 + 2)
    assert story.replay("nengine:metadata=0").events() == Events(memory=10)


def test_io_aware_keeps_a_packet_from_a_hungry_neighbour():
    story = Capture().frame(0).load(*rivals(20), core=1).load(0)
    assert nic_reads(story, "io-aware") == Events(llc=1)
    assert nic_reads(story, "ddio").memory == nic_reads(story, "conventional").memory == 1


def test_io_aware_replaces_the_first_in_even_if_it_was_just_read():
    a, b, c = rivals(3)
    story = Capture().frames(a, b).load(a).frame(c).mark().load(b)
    assert story.replay("io-aware:ways=2").events() == Events(llc=1)
    assert story.replay("ddio").events().memory == 1


def test_io_aware_writes_back_headers_and_unread_payload_only():
    """Of ten lines, the header and six more are read before the next frame replaces them all."""
    story = Capture().frame(0, 10).load(*range(7)).frame(SETS, 10)
    assert story.replay("io-aware").written_back() == 1 + 3
    counts = story.replay("io-aware").counts["io-aware"]
    assert (counts["discarded"], counts["replaced_unread"]) == (6, 3)
    assert story.replay("io-aware:discard=off").written_back() == 10
    assert story.replay("ddio:ways=1").written_back() == 10


@pytest.mark.parametrize(("lines", "grown"), [(32, 0), (33, 1)])
def test_io_aware_grows_when_over_half_its_quota_is_lost(lines, grown):
    story = Capture().frames(*rivals(2), lines=lines).frames(*rivals(2, first=5)).load(5 * SETS)
    result = story.replay("io-aware:period=2")
    assert (result.counts["io-aware"]["grown"], result.events().llc) == (grown, grown)


@pytest.mark.parametrize(("lines", "shrunk"), [(31, 1), (32, 0)])
def test_io_aware_shrinks_when_under_half_its_quota_is_written(lines, shrunk):
    story = Capture().frames(*rivals(2), lines=64).frames(*rivals(2, first=5), lines=lines).frame(0)
    counts = story.replay("io-aware:period=2").counts["io-aware"]
    assert (counts["grown"], counts["shrunk"]) == (1, shrunk)
    assert counts["way_packets"] == 2 * 1 + 2 * 2 + (2 - shrunk)


def flows(story, ports, ms=0):
    for port in ports:
        story.frame(0, head=tcp(0, port), ms=ms)
    return story


def tcb_misses(story, settings):
    return story.replay(f"tcb:{settings}").counts["tcb"]["misses"]


def test_tcb_spreads_clients_that_a_modulo_puts_in_one_set():
    story = Capture()
    for address in [*range(32)] * 3:
        story.frame(0, head=tcp(address, 5000))
    result = story.replay("tcb")
    assert result.counts["tcb"] == {"lookups": 96, "misses": 32, "migrations": 0}
    assert result.counts["nic"]["cycles"] == 32 * 400
    assert tcb_misses(story, "hash=modulo,replace=lru") == 96
    assert story.replay("none").counts["nic"]["cycles"] == 0


def test_tcb_hashes_only_the_last_byte_of_the_port():
    """So these 20 flows have four sets of four ways, at most."""
    story = flows(Capture(), [256 * n + 1 for n in range(20)] * 2)
    assert tcb_misses(story, "bits=16") >= 20 + 4
    assert tcb_misses(story, "bits=48") == 20


def test_tcb_keeps_on_lines_until_they_go_off():
    """One set of two ways in each bank. Ties go left, so flows 2 and 4 stay on the right."""
    story = flows(flows(Capture(), [1, 2, 3, 4, 5]).mark(), [1, 2, 3, 4, 5] * 2)
    assert tcb_misses(story, "entries=4,ways=2") == 6
    assert tcb_misses(story, "entries=4,ways=2,replace=lru") == 10
    # Three new flows fit only once the right bank's lines are OFF.
    for ms, misses in ((999, 6), (1000, 3)):
        later = flows(flows(Capture(), [1, 2, 3, 4]).mark(), [6, 7, 8] * 2, ms)
        assert tcb_misses(later, "entries=4,ways=2") == misses


def test_tcb_migrates_an_on_line_rather_than_lose_it():
    """Two sets of one way. 2, 4 and 6 want set 0, and the second hash of 2 is set 1."""
    story = flows(Capture(), [2, 4, 6, 2, 4, 6])
    shape = "entries=4,ways=1,hash=modulo"
    assert story.replay(f"tcb:{shape}").counts["tcb"] == {
        "lookups": 6,
        "misses": 3,
        "migrations": 1,
    }
    assert tcb_misses(story, f"{shape},replace=no-migrate") == 5


def header_cycles(story, policies):
    return story.replay(policies).counts["cachedirector"]["header_cycles"]


@pytest.mark.parametrize(("reader", "cycles"), [(1, 4), (0, 14), (2, 14), (3, 24)])
def test_cachedirector_puts_headers_next_to_the_driver(reader, cycles):
    """Four cores on a ring of eight slices. A hop costs 5, and the mean of two hops 14."""
    story = Capture().frames(*range(40), core=1).load(*range(40), core=reader)
    assert header_cycles(story, "cachedirector") == 40 * cycles
    saved = story.replay("ddio").cycles() - story.replay("cachedirector").cycles()
    assert saved == 40 * (14 - cycles)


def test_cachedirector_leaves_the_rest_to_the_hash():
    story = Capture().frames(*range(128), core=1, guest=3).load(*range(128), core=3)
    assert header_cycles(story, "cachedirector:consumer=guest") == 128 * 4
    assert header_cycles(story, "cachedirector:lines=0") == pytest.approx(128 * 14, rel=0.05)
    long = Capture().frame(0, 3).load(0, 1, 2)
    assert long.replay("ddio").cycles() - long.replay("cachedirector:lines=3").cycles() == 3 * 10


def buffers(count):
    """Two laps of 2 KiB buffers from 2 MiB up, with a descriptor and a used entry in page 1."""
    story = Capture()
    for n in [*range(count)] * 2:
        data = (WRITE_DATA, (2 << 20) + 2048 * n, 1514)
        story.dma([(READ_DESCRIPTOR, 4096, 16), data, (WRITE_STATUS, 6000, 8)])
    return story


@pytest.mark.parametrize(
    ("count", "policies", "misses", "levels"),
    [
        (126, "iotlb", 1 + 63, 4),  # 64 pages fit
        (128, "iotlb", 1 + 64 + 64, 4),  # 65 do not, and the ring's stays the newest
        (128, "iotlb:entries=65", 1 + 64, 4),
        (128, "iotlb:page=2MiB", 2, 3),
        (128, "none", 0, 0),
    ],
)
def test_the_iotlb_misses_once_a_page_that_it_cannot_keep(count, policies, misses, levels):
    assert buffers(count).replay(policies).counts["nic"]["cycles"] == misses * levels * 400


def test_the_iotlb_translates_both_pages_of_a_buffer():
    counts = Capture().dma([(WRITE_DATA, 4000, 200)]).replay("iotlb").counts
    assert counts["iotlb"] == {"lookups": 2, "misses": 2}


def test_policies_combine():
    story = Capture().frame(0, 5, guest=2).load(*range(5), core=2)
    assert nic_reads(story, "aware+header-only", SPLIT) == Events(llc=1, memory=4)
    assert nic_reads(story, "header-only", SPLIT) == Events(remote=1, memory=4, written_back=1)
    assert list(story.replay("cachedirector").settings) == ["cachedirector", "ddio"]
    assert story.replay("cachedirector+ddio:ways=3").settings["ddio"]["ways"] == "3"
    most = story.replay("io-aware+nengine+bounded+cachedirector+tcb+iotlb")
    assert ("ddio" in most.settings, most.events(), most.counts["tcb"]["misses"]) == (
        False, Events(llc=5), 1
    )  # fmt: skip


@pytest.mark.parametrize(
    ("policies", "message"),
    [
        ("ddoi", "no policy is named `ddoi`; there are .*ddio"),
        ("ddio+", "no policy is named ``"),
        ("ddio:way=2", "ddio has no parameter `way`; it has ways, llc"),
        ("aware:ways=2", "it has none"),
        ("ddio:ways=0", "ways=0: expected a whole number from 1 to 64"),
        ("ddio:ways=-1", "expected a whole number"),
        ("ddio:ways=4294967298", "expected a whole number"),
        ("ddio:ways", "expected a whole number"),
        ("ddio:ways=1,ways=2", "ways is set twice"),
        ("ddio:ways=5", "ddio: ways= is more than the LLC has"),
        ("ddio:llc=1", "no LLC of the number"),
        ("io-aware:ways=4", "must leave the CPUs one"),
        ("iotlb:page=1GiB", "expected one of 4KiB, 2MiB"),
        ("tcb:entries=24", "power of two"),
        ("cachedirector:spread=40", "quicker than L1"),
        ("ddio+ddio", "the same policy"),
        ("ddio+io-aware", "ddio cannot go with io-aware: each divides the LLC's ways"),
        ("aware+ddio", "each chooses the cache"),
        ("header-only+none", "the other sends them all to memory"),
    ],
)
def test_what_makes_no_sense_is_refused_with_the_reason(policies, message):
    with pytest.raises(MeterError, match=message):
        Capture().replay(policies)


def test_the_manual_has_every_policy():
    section = MANUAL.partition("## The policies")[2].partition("\n#")[0]
    assert set(re.findall(r"^\| `([\w-]+)` \|", section, re.MULTILINE)) == set(
        replayer().policies()
    )


def test_the_manuals_example_does_what_it_says(tmp_path, monkeypatch):
    (tmp_path / "short.c").write_text(blocks("dca.md", "c")[0])
    command = build.compiler([*build.replay_units(), tmp_path / "short.c"], tmp_path / "replay")
    subprocess.run([*command, "-O0", "-fno-lto", f"-I{build.REPLAY}/policies"], check=True)
    program = Replayer(tmp_path / "replay")
    monkeypatch.setattr("rigs.captures.replayer", lambda: program)
    names = {"Capture": Capture, "Events": Events}
    exec(blocks("dca.md", "python")[0], names)
    (line,) = re.findall(r"^scripts/replay \S+ (short.*)", MANUAL, re.MULTILINE)
    too_long = [names["story"].replay(each).counts["short"]["too_long"] for each in line.split()]
    assert too_long == [1, 0, 1]
