"""However a recording ends, the next one works and no domain lingers."""

import pytest

from profiling import FILE, RECORD, domids, interrupt, record, recording
from raw import CALLS, call
from xenio_lab import Host, Options

INIT, SHUTDOWN, GET_BUFFER = 0, 13, 14


def counter(host, name):
    return host.status()["counters"][f"prof_{name}"]


def test_ctrl_c_a_second_profiler_and_a_guest_that_is_destroyed(host):
    doomed = int(call(host, "create", 1, 1))
    with recording(host) as (job, pid):
        assert f"another profiler is running, as process {pid}" in host.fail(f"{RECORD} -- true")
        assert [call(host, "xenoprof_op", op) for op in (INIT, SHUTDOWN)] == ["EBUSY"] * 2
        call(host, "destroy", doomed)
        profile = interrupt(host, job, pid)
    assert profile.samples and profile.totals.ended == [doomed]
    host.wait_until(lambda: doomed not in domids(host))
    assert counter(host, "due") == counter(host, "due")
    assert host.run(f"{RECORD} -- sh -c 'exit 3'").status == 3


def test_after_kill_9_xen_ends_the_session_by_itself(host):
    doomed, before = int(call(host, "create", 1, 1)), counter(host, "abandoned")
    with recording(host) as (_, pid):
        call(host, "destroy", doomed)
        assert doomed in domids(host)
        host.succeed(f"kill -9 {pid}")
    host.wait_until(lambda: doomed not in domids(host))
    assert counter(host, "abandoned") == before + 1
    assert counter(host, "due") == counter(host, "due")


def test_after_kill_9_the_next_profiler_need_not_wait(host):
    with recording(host) as (_, pid):
        gone = f"kill -9 {pid}; flock /run/xenoprof.lock"
        assert host.succeed(f"{gone} {CALLS} xenoprof_op {INIT}").strip() == "OK"
    assert record(host, "--duration 1").samples


def test_a_guest_may_not_use_the_hypercall(host, guest):
    web = guest("pv")
    web.succeed("modprobe xen-privcmd unrestricted=1")
    assert [call(web, "xenoprof_op", op) for op in (INIT, GET_BUFFER)] == ["EPERM"] * 2


def test_each_refusal_names_its_cause(host):
    nobody = "setpriv --reuid 65534 --regid 65534 --clear-groups"
    assert "not root" in host.fail(f"{nobody} xenoprof record -o /tmp/x -- true")
    assert "no working performance counters" in host.fail(f"{RECORD} --source pmu -- true")
    assert record(host, "--source auto --duration 1").samples
    assert "cannot run nonesuch: No such file" in host.fail(f"{RECORD} -- nonesuch")

    crowd = call(host, "create", 25, 1).split()
    assert "ABI holds 24; choose some with --domain" in host.fail(f"{RECORD} -- true")
    most = " ".join(f"--domain {domid}" for domid in crowd[:24])
    assert len(record(host, f"{most} -- true").names) == 26
    call(host, "destroy", *crowd)
    host.wait_until(lambda: not domids(host) & set(map(int, crowd)))
    assert not (host.out / f"{FILE}.partial").exists()


@pytest.mark.full
def test_memory_does_not_grow_with_duration(host, guest):
    with host.outside.stream_to(guest("pv")), recording(host, "--rate 5000") as (job, pid):
        resident = f"awk '/^VmRSS/ {{ print $2 }}' /proc/{pid}/status"
        early, late = map(int, host.succeed(f"sleep 5; {resident}; sleep 40; {resident}").split())
        profile = interrupt(host, job, pid)
    print(f"{early} KiB, then {late} KiB, for {profile.samples} samples")
    assert profile.samples * 16 > 1 << 20
    assert late - early < 4 * 128  # KiB: the copies of one full buffer, on its way to the file


@pytest.mark.full
def test_stock_xen_is_named():
    with Host(Options(stock=True)) as host:
        assert "not a xenio hypervisor" in host.fail(f"{RECORD} -- true")
