"""A vif's interrupts join the NIC's on one dom0 vCPU, while that has time for them."""

import pytest

from affinity import ANYWHERE, affinities, irqs, nic_interrupts_on, placement, wait_until_bound
from vifs import SWITCH, Backend, changed
from xenio_lab import loads


@pytest.fixture
def web(guest):
    return guest("pv")


@pytest.fixture
def backend(host, web):
    backend = Backend(host, web)
    wait_until_bound(backend, ANYWHERE)
    return backend


def pinging(host, guest):
    return host.outside.start(f"ping -q -i 0.004 {guest.address}")


def other_cpu(backend):
    """The one that its transmit interrupt is not on."""
    cpus = f"for irq in {irqs(backend)}; do cat /proc/irq/$irq/effective_affinity_list; done"
    return 1 - int(backend.host.succeed(cpus).split()[0])


def wait_until_on(backend, cpu, then=""):
    """New processes can fill an emulated vCPU, which then gives its queue back. So one shell
    does the watching, and whatever must follow while the queue is there."""
    backend.host.succeed(f"""
        set -- {irqs(backend)}
        until read on < /proc/irq/$1/effective_affinity_list; [ $on = {cpu} ]
        do ((SECONDS < 60)); sleep 0.2; done
        {then}""")


def test_it_follows_the_nic_and_goes_back_when_the_traffic_ends(host, web, backend):
    away = other_cpu(backend)
    before = [line for line in placement(host) if "Cpus_allowed" in line]
    with backend.counting() as risen, pinging(host, web):
        for cpu in (away, 1 - away):
            with nic_interrupts_on(host, cpu):
                wait_until_on(backend, cpu)
    wait_until_bound(backend, ANYWHERE)
    assert risen["gathers"] and other_cpu(backend) == away
    assert set(before) <= set(placement(host))


def test_off_lets_go_at_once_and_gathers_nothing(host, web, backend):
    restored = changed(host, "true", "xenio set gather=on")
    with nic_interrupts_on(host, away := other_cpu(backend)), pinging(host, web), restored:
        wait_until_on(backend, away, then=f"echo off > {SWITCH}_gather")
        assert set(affinities(backend)) == {ANYWHERE}
        with backend.counting() as risen:
            backend.wait_for("tx_packets", 500)
    assert not risen["gathers"] and not risen["rebinds"]


def test_the_administrators_affinity_wins(host, web, backend):
    away = other_cpu(backend)
    place = f"for irq in {irqs(backend)}; do echo {{}} > /proc/irq/$irq/smp_affinity_list; done"
    placed = changed(host, place.format(1 - away), place.format(ANYWHERE))
    with placed, nic_interrupts_on(host, away), pinging(host, web):
        backend.wait_for("tx_packets", 500)
        assert other_cpu(backend) == away


@pytest.mark.full
def test_its_vcpu_can_go_offline(host, web, backend):
    online = "/sys/devices/system/cpu/cpu1/online"
    with pinging(host, web):
        with nic_interrupts_on(host, away := other_cpu(backend)):
            wait_until_on(backend, away)
        with nic_interrupts_on(host, 1), changed(host, "true", f"echo 1 >{online}"):
            wait_until_on(backend, 1, then=f"echo 0 >{online}")
            backend.wait_for("rx_packets", 200)
    wait_until_bound(backend, ANYWHERE)


def test_a_vcpu_that_fills_gives_it_back(host, web, backend):
    with nic_interrupts_on(host, away := other_cpu(backend)), pinging(host, web):
        wait_until_on(backend, away)
        with (
            host.start(f"taskset -c {away} bash -c '{loads.SPIN}'"),
            host.outside.start(f"ping -q -f -l 64 {web.address}"),
        ):
            wait_until_bound(backend, ANYWHERE)
