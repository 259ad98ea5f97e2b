"""The parts of the lab that need no VM."""

import binascii
import queue
import struct
import subprocess

import pytest

from xenio_agent.mailbox import NODE_BYTES, Mailbox
from xenio_agent.runner import Runner
from xenio_agent.switch import WINDOW, NoRouteError, Switch, request
from xenio_lab import LabError, Options, logs, xentrace
from xenio_lab.cpio import Archive


class Inbox(queue.Queue):
    send = queue.Queue.put

    def next(self):
        return self.get(timeout=10)


@pytest.fixture
def switch():
    def route(target):
        if target != "here":
            raise NoRouteError(f"no {target}")
        return runner

    switch = Switch(route)
    runner = Runner(switch.deliver)
    return switch


def test_a_job_ends_with_its_shell(switch):
    inbox = Inbox()
    switch.deliver(inbox, request("here", "sleep 2 & echo hello >&2; exit 3"))
    said, end = inbox.get(timeout=1.5), inbox.get(timeout=1.5)
    assert (said["op"], binascii.a2b_base64(said["data"])) == ("err", b"hello\n")
    assert (end["op"], end["status"]) == ("exit", 3)


def test_output_waits_for_its_reader_and_dies_with_it(switch):
    inbox, start = Inbox(), request("here", "yes")
    switch.deliver(inbox, start)
    for expected in (2 * WINDOW, WINDOW):
        assert {inbox.next()["op"] for _ in range(expected)} == {"out"}
        with pytest.raises(queue.Empty):
            inbox.get(timeout=0.2)
        switch.deliver(inbox, {"op": "ack", "id": start["id"]})
    switch.drop(inbox, "gone")
    while (message := inbox.next())["op"] != "exit":
        pass
    assert message["status"] == 137


def test_an_unknown_target_is_named(switch):
    inbox = Inbox()
    switch.deliver(inbox, request("elsewhere", "true"))
    assert inbox.next()["error"] == "no elsewhere"


class Store(dict):
    read, write, remove = dict.get, dict.__setitem__, dict.__delitem__

    def children(self, path):
        return sorted(key.rpartition("/")[2] for key in self if key.startswith(f"{path}/"))


def test_mail_arrives_in_order_even_after_some_was_lost():
    store, inbox = Store(), Inbox()
    sender, receiver = Mailbox(store, "up", "down"), Mailbox(store, "down", "up")
    sender.send(request("lost", "x" * 2 * NODE_BYTES))
    del store["down/3"]
    whole = request("kept", "y" * 12 * NODE_BYTES)
    sender.send(whole)
    assert max(map(len, store.values())) <= 2048
    receiver.collect(Switch(lambda _: inbox))
    assert inbox.next() == whole and inbox.empty() and not store


def test_cpio_reads_our_archives(tmp_path):
    archive = Archive()
    archive.file("/a/b/script", b"#!/bin/sh\n")
    archive.file("a/odd", b"12345")
    archive.symlink("link", "a/odd")
    subprocess.run(["cpio", "-i", "--quiet"], input=bytes(archive), cwd=tmp_path, check=True)
    assert (tmp_path / "link").read_bytes() == b"12345"
    assert (tmp_path / "a/b/script").stat().st_mode & 0o111


@pytest.mark.parametrize(
    "line",
    [
        "(XEN) Assertion 'cpu < nr_cpu_ids' failed at common/sched/credit.c:1",
        "(XEN) Xen WARN at common/timer.c:1",
        "[    1.0] WARNING: CPU: 0 PID: 1 at net/bridge/br.c:1",
        "[    1.0] watchdog: BUG: soft lockup - CPU#0 stuck for 22s!",
        "[    1.0] rcu: INFO: rcu_preempt detected stalls on CPUs/tasks:",
    ],
)
def test_faults_are_found_on_any_console(line, tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "RUNS", tmp_path)
    run = logs.Logs()
    run.console.write_text("(XEN) debug=y\n")
    (run.directory / "guest-web.log").write_text(f"{line}\n")
    assert run.faults() == [f"guest-web.log: {line}"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"sched": "null"}, "credit or credit2"), ({"llcs": 0}, "llcs"), ({"cores": 99}, "198 CPUs")],
)
def test_bad_options_are_named(changes, cause):
    with pytest.raises(LabError, match=cause):
        Options(**changes)


def runstate(millisecond, domid, vcpu, state):
    header = 1 << 31 | 1 << 28 | xentrace.RUNSTATE_CHANGE | state << 4
    return struct.pack("<IQI", header, millisecond, domid << 16 | vcpu)


def test_only_waits_beside_an_idle_cpu_count_and_only_beyond_the_grace():
    idle, running, runnable = xentrace.IDLE_DOMAIN, xentrace.RUNNING, xentrace.RUNNABLE
    cpu_change = struct.pack("<3I", 2 << 28 | 0x1F003, 0, 0)
    trace = cpu_change + b"".join(
        [
            runstate(30, idle, 1, running),  # a CPU idles from 30 to 100
            runstate(100, idle, 1, runnable),
            runstate(0, 5, 0, runnable),  # d5v0 queues from 0 to 50, and from 60 to 63
            runstate(50, 5, 0, running),
            runstate(60, 5, 0, runnable),
            runstate(63, 5, 0, running),
        ]
    )
    records = xentrace.parse(trace, hertz=1000)
    assert xentrace.idle_while_queueing(records, grace=0.005) == pytest.approx(0.15)
    with pytest.raises(LabError, match="cut short"):
        xentrace.parse(trace[:-1], hertz=1000)
