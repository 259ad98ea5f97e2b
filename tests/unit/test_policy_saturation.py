"""On a host with no idle CPU, a home needs a core for each of its vCPUs."""

import pytest

from policy.simulator import Host


def stream(host):
    (interrupt, backend), guest = host.domain(0, 0), host.vcpu(1)
    host.stream(interrupt, backend)
    host.stream(backend, guest)
    return interrupt, backend, guest


def spinners(host, count):
    return [host.vcpu(0, load=1) for _ in range(count)]


@pytest.mark.parametrize(
    ("cores", "busy", "homed"),
    [(2, 2, 3), (2, 5, 0), (3, 7, 2), (4, 9, 3), (8, 40, 3)],
)
def test_a_stream_beside_busy_guests_is_at_home_as_far_as_it_has_cores(cores, busy, homed):
    with Host([cores] * 2) as host:
        spinners(host, busy)
        vcpus = stream(host)
        host.run(5000)
        outcome = host.run(60_000)
        assert sum(home is not None for home in outcome.homes(*vcpus)) == homed
        assert outcome.changes == 0 and outcome[vcpus[2]].active


def test_homes_go_when_the_host_fills_and_return_when_it_empties():
    with Host([2, 2]) as host:
        vcpus = stream(host)
        assert host.run(10_000).pairs == 1
        busy = spinners(host, 5)
        outcome = host.run(1000)
        assert outcome.homes(*vcpus) == [None] * 3 and outcome.refusals["capacity"]
        host.run(10_000)
        for vcpu in busy:
            host.destroy(vcpu.domid)
        assert set(host.run(2500).homes(*vcpus)) in ({0}, {1})


def test_a_short_rush_costs_no_home():
    with Host([2, 2]) as host:
        stream(host)
        host.run(10_000)
        for _ in range(10):
            busy = spinners(host, 5)
            assert host.run(400).changes == 0
            for vcpu in busy:
                host.destroy(vcpu.domid)
            assert host.run(2000).pairs == 1


def test_long_rushes_do_not_lengthen_the_wait_for_a_home():
    with Host([2, 2]) as host:
        stream(host)
        for _ in range(10):
            assert host.run(2500).pairs == 1
            busy = spinners(host, 5)
            assert host.run(1000).pairs == 0
            for vcpu in busy:
                host.destroy(vcpu.domid)


def test_a_new_burst_on_a_saturated_host_is_not_moved_in_vain():
    with Host([2, 2]) as host:
        spinners(host, 5)
        host.stream(host.vcpu(0), host.vcpu(1), on=1000, off=6000)
        host.run(6000)
        outcome = host.run(60_000)
        assert outcome.changes == 0 and outcome.refusals["capacity"]


def test_groups_together_may_take_nine_cores_of_ten():
    with Host([10, 10]) as host:
        spinners(host, 40)
        for guests in (3, 4):
            backend = host.vcpu(0)
            for _ in range(guests):
                host.stream(backend, host.vcpu(0, [0]), loads=(0.1, 0.1))
        assert host.run(10_000).pairs == 7


@pytest.mark.parametrize(("was_saturated", "pairs"), [(False, 1), (True, 0)])
def test_a_little_idle_time_changes_nothing(was_saturated, pairs):
    """The stream and its neighbours leave 0.4 of a CPU."""
    with Host([2, 2]) as host:
        for _ in range(4):
            host.vcpu(0, load=0.7)
        stream(host)
        extra = spinners(host, was_saturated)
        host.run(10_000)
        for vcpu in extra:
            host.destroy(vcpu.domid)
        outcome = host.run(60_000)
        assert (outcome.pairs, outcome.changes) == (pairs, 0)


def test_a_group_keeps_the_only_llc_that_is_in_use():
    with Host([0, 2]) as host:
        spinners(host, 5)
        vcpus = stream(host)
        assert host.run(10_000).homes(*vcpus) == [1, 1, 1]
