"""Homes keep clear of CPU-bound load, and a saturated node has none."""

import pytest

from policy.simulator import Host


def stream(host, allowed=None):
    backend, guest = host.vcpu(0), host.vcpu(0, allowed)
    host.stream(backend, guest)
    return backend, guest


def spinners(host, count, allowed=None):
    llcs = allowed or range(len(host.cores))
    return [host.vcpu(llcs[n % len(llcs)], allowed, load=1) for n in range(count)]


@pytest.mark.parametrize("pinned", [True, False], ids=["pinned", "free"])
@pytest.mark.parametrize("cores", [2, 8])
def test_a_new_home_is_away_from_a_cpu_bound_vcpu(cores, pinned):
    with Host([cores] * 2) as host:
        host.vcpu(0, [0] if pinned else None, load=1)
        vcpus = stream(host)
        assert host.run(1000).homes(*vcpus) == [1, 1]


@pytest.mark.parametrize(("cores", "hogs"), [(2, 1), (8, 3)])
def test_a_home_moves_when_cpu_bound_vcpus_are_pinned_there(cores, hogs):
    with Host([cores] * 2) as host:
        vcpus = stream(host)
        (home,) = set(host.run(5000).homes(*vcpus))
        spinners(host, hogs, [home])
        assert host.run(5000).homes(*vcpus) == [1 - home] * 2


def test_so_does_a_home_with_two_equal_backends():
    with Host([2, 2]) as host:
        backends, guest = host.domain(0, 0), host.vcpu(0)
        for backend in backends:
            host.stream(backend, guest, loads=(0.05, 0.05))
        (home,) = set(host.run(5000).homes(guest, *backends))
        spinners(host, 1, [home])
        assert host.run(10_000).homes(guest, *backends) == [1 - home] * 3
        assert host.run(10_000).changes == 0


def test_a_guest_does_not_join_a_backend_whose_llc_is_taken():
    with Host([2, 2]) as host:
        spinners(host, 1, [0])
        backend, guest = host.vcpu(0, [0]), host.vcpu(1)
        host.stream(backend, guest, loads=(0.6, 0.6))
        outcome = host.run(10_000)
        assert outcome[guest].changes == 0 and outcome.refusals == {"capacity": 1}


def test_cpu_bound_vcpus_that_can_leave_take_no_room():
    with Host([4] * 3) as host:
        for _ in range(3):
            host.vcpu(0, load=1)
        backend, guest = host.vcpu(0, [0]), host.vcpu(1)
        host.stream(backend, guest, loads=(0.9, 0.9))
        assert host.run(1000).homes(backend, guest) == [0, 0]


@pytest.mark.parametrize("cores", [2, 8, 64])
def test_homes_go_when_the_host_fills_and_return_when_it_empties(cores):
    with Host([cores] * 2) as host:
        vcpus = stream(host)
        for _ in range(5):
            assert host.run(2500).pairs == 1
            busy = spinners(host, 2 * cores + 2)
            outcome = host.run(1500)
            assert outcome.homes(*vcpus) == [None] * 2 and outcome.refusals["capacity"]
            for vcpu in busy:
                host.destroy(vcpu.domid)


def test_a_short_rush_costs_no_home():
    with Host([8, 8]) as host:
        stream(host)
        host.run(10_000)
        for _ in range(10):
            busy = spinners(host, 18)
            assert host.run(200).changes == 0
            for vcpu in busy:
                host.destroy(vcpu.domid)
            assert host.run(2000).pairs == 1


def test_a_new_burst_on_a_saturated_host_is_not_moved_in_vain():
    with Host([2, 2]) as host:
        spinners(host, 6)
        host.stream(host.vcpu(0), host.vcpu(1), on=1000, off=6000)
        outcome = host.run(60_000)
        assert outcome.changes == 0 and outcome.refusals["capacity"]


@pytest.mark.parametrize("llcs", [2, 8], ids=["an LLC each", "four LLCs each"])
def test_an_idle_node_does_not_hide_a_full_one(llcs):
    with Host([8] * llcs, nodes=2) as host:
        full, idle = host.llcs_of(0), host.llcs_of(1)
        spinners(host, 9 * len(full), full)
        held, free = stream(host, full), stream(host)
        outcome = host.run(5000)
        assert outcome.homes(*held) == [None] * 2 and set(outcome.homes(*free)) <= set(idle)


def test_a_pair_may_fill_a_node_that_is_one_llc():
    with Host([2, 2], nodes=2) as host:
        backend, guest = host.vcpu(0), host.vcpu(1, [1])
        host.stream(backend, guest, loads=(0.96, 0.96))
        host.run(1000)
        outcome = host.run(30_000)
        assert (outcome.homes(backend, guest), outcome.changes) == ([1, 1], 0)
