"""netback serves a busy guest from that guest's LLC, unless the administrator says otherwise."""

import shlex
from contextlib import contextmanager
from pathlib import Path

import pytest

from scheduling import LLC_CPUS
from vifs import Backend, changed, on_each_kernel

SEQUENCE = f"python3 -IS -c {shlex.quote(Path(__file__).with_name('sequence.py').read_text())}"
STEER = "/sys/module/xen_netback/parameters/xenio_steer"
ANYWHERE = "0-1"


@pytest.fixture
def split(host, scheduler):
    """dom0's CPU n is in LLC n, and nothing but steering follows a guest."""
    scheduler.set("cosched", "off")
    scheduler.pin(host, "all")
    host.succeed(f"xl vcpu-pin 0 0 {LLC_CPUS[0]}; xl vcpu-pin 0 1 {LLC_CPUS[1]}")


@contextmanager
def numbered_stream(host, guest):
    """Fails at the end if any flow was reordered."""
    with guest.start(SEQUENCE) as receiver:
        host.wait_until(lambda: "ready" in receiver.out)
        with host.outside.start(f"{SEQUENCE} {guest.address}"):
            yield
        with host.outside.start(f"while :; do {SEQUENCE} end {guest.address}; sleep 0.5; done"):
            received, late = map(int, receiver.succeed().split()[1:])
    print(f"{received} datagrams, {late} out of order")
    assert received > 500 and not late


def threads(backend):
    return f"$(pgrep '^{backend.name}-')"


def irqs(backend):
    return f"$(grep '{backend.name}-' /proc/interrupts | cut -d: -f1)"


def affinities(backend):
    """Of a vif's threads, and then of its interrupts."""
    return backend.host.succeed(
        f"for t in {threads(backend)}; do grep Cpus_allowed_list /proc/$t/status | cut -f2; done; "
        f"for irq in {irqs(backend)}; do cat /proc/irq/$irq/smp_affinity_list; done"
    ).split()


def wait_until_bound(backend, cpus):
    backend.host.wait_until(lambda: set(affinities(backend)) == {str(cpus)})


@on_each_kernel
def test_work_follows_a_guest_back_and_forth_in_order(host, guest, scheduler, split):
    web = guest("pv")
    backend = Backend(host, web)
    with backend.counting() as risen, numbered_stream(host, web):
        for llc in (1, 0, 1):
            scheduler.pin(web, LLC_CPUS[llc])
            wait_until_bound(backend, llc)
        host.succeed("for n in $(seq 10); do xl vcpu-pin pv 0 0-1; xl vcpu-pin pv 0 2-3; done")
    assert risen["steered"] and risen["rebinds"] >= 12
    wait_until_bound(backend, ANYWHERE)


def test_off_lets_go_and_steers_nothing(host, guest, scheduler, split):
    web = guest("pv")
    backend = Backend(host, web)
    scheduler.pin(web, LLC_CPUS[1])
    with numbered_stream(host, web):
        wait_until_bound(backend, 1)
        with changed(host, "xenio set steer=off", f"echo on > {STEER}"):
            wait_until_bound(backend, ANYWHERE)
            with backend.counting() as risen:
                for llc in (0, 1):
                    scheduler.pin(web, LLC_CPUS[llc])
                    backend.wait_for("tx_packets", 300)
    assert not risen["steered"] and not risen["rebinds"]


@on_each_kernel
def test_the_administrators_affinity_wins(host, guest, scheduler, split):
    web = guest("pv")
    backend = Backend(host, web)

    def place(cpus):
        return (
            f"for task in {threads(backend)}; do taskset -pc {cpus} $task; done; "
            f"for irq in {irqs(backend)}; do echo {cpus} > /proc/irq/$irq/smp_affinity_list; done"
        )

    scheduler.pin(web, LLC_CPUS[1])
    with numbered_stream(host, web):
        wait_until_bound(backend, 1)
        with changed(host, place(0), place(ANYWHERE)):
            backend.wait_for("tx_packets", 300)
            with backend.counting() as risen:
                backend.wait_for("tx_packets", 500)
            assert not risen["steered"] and not risen["rebinds"]
            assert set(affinities(backend)) == {"0"}
        wait_until_bound(backend, 1)


def test_a_guest_that_may_move_is_hinted_towards_dom0(host, guest, scheduler):
    web = guest("pv")
    scheduler.set("cosched", "off")
    scheduler.pin(host, LLC_CPUS[0])
    scheduler.pin(web, LLC_CPUS[1])
    with numbered_stream(host, web):
        scheduler.wait_for("wake_hints_refused", scheduler.counters())
        assert scheduler.vcpus("pv")[0]["llc"] == 1
        before = Backend(host, web).counters()["wake_hints"]
        scheduler.pin(web, "all")
        host.wait_until(lambda: Backend(host, web).counters()["wake_hints"] > before)


def test_steering_and_cosched_come_to_rest(host, guest, scheduler):
    web = guest("pv")
    backend = Backend(host, web)
    scheduler.pin(web, LLC_CPUS[1])
    with numbered_stream(host, web):
        scheduler.wait_until_paired(web, llc=1)
        backend.wait_for("tx_packets", 1000)
        with scheduler.counting() as xen, backend.counting() as netback:
            backend.wait_for("tx_packets", 3000)
    assert not netback["rebinds"] and not netback["wake_hints"] and xen["moves"] <= 2


@pytest.mark.full
@pytest.mark.parametrize("host", [{"nic_queues": 2}], indirect=True)
def test_each_queue_follows_its_own_vcpu(host, split):
    wide = host.guest("wide", "vcpus=2", 'cpus=["0-1", "2-3"]')
    backend = Backend(host, wide)

    def read_on(*vcpus):
        wide.succeed(
            "; ".join(
                f"echo {vcpu} > /proc/irq/$(grep eth0-q{queue}-rx /proc/interrupts | "
                "tr -d ' ' | cut -d: -f1)/smp_affinity_list"
                for queue, vcpu in enumerate(vcpus)
            )
        )
        expected = [str(vcpu) for vcpu in vcpus for _ in range(2)] * 2
        host.wait_until(lambda: affinities(backend) == expected)

    with backend.counting() as risen, numbered_stream(host, wide):
        read_on(0, 1)
        read_on(1, 0)
    assert risen["steered"]
    counts = host.succeed("ethtool -S eth0 | grep 'rx_queue_._packets'").split()[1::2]
    assert len(counts) == 2 and all(int(count) > 100 for count in counts)
    wide.destroy()
