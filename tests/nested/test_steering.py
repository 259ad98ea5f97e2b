"""netback serves a busy guest from that guest's LLC, unless the administrator says otherwise."""

from contextlib import contextmanager

import pytest

import sequence
from affinity import (
    ANYWHERE,
    affinities,
    irqs,
    nic_interrupts_on,
    placement,
    threads,
    wait_until_bound,
)
from scheduling import LLC_CPUS
from vifs import SWITCH, Backend, changed, nic_packets, program
from xenio_bench.suite.contenders import CONTENDERS, FEATURES

SEQUENCE = program(sequence)
STEER = "/sys/module/xen_netback/parameters/xenio_steer"
LEAST = f"{STEER}_mbps"


@pytest.fixture
def ungathered(host):
    """Only steering binds a queue."""
    with changed(host, "xenio set gather=off", "xenio set gather=on"):
        yield


@pytest.fixture
def split(host, scheduler, ungathered):
    """dom0's CPU n is in LLC n, and nothing but steering follows a guest."""
    scheduler.set("cosched", "off")
    scheduler.pin(host, "all")
    host.succeed(f"xl vcpu-pin 0 0 {LLC_CPUS[0]}; xl vcpu-pin 0 1 {LLC_CPUS[1]}")


@contextmanager
def numbered_stream(host, guest, outwards=False, source=None, ports="", least_mbps=1):
    """Fails at the end if any flow was reordered. It has under 9 Mb/s, which is not bulk."""
    usual = int(host.succeed(f"cat {LEAST}"))
    source, sink = (guest, host.outside) if outwards else (source or host.outside, guest)
    least = changed(host, f"echo {least_mbps} > {LEAST}", f"echo {usual} > {LEAST}")
    with least, sink.start(SEQUENCE) as receiver:
        host.wait_until(lambda: "ready" in receiver.out)
        with source.start(f"{SEQUENCE} {sink.address} {ports}"):
            yield
        with host.outside.start(f"while :; do {SEQUENCE} end {sink.address}; sleep 0.5; done"):
            received, late = map(int, receiver.succeed().split()[1:])
    print(f"{received} datagrams, {late} out of order")
    assert received > 500 and not late


def a_port_for_each_queue(source, guest, backend):
    """Each queue is steered by its own traffic, and a hash with a secret key shares flows out."""
    found, queues = {}, len(backend.responses())
    for port in range(20000, 20100):
        before = backend.responses()
        source.succeed(f"{SEQUENCE} burst {guest.address} {port}")

        def queue(before=before):
            risen = [
                now[1] - then[1] for now, then in zip(backend.responses(), before, strict=True)
            ]
            return [number for number, slots in enumerate(risen) if slots >= sequence.BURST]

        found[backend.host.wait_until(queue)[0]] = str(port)
        if len(found) == queues:
            return " ".join(found.values())
    pytest.fail(f"100 flows reached only the queues {sorted(found)}")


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


def test_every_affinity_is_as_it_was_once_the_switch_is_off(host, guest, scheduler, split):
    web = guest("pv")
    backend = Backend(host, web)
    wait_until_bound(backend, ANYWHERE)
    before = placement(host)
    with numbered_stream(host, web):
        for switch in (STEER, SWITCH):
            for llc in (0, 1):
                scheduler.pin(web, LLC_CPUS[llc])
                wait_until_bound(backend, llc)
                with changed(host, f"echo off > {switch}", f"echo on > {switch}"):
                    assert placement(host) == before
    host.wait_until(lambda: placement(host) == before)


@pytest.mark.full
@pytest.mark.parametrize("feature", FEATURES)
def test_no_feature_leaves_an_affinity_changed(host, guest, feature):
    web, other = guest("pv"), guest("second")
    backend = Backend(host, web)
    for each in (backend, Backend(host, other)):
        wait_until_bound(each, ANYWHERE)
    before, switch = placement(host), CONTENDERS[f"no-{feature}"]
    with host.outside.stream_to(web), web.stream_to(other):
        backend.wait_for("tx_packets", 3000)
        host.succeed(switch.switch(host.options))
        backend.wait_for("tx_packets", 3000)
    try:
        host.wait_until(lambda: placement(host) == before)
    finally:
        host.succeed(switch.switch_back)


def test_only_bulk_traffic_is_steered(host, guest, scheduler, split):
    web = guest("pv")
    backend = Backend(host, web)
    scheduler.pin(web, LLC_CPUS[1])
    wait_until_bound(backend, ANYWHERE)
    with backend.counting() as risen, host.outside.stream_to(web, "-b 4M -l 8K"):
        backend.wait_for("tx_packets", 200)
    assert not risen["rebinds"]
    with host.outside.stream_to(web):
        wait_until_bound(backend, 1)


def test_nothing_is_bound_when_all_of_dom0_is_near(host, guest, scheduler, ungathered):
    web = guest("pv")
    backend = Backend(host, web)
    scheduler.set("cosched", "off")
    for each in (host, web):
        scheduler.pin(each, LLC_CPUS[0])
    wait_until_bound(backend, ANYWHERE)
    with backend.counting() as risen, numbered_stream(host, web):
        backend.wait_for("tx_packets", 1500)
    assert not risen["rebinds"] and not risen["steered"]


@pytest.mark.full
@pytest.mark.parametrize("host", [{"dom0_vcpus": 4}], indirect=True)
def test_queues_spread_over_the_near_cpus(host, scheduler, ungathered):
    scheduler.set("cosched", "off")
    scheduler.pin(host, "all")
    host.succeed("for n in 0 1 2 3; do xl vcpu-pin 0 $n $n; done")
    wide = host.guest("wide", "vcpus=4", f'cpus="{LLC_CPUS[1]}"')
    backend = Backend(host, wide)
    wide.succeed(f"ping -c 1 {host.address}")
    # dom0's own flows spread over the vif's queues. Four interrupts and threads make a queue.
    ports = a_port_for_each_queue(host, wide, backend)
    with numbered_stream(host, wide, source=host, ports=ports, least_mbps=0):
        host.wait_until(lambda: sorted(affinities(backend)) == ["2"] * 8 + ["3"] * 8)
    wide.destroy()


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


@pytest.mark.parametrize("nic", [0, 1])
def test_steering_and_gathering_come_to_rest(host, guest, scheduler, nic):
    web = guest("pv")
    backend = Backend(host, web)
    scheduler.pin(web, LLC_CPUS[1])
    scheduler.pin(host, "all")
    host.succeed(f"xl vcpu-pin 0 0 {LLC_CPUS[0]}; xl vcpu-pin 0 1 {LLC_CPUS[1]}")
    with nic_interrupts_on(host, nic), numbered_stream(host, web, outwards=True):
        scheduler.wait_until_paired(web, llc=1)
        backend.wait_for("rx_packets", 1500)
        with backend.counting() as risen:
            backend.wait_for("rx_packets", 3000)
    assert not risen["rebinds"]


def test_a_copy_goes_to_the_backend_that_is_held_with_its_guest(host, guest, scheduler):
    web = guest("pv")
    backend = Backend(host, web)
    scheduler.pin(web, LLC_CPUS[1])
    scheduler.pin(host, "all")
    host.succeed(f"xl vcpu-pin 0 0 {LLC_CPUS[0]}; xl vcpu-pin 0 1 {LLC_CPUS[1]}")
    with nic_interrupts_on(host, 0), numbered_stream(host, web):
        scheduler.wait_until_paired(web, llc=1)
        backend.wait_for("steered", 100)


@pytest.mark.full
@pytest.mark.parametrize("host", [{"nic_queues": 2}], indirect=True)
def test_each_queue_follows_its_own_vcpu(host, split):
    wide = host.guest("wide", "vcpus=2", 'cpus=["0-1", "2-3"]')
    backend = Backend(host, wide)

    def read_on(*vcpus):
        wide.succeed(
            "; ".join(
                f"echo {vcpu} > /proc/irq/$(grep .-q{queue}-rx /proc/interrupts | "
                "tr -d ' ' | cut -d: -f1)/smp_affinity_list"
                for queue, vcpu in enumerate(vcpus)
            )
        )
        expected = [str(vcpu) for vcpu in vcpus for _ in range(2)] * 2
        host.wait_until(lambda: affinities(backend) == expected)

    host.outside.succeed(f"ping -c 1 -w 60 {wide.address}")
    ports = a_port_for_each_queue(host.outside, wide, backend)
    with backend.counting() as risen, numbered_stream(host, wide, ports=ports):
        read_on(0, 1)
        read_on(1, 0)
    assert risen["steered"]
    assert [count > 100 for count in nic_packets(host, "rx")] == [True, True]
    wide.destroy()


@pytest.mark.full
@pytest.mark.parametrize("host", [{"nic_queues": 2}], indirect=True)
def test_what_a_guest_sends_keeps_its_queue_of_the_nic(host, guest, scheduler, split):
    web = guest("pv")
    backend = Backend(host, web)

    with numbered_stream(host, web, outwards=True):
        before = nic_packets(host, "tx")
        for llc in (1, 0, 1, 0):
            scheduler.pin(web, LLC_CPUS[llc])
            wait_until_bound(backend, llc)
            backend.wait_for("rx_packets", 200)
        sent = [now - then for now, then in zip(nic_packets(host, "tx"), before, strict=True)]
    assert min(sent) < 50 < 800 < max(sent)
