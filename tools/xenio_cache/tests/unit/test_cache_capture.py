"""Captures: the filter, the replay against the reference, wrong files, and the command."""

import ctypes
import json
import random
import re
import struct
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import pytest

from rigs.captures import (
    END,
    LABEL,
    LOAD,
    SHARED,
    SPLIT,
    STORE,
    WRITE_DATA,
    Capture,
    compressed,
    replayer,
)
from rigs.native import Engine, library
from rigs.reference import Reference
from xenio_build.config import ROOT
from xenio_cache import build
from xenio_cache.capture import Spool, copy_code
from xenio_cache.events import Events
from xenio_cache.machine import Cache
from xenio_meter import MeterError
from xenio_meter.symbols import SymbolTable

DEEP = replace(SPLIT, l1=Cache(16 << 10, 2, 3), l2=Cache(8 << 10, 2, 8), prefetch=4)


class Filter:
    def __init__(self):
        library().filter_reset(4)

    def keeps(self, core, line, store, copying=False):
        access = core, ctypes.c_uint64(line), store, copying
        if library().filter_drops(*access):
            return False
        library().filter_keep(*access)
        return True


@pytest.mark.parametrize("on", [SHARED, replace(SPLIT, prefetch=2), DEEP], ids=["1", "2", "3"])
@pytest.mark.parametrize("policy", ["none", "conventional"])
def test_a_filtered_capture_replays_as_the_reference_runs_it_all(on, policy):
    chance, kept, story = random.Random(f"{on}"), Filter(), Capture()
    levels = [level and (level.sets, level.ways) for level in (on.l1, on.l2, on.llc)]
    reference = Reference(4, on.cores_per_llc, *levels, on.prefetch)
    expected, accesses, dropped = Counter(), 0, 0
    for _ in range(3000):
        core, start = chance.randrange(4), 64 * chance.choice([1, 1, 1, *range(12)])
        start += chance.randrange(8)
        if chance.random() < 0.05:
            story.frame(start, core=core)
            library().filter_remove(ctypes.c_uint64(start))
            expected.update(reference.dma(start, None if policy == "none" else core))
        for line in [*range(start, start + chance.randrange(4))] * 2:
            store = chance.random() < 0.3
            expected.update(reference.access(core, line, store))
            accesses += 1
            if kept.keeps(core, line, store):
                story.access(STORE if store else LOAD, [line], core)
            else:
                dropped += 1
    result = story.replay(policy, on)
    assert result.events()._replace(written_back=result.written_back()) == Events(**expected)
    assert dropped > accesses / 3


def test_the_filter_keeps_copies_apart():
    kept = Filter()
    steps = [
        ((0, 5, False, False), True),
        ((0, 5, False, True), True),  # a policy may do this one, and drop the line
        ((0, 5, False, True), False),
        ((0, 5, False, False), True),
        ((1, 5, False, True), True),
        ((0, 5, False, False), True),
    ]
    assert [(step, kept.keeps(*step)) for step, _ in steps] == steps


def test_the_copies_are_found_by_their_symbols():
    xen = SymbolTable("1000 T memset\n1020 T memcpy\n1048 T memmove\n", "xen")
    kernel = "2000 T copy_user_large_folio\n2010 T rep_movs_alternative\n2030 T end\n"
    assert copy_code(xen, kernel) == [range(0x1020, 0x1048), range(0x2010, 0x2030)]


def test_the_plugin_refuses_a_capture_that_it_could_not_filter():
    engine = Engine()
    for command, message in (("capture /dev/null", "an L1 of 64 sets"), ("finish", "no capture")):
        with pytest.raises(ValueError, match=message):
            engine.tell(command)


def test_a_failed_save_leaves_no_file(tmp_path):
    (tmp_path / "spool").write_bytes(bytes(5))
    with pytest.raises(MeterError, match="cannot save .*the spool is cut short"):
        Spool(tmp_path / "spool", 4, []).save(tmp_path / "x", build.packer(), [], {}, print)
    assert not [*tmp_path.iterdir()]


def test_a_mark_ends_the_warm_up():
    result = Capture().frame(0).load(1).mark().frame(2).load(0, 1, 3).replay("ddio")
    assert (result.packets, result.events(), result.note) == (
        1,
        Events(llc=1, memory=1),
        "on paper",
    )
    assert result.cycles(owner="dom0") == 2000 // 2 + 11 + 397
    with pytest.raises(MeterError, match="no owner is named db; there are dom0, hog, web, xen"):
        result.cycles(owner="db")


def random_story(records):
    chance, story = random.Random(1), Capture()
    for _ in range(records):
        line = chance.randrange(2000)
        story.frame(line, 3).copy(line, chance.randrange(2000), 2, "domain_copy", line % 4)
    return story


GOOD = compressed(random_story(300).plain())
EVERYTHING = "nengine+io-aware+bounded+cachedirector+tcb+iotlb"


@pytest.fixture
def run(tmp_path):
    def write_and_run(data, on=SHARED):
        (tmp_path / "my.capture").write_bytes(data)
        return replayer().run(tmp_path / "my.capture", on, EVERYTHING)

    return write_and_run


def test_a_replay_gives_the_same_every_time(run):
    first = run(GOOD)
    assert (first.packets, first) == (300, run(GOOD))


def test_a_file_cut_anywhere_is_truncated(run):
    ends = [*range(1, 20), *range(20, len(GOOD), 397), *range(len(GOOD) - 6, len(GOOD))]
    for end in ends:
        with pytest.raises(MeterError, match="my.capture is truncated"):
            run(GOOD[:end])


def test_a_changed_bit_is_never_believed(run):
    chance, good, refusals = random.Random(2), run(GOOD), 0
    for _ in range(60):
        data = bytearray(GOOD)
        data[chance.randrange(len(LABEL), len(data))] ^= 1 << chance.randrange(8)
        try:
            assert run(data) == good  # zstd has a few bits to spare
        except MeterError as error:
            assert "my.capture is corrupt" in str(error) or "is truncated" in str(error)
            refusals += 1
    assert refusals > 50


def holding(story):
    return compressed(story.plain())


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"\xd4\xc3\xb2\xa1 a packet trace of tcpdump's", "is not a capture of the meter's"),
        (GOOD[len(LABEL) :], "is not a capture"),
        (b"XENIOCAP\2\0\0\0", "of version 2, and this meter reads version 1"),
        (GOOD + b"\0", "more after its last record"),
        (holding(Capture().record(END).load(1)), "more after its last record"),
        (compressed(Capture().plain()[:-16]), "no last record"),
        (compressed(struct.pack("<III", 4, 1 << 31, 0)), "its header is out of range"),
        (holding(Capture().record(9)), "unknown kind"),
        (holding(Capture().load(1, core=4)), "an access is out of range"),
        (holding(Capture().load(1 << 34)), "an access is out of range"),
        (holding(Capture().record(LOAD, site=5)), "an access is out of range"),
        (holding(Capture().frame(0, core=4)), "a frame is out of range"),
        (holding(Capture().dma([(WRITE_DATA, 0, 1)] * 513)), "a frame is out of range"),
        (holding(Capture().dma([(WRITE_DATA, (1 << 64) - 1, 2)])), "a transfer of the NIC's"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_is_refused_with_the_cause(run, data, message):
    with pytest.raises(MeterError, match=message):
        run(data)


def test_a_machine_must_fit_the_capture(run):
    with pytest.raises(MeterError, match="host with 4 CPUs, and this machine has only 2"):
        run(GOOD, replace(SHARED, cores=2, cores_per_llc=2))
    with pytest.raises(MeterError, match="needs an L1 of 64 sets or more"):
        run(GOOD, replace(SHARED, l1=Cache(4 << 10, 2, 3)))


def test_memory_does_not_grow_with_the_file(tmp_path):
    """The file unpacks to 48 MB."""
    story = random_story(300)
    story.records *= 500
    path = story.save(tmp_path / "long.capture")
    # From a small parent, since a child's peak includes what it had before its exec.
    watch = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    replaying = [build.replay(), "4 4 64 1 0 0 64 4 0 3 14 400", EVERYTHING, path]
    output = subprocess.check_output([sys.executable, "-S", "-c", watch, *replaying], text=True)
    assert "nic\tpackets\t150000\n" in output
    assert int(output.split()[-1]) * 1024 < len(story.records) / 2


def command(*arguments):
    words = [ROOT / "scripts/replay", *arguments]
    return subprocess.run(words, capture_output=True, text=True, timeout=300, check=False)


def test_the_command_compares_and_lists_policies(tmp_path):
    path = Capture().frame(0, 2).load(0).save(tmp_path / "one.capture")
    rows = [line.split() for line in command(path, "none", "ddio:ways=1").stdout.splitlines()]
    # 5,000 instructions at two a cycle, and one line from memory or the LLC.
    assert [(row[0], row[1], row[4]) for row in rows[1:3]] == [
        ("none", "1.00", "2,897"), ("ddio:ways=1", "0.00", "2,511")
    ]  # fmt: skip
    stored = json.loads(command("--json", "--machine", "table-7.4", path).stdout)
    assert list(stored["replays"]) == list(replayer().policies())
    assert stored["replays"]["iotlb"]["counts"]["iotlb"]["misses"] == 1
    listing = command("--list").stdout
    assert "ways=2" in listing
    for name, policy in replayer().policies().items():
        section = re.search(rf"^{name}: .*\n((?:    .*\n)*)", listing, re.MULTILINE)[1]
        shown = dict(re.findall(r"^    ([\w-]+)=(\w+) ", section, re.MULTILINE))
        assert shown == {each.name: each.default for each in policy.parameters}, name
    failed = command(tmp_path / "missing", "ddio")
    assert (failed.returncode, "No such file" in failed.stderr) == (1, True)
