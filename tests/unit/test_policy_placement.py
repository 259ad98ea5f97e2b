"""Where the policy puts vCPUs that do I/O together, and why it sometimes will not."""

from collections import Counter

import pytest

from policy.simulator import Host


@pytest.mark.parametrize("llc", range(4))
@pytest.mark.parametrize("guests", [1, 2, 4])
def test_guests_go_to_their_backend(llc: int, guests: int) -> None:
    with Host([4] * 4) as host:
        backend = host.vcpu(llc)
        vcpus = [host.vcpu((llc + 1) % 4) for _ in range(guests)]
        for vcpu in vcpus:
            host.stream(backend, vcpu)
        outcome = host.run(1000)
        assert set(outcome.homes(backend, *vcpus)) == {llc}
        assert (outcome.pairs, outcome.changes, outcome.refusals) == (guests, 1, {})


@pytest.mark.parametrize("allowed", [[3], [2, 3]], ids=["pinned", "NUMA-bound"])
def test_the_backend_goes_to_a_guest_that_may_not_move(allowed: list[int]) -> None:
    with Host([4] * 4) as host:
        backend, guest = host.vcpu(0), host.vcpu(3, allowed)
        host.stream(backend, guest)
        assert host.run(1000).homes(backend, guest) == [3, 3]


def test_a_late_guest_joins_a_group_where_it_is() -> None:
    with Host([4] * 4) as host:
        backend, first, second = host.vcpu(2), host.vcpu(0), host.vcpu(1)
        host.stream(backend, first)
        host.run(5000)
        host.stream(backend, second)
        outcome = host.run(1000)
        assert (outcome.homes(backend, first, second), outcome[first].changes) == ([2, 2, 2], 0)


def test_one_llc_needs_no_homes_but_still_has_io() -> None:
    with Host([4]) as host:
        backend, guest = host.vcpu(0), host.vcpu(0)
        host.stream(backend, guest)
        outcome = host.run(1000)
        assert outcome[guest].active and (outcome.changes, outcome.refusals) == (0, {})


@pytest.mark.parametrize(("llcs", "groups"), [(2, 2), (4, 3), (4, 12), (32, 32), (32, 64)])
@pytest.mark.parametrize("gap", [0, 100], ids=["at once", "in turn"])
def test_independent_groups_spread(llcs: int, groups: int, gap: int) -> None:
    with Host([4] * llcs) as host:
        backends = host.domain(*[0] * groups)
        for n, backend in enumerate(backends):
            host.stream(backend, host.vcpu(0), delay=n * gap)
        outcome = host.run(1000 + groups * gap)
        homes = Counter(outcome.homes(*backends))
        assert outcome.pairs == groups
        assert (len(homes), max(homes.values())) == (min(llcs, groups), -(-groups // llcs))


def test_each_queue_pairs_with_its_own_backend_vcpu() -> None:
    with Host([2] * 4, threads=2) as host:
        backends, (*queues, spare) = host.domain(0, 1, 2, 3), host.domain(*[0] * 5, load=0.2)
        for backend, queue in zip(backends, queues, strict=True):
            host.stream(backend, queue, loads=(0.7, 0.5))
        outcome = host.run(1000)
        assert [outcome[queue].peer for queue in queues] == backends
        assert outcome.homes(*queues, spare) == [0, 1, 2, 3, None]


def test_guests_that_talk_through_a_backend_all_share_an_llc() -> None:
    with Host([4] * 4) as host:
        backends, guests = host.domain(0, 1), [host.vcpu(2), host.vcpu(3)]
        for backend, guest in zip(backends, guests, strict=True):
            host.stream(backend, guest)
        host.stream(*backends)
        assert set(host.run(3000).homes(*backends, *guests)) in ({0}, {1})


def test_a_driver_domain_is_an_anchor_and_dom0_stays_out() -> None:
    with Host([4] * 4) as host:
        dom0, guest, driver = host.vcpu(0), host.vcpu(1), host.vcpu(2)
        host.stream(dom0, driver, 5, (0, 0))
        host.stream(driver, guest)
        outcome = host.run(1000)
        assert (outcome.homes(dom0, guest, driver), outcome[guest].peer) == ([None, 2, 2], driver)


def test_the_vcpu_that_takes_the_interrupt_comes_and_goes_with_the_stream() -> None:
    with Host([4] * 4) as host:
        (interrupt, backend), guest = host.domain(0, 1), host.vcpu(2, [2])
        host.stream(interrupt, backend)
        stream = host.stream(backend, guest)
        assert host.run(1000).homes(interrupt, backend, guest) == [2, 2, 2]
        host.stop(stream)
        assert host.run(2200).homes(interrupt, backend, guest) == [None] * 3


@pytest.mark.parametrize("limit", [1, 4, 7])
def test_an_anchor_keeps_to_its_limit_of_followers(limit: int) -> None:
    with Host([8, 8], followers=limit) as host:
        backend = host.vcpu(0)
        for _ in range(8):
            host.stream(backend, host.vcpu(1), loads=(0.1, 0.1))
        outcome = host.run(10_000)
        assert (outcome.pairs, outcome.refusals) == (limit, {"followers": 8 - limit})


def test_a_much_heavier_guest_takes_a_followers_place() -> None:
    with Host([4, 4], followers=1) as host:
        backend, light, heavy = host.vcpu(0), host.vcpu(1), host.vcpu(1)
        host.stream(backend, light, 2000, (0.04, 0.04))
        assert host.run(3000).homes(light, heavy) == [0, None]
        host.stream(backend, heavy, 40_000, (0.8, 0.8))
        assert host.run(5000).homes(light, heavy) == [None, 0]


def test_groups_that_fit_nowhere_are_left_to_the_scheduler() -> None:
    with Host([2, 2], threads=2) as host:
        for backend in host.domain(0, 0, 0):
            host.stream(backend, host.vcpu(1), loads=(0.9, 0.9))
        outcome = host.run(10_000)
        assert (outcome.pairs, outcome.refusals) == (2, {"capacity": 1})


def test_one_busy_path_may_have_an_llc_a_little_too_small() -> None:
    with Host([2, 2]) as host:
        (interrupt, backend), guest = host.domain(0, 0, load=0.9), host.vcpu(1, load=0.9)
        host.stream(interrupt, backend)
        host.stream(backend, guest)
        assert host.run(10_000).homes(interrupt, backend, guest) == [0, 0, 0]


def test_a_group_takes_an_llc_that_is_large_enough() -> None:
    with Host([1, 8]) as host:
        backend, guest = host.vcpu(0), host.vcpu(0)
        host.stream(backend, guest, loads=(0.9, 0.9))
        assert host.run(10_000).homes(backend, guest) == [1, 1]


def test_a_group_that_outgrows_its_llc_moves_to_a_larger_one() -> None:
    with Host([1, 8]) as host:
        backend, guest = host.vcpu(0), host.vcpu(0)
        host.stream(backend, guest)
        assert host.run(5000).homes(backend, guest) == [0, 0]
        host.stream(backend, guest, loads=(0.7, 0.7))
        assert host.run(5000).homes(backend, guest) == [1, 1]


def test_a_group_leaves_an_llc_whose_cores_go_offline() -> None:
    with Host([4, 4]) as host:
        backend, guest = host.vcpu(0), host.vcpu(1)
        host.stream(backend, guest)
        host.run(3000)
        host.set_cores([0, 4])
        assert host.run(30).homes(backend, guest) == [1, 1]


def test_a_change_of_affinity_is_followed_at_once() -> None:
    with Host([4] * 4) as host:
        backend, guest = host.vcpu(0), host.vcpu(1)
        host.stream(backend, guest)
        host.run(500)
        for llc in (3, 1, 2):
            host.allow(guest, [llc])
            assert host.run(30).homes(backend, guest) == [llc, llc]


@pytest.mark.parametrize("victim", [0, 1], ids=["backend", "guest"])
def test_a_destroyed_domain_frees_its_partner_at_once(victim: int) -> None:
    with Host([4, 4]) as host:
        vcpus = host.vcpu(0), host.vcpu(1)
        host.stream(*vcpus)
        assert host.run(1000).pairs == 1
        host.destroy(victim)
        assert host.run(30).homes(vcpus[1 - victim]) == [None]
        assert host.run(3000)[vcpus[1 - victim]].io_periods == 0


@pytest.mark.parametrize(
    ("why", "cores", "backend_llcs", "guest_llcs", "load"),
    [
        ("off", 4, [0, 1], [], 0.2),
        ("off", 4, [], [0, 1], 0.2),
        ("affinity", 4, [0], [1], 0.2),
        ("capacity", 1, [0, 1], [0, 1], 1),
    ],
)
def test_a_lasting_refusal_is_reported_once(
    why: str, cores: int, backend_llcs: list[int], guest_llcs: list[int], load: float
) -> None:
    with Host([cores] * 2) as host:
        backend, guest = host.vcpu(0, backend_llcs), host.vcpu(1, guest_llcs)
        host.stream(backend, guest, loads=(load, load))
        outcome = host.run(10_000)
        assert (outcome.refusals, outcome.changes) == ({why: 1}, 0)


def test_a_backend_that_has_just_moved_dwells_before_it_moves_again() -> None:
    with Host([4, 4]) as host:
        backend, free, pinned = host.vcpu(0), host.vcpu(0), host.vcpu(1, [1])
        host.stream(backend, free)
        host.run(500)
        host.stream(backend, pinned)
        outcome = host.run(1500)
        assert (outcome.homes(backend, pinned), outcome.refusals) == ([0, None], {"dwell": 1})
        outcome = host.run(1000)
        assert (outcome.homes(backend, free, pinned), outcome.refusals) == ([1, 1, 1], {})
