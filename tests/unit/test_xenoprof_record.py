"""The parts of `xenoprof record` that need no Xen."""

import argparse
import errno
import itertools
import os
import signal
import struct
import tracemalloc
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xenoprof import XenoprofError
from xenoprof.__main__ import run
from xenoprof.profile import IDLE, RECORD, Domain, Header, Writer
from xenoprof.record import command as record_command
from xenoprof.record import files
from xenoprof.record.buffers import HEADER_BYTES, Ring
from xenoprof.record.extent import Extent
from xenoprof.record.machine import Counts, find_domain
from xenoprof.record.recorder import Recorder
from xenoprof.record.session import COUNTER, GET_BUFFER, INIT, PASSIVE, Op, Session

SIZE = 7
HEADER = Header("host", "4.17", "6.1", 0.0, [], "timer", 1000, 1, [])


def buffer(lost=0):
    memory = bytearray(HEADER_BYTES + SIZE * RECORD.size)
    struct.pack_into("4I4Q", memory, 0, 0, 0, SIZE, 3, 0, 0, 0, lost)
    return memory


def produce(memory, address):
    """As Xen does. Returns whether there was room."""
    head, tail, *_, lost = struct.unpack_from("4I4Q", memory)
    if (head + 1) % SIZE == tail:
        struct.pack_into("Q", memory, 40, lost + 1)
        return False
    RECORD.pack_into(memory, HEADER_BYTES + head * RECORD.size, address, 1, 0)
    struct.pack_into("I", memory, 0, (head + 1) % SIZE)
    return True


@settings(derandomize=True, max_examples=100)
@given(st.lists(st.integers(0, 2 * SIZE)))
def test_each_sample_is_taken_once_or_counted_as_lost(bursts):
    memory, addresses = buffer(lost=5), itertools.count()
    ring, taken = Ring(1, memoryview(memory)), 0
    for burst in bursts:
        stored = [each for each in itertools.islice(addresses, burst) if produce(memory, each)]
        assert [address for address, *_ in RECORD.iter_unpack(ring.take())] == stored
        taken += len(stored)
    assert ring.lost == sum(bursts) - taken
    assert ring.vcpu == 3


def record(polls):
    """Returns the totals, and the most memory that it took."""
    memory, counts = buffer(), iter([Counts(50, 5, 1), Counts(50 + 10 * polls, 5 + polls, 1)])

    def goes_on_after(seconds):
        for address in range(SIZE):  # one more than fits
            produce(memory, address)
        return next(calls) < polls

    calls, nothing = itertools.count(1), lambda *_: None
    rings = [Ring(1, memoryview(memory))]
    session = SimpleNamespace(rings=rings, source="timer", start=nothing, stop=nothing)
    machine = SimpleNamespace(domids=set, counts=lambda: next(counts), vcpu_times=dict)
    extent = SimpleNamespace(begin=nothing, goes_on_after=goes_on_after)
    with open(os.devnull, "wb") as file:
        recorder = Recorder(machine, session, Writer(file, HEADER))
        tracemalloc.start()
        totals = recorder.run(extent, SimpleNamespace(look=nothing, vifs=list), 1000)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert recorder.stored == (SIZE - 1) * polls
    return totals, peak


def test_every_tick_is_accounted_for_in_memory_that_does_not_grow():
    (_, short), (totals, long) = record(10), record(5000)
    assert (totals.idle, totals.lost, totals.missed) == (5000, {1: 5000}, 2 * 5000)
    assert long < short + 20_000  # a twentieth of its samples


class FakeXen:
    """Stands for both the hypercalls and the mappings."""

    def __init__(self, cpu_type, refuse=None):
        self.cpu_type, self.refuse, self.log = cpu_type, refuse, []

    def call(self, number, op, argument):
        self.log.append(op)
        if op == self.refuse:
            raise OSError(errno.EBUSY, "busy")
        if op == Op.COUNTER:
            self.counter = COUNTER.unpack(argument)
        if op == Op.INIT:
            return INIT.pack(4, 1, INIT.unpack(argument)[2].strip(b"\0") or self.cpu_type)
        shape = (0, 1, len(buffer()), 1 << 32)
        return GET_BUFFER.pack(*shape) if op == Op.GET_BUFFER else PASSIVE.pack(0, *shape)

    def map(self, domid, first, count, writable):
        return memoryview(buffer())

    def unmap(self, pages):
        self.log.append("unmap")


@pytest.mark.parametrize(
    ("cpu_type", "timer", "source", "count", "event"),
    [
        (b"timer", False, "timer", 2_000_000, 0),
        (b"i386/arch_perfmon", True, "timer", 2_000_000, 0),
        (b"i386/arch_perfmon", False, "pmu", 6_000_000, 0x3C),
        (b"x86-64/family15h", False, "pmu", 6_000_000, 0x76),
    ],
)
def test_each_source_is_given_its_period(cpu_type, timer, source, count, event):
    xen = FakeXen(cpu_type)
    with Session(xen, xen, timer) as session:
        session.add_host()
        assert [ring.domid for ring in session.rings] == [0, IDLE]
        session.start(500, 3e9)
    assert (session.source, xen.counter) == (source, (0, count, 1, event, 1, 1, 1, 0))


@pytest.mark.parametrize(
    ("option", "source"),
    [("", "timer"), ("--source=timer", "timer"), ("--source=pmu", "pmu"), ("--source=auto", "pmu")],
)
def test_working_counters_are_used_only_on_request(option, source, monkeypatch, tmp_path):
    def header(domains, command, chosen, rate):
        raise XenoprofError(f"the source is {chosen}")

    xen = FakeXen(b"i386/arch_perfmon")
    for library in ("Hypercalls", "ForeignMemory"):
        monkeypatch.setattr(record_command, library, lambda: xen)
    machine = SimpleNamespace(domains=lambda: [Domain(0, "dom0", "pv", 1)], header=header)
    record_command.add_arguments(parser := argparse.ArgumentParser())
    options = parser.parse_args([f"--output={tmp_path}/profile", *option.split()])
    with pytest.raises(XenoprofError, match=f"the source is {source}"):
        record_command._record(options, None, machine)


def test_a_session_that_fails_unmaps_and_then_shuts_down():
    xen = FakeXen(b"timer", refuse=Op.RESERVE_COUNTERS)
    with pytest.raises(XenoprofError, match="reserve_counters"), Session(xen, xen, True) as session:
        session.add_host()
        session.start(500, 3e9)
    assert xen.log[-3:] == ["unmap", "unmap", Op.SHUTDOWN]


def test_a_refused_session_leaves_the_running_one_alone():
    xen = FakeXen(b"timer", refuse=Op.INIT)
    with pytest.raises(XenoprofError, match="another profiler"):
        Session(xen, xen, True)
    assert xen.log == [Op.INIT]


def last(command, seconds=None, interrupt=False):
    with Extent(command, seconds) as extent:
        extent.begin()
        if interrupt:
            signal.raise_signal(signal.SIGINT)
        for _ in range(600):
            if not extent.goes_on_after(0.05):
                return extent.status
    pytest.fail("it went on for 30 s")


def test_the_status_is_the_commands():
    assert last(["sh", "-c", "exit 3"]) == 3
    assert last(["sh", "-c", "kill -TERM $$"]) == 128 + signal.SIGTERM
    assert (last([], interrupt=True), last(["sleep", "60"], interrupt=True)) == (0, 130)


def test_being_stopped_and_continued_does_not_end_it():
    # In a process of its own, since a shell takes a stopped pytest for a suspended job.
    if not (pid := os.fork()):
        try:
            stall = "sleep 0.2; kill -STOP $PPID; sleep 0.6; kill -CONT $PPID; exec sleep 60"
            with Extent(["sh", "-c", stall], None) as extent:
                extent.begin()
                went_on = [extent.goes_on_after(0.5) for _ in range(2)]
            os._exit(went_on.count(True))
        finally:
            os._exit(255)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 2


def test_a_command_does_not_outlast_the_duration(tmp_path):
    assert last(["sh", "-c", f"echo $$ >{tmp_path}/pid; exec sleep 60"], seconds=1) == 0
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def test_an_earlier_profile_survives_both_success_and_failure(tmp_path):
    path = tmp_path / "profile"
    path.write_text("first")
    with pytest.raises(XenoprofError, match="No space"), files.output(str(path)):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert [each.read_text() for each in tmp_path.iterdir()] == ["first"]

    (tmp_path / "profile.partial").write_text("a killed recorder's")
    with files.output(str(path)) as file:
        file.write(b"second")
    found = {each.name: each.read_text() for each in tmp_path.iterdir()}
    assert found == {"profile": "second", "profile.old": "first"}
    assert path.stat().st_mode & 0o077 == 0


def test_the_lock_names_its_holder(tmp_path):
    lock = str(tmp_path / "lock")
    with files.alone(lock), pytest.raises(XenoprofError, match=f"process {os.getpid()}$"):
        files.alone(lock).__enter__()


def test_a_name_beats_an_id():
    domains = [Domain(0, "dom0", "pv", 1), Domain(3, "7", "pv", 1), Domain(7, "web", "pv", 1)]
    assert [find_domain(domains, each).domid for each in ("7", "3", "Domain-0")] == [3, 3, 0]
    with pytest.raises(XenoprofError, match="no domain is named db; there are dom0, 7, web"):
        find_domain(domains, "db")


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--rate=9", "--rate must be 10 to 10000"),
        ("--duration=nan", "--duration must be over 0"),
        ("--symbols=web", "NAME=FILE"),
    ],
)
def test_a_bad_option_is_named(option, cause, capsys):
    assert run(["record", option]) == 1
    assert cause in capsys.readouterr().err
