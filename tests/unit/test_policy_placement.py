"""Where the policy puts vCPUs that do I/O together, and why it sometimes will not."""

from collections import Counter

import pytest

from policy.simulator import Host


def one_home(outcome, *vcpus):
    (home,) = set(outcome.homes(*vcpus))
    assert home is not None
    return home


@pytest.mark.parametrize("llc", range(4))
@pytest.mark.parametrize("guests", [1, 2, 8])
def test_guests_go_to_their_backend(llc: int, guests: int) -> None:
    with Host([4] * 4, noise=0) as host:
        backend = host.vcpu(llc)
        vcpus = [host.vcpu((llc + 1) % 4) for _ in range(guests)]
        for vcpu in vcpus:
            host.stream(backend, vcpu, loads=(0.1, 0.2))
        outcome = host.run(1000)
        assert one_home(outcome, backend, *vcpus) == llc
        assert (outcome.pairs, outcome.changes, outcome.refusals) == (guests, 1, {})


@pytest.mark.parametrize("allowed", [[3], [2, 3]], ids=["pinned", "NUMA-bound"])
def test_the_backend_goes_to_a_guest_that_may_not_come(allowed: list[int]) -> None:
    with Host([4] * 4) as host:
        backend, guest = host.vcpu(0), host.vcpu(3, allowed)
        host.stream(backend, guest)
        assert one_home(host.run(1000), backend, guest) in allowed


def test_a_backend_takes_its_guests_along_to_one_that_may_not_come() -> None:
    with Host([4, 4]) as host:
        backend, free, pinned = host.vcpu(0), host.vcpu(1), host.vcpu(1, [1])
        host.stream(backend, free)
        assert one_home(host.run(1000), backend, free) == 0
        host.stream(backend, pinned)
        assert one_home(host.run(5000), backend, free, pinned) == 1


def test_a_late_guest_joins_the_others_where_they_are() -> None:
    with Host([4] * 4) as host:
        backend, first, second = host.vcpu(2), host.vcpu(0), host.vcpu(1)
        host.stream(backend, first)
        home = one_home(host.run(5000), backend, first)
        host.stream(backend, second)
        outcome = host.run(1000)
        assert (one_home(outcome, backend, first, second), outcome[first].changes) == (home, 0)


def test_one_llc_needs_no_homes_but_still_has_io() -> None:
    with Host([4]) as host:
        backend, guest = host.vcpu(0), host.vcpu(0)
        host.stream(backend, guest)
        outcome = host.run(1000)
        assert outcome[guest].active and (outcome.changes, outcome.refusals) == (0, {})


@pytest.mark.parametrize(("llcs", "pairs"), [(2, 2), (4, 3), (4, 12), (32, 32), (32, 64)])
@pytest.mark.parametrize("gap", [0, 100], ids=["at once", "in turn"])
def test_backends_spread(llcs: int, pairs: int, gap: int) -> None:
    with Host([4] * llcs, noise=0) as host:
        backends = host.domain(*(n % llcs // 2 for n in range(pairs)))
        for n, backend in enumerate(backends):
            host.stream(backend, host.vcpu(n % llcs), 300, (0.1, 0.1), delay=n * gap)
        outcome = host.run(1000 + pairs * gap)
        homes = Counter(outcome.homes(*backends))
        assert outcome.pairs == pairs
        assert len(homes) == min(llcs, pairs) and max(homes.values()) <= pairs // llcs + 1


def test_a_guest_with_several_queues_spans_llcs() -> None:
    with Host([2] * 4, threads=2) as host:
        backends, (*queues, spare) = host.domain(0, 1, 2, 3), host.domain(*[0] * 5, load=0.2)
        for backend, queue in zip(backends, queues, strict=True):
            host.stream(backend, queue, loads=(0.7, 0.5))
        outcome = host.run(1000)
        assert [outcome[queue].peer for queue in queues] == backends
        assert set(outcome.homes(*queues)) == {0, 1, 2, 3} and outcome[spare].home is None


@pytest.mark.parametrize("second", [3000, 100], ids=["equal", "acknowledgements"])
def test_both_backends_of_one_guest_come_to_it(second: int) -> None:
    with Host([2, 2]) as host:
        (receiving, sending), guest = host.domain(0, 1), host.vcpu(1)
        host.stream(receiving, guest, 3000, (0.5, 0.3))
        host.stream(sending, guest, second, (0.3, 0.3))
        one_home(host.run(1000), receiving, sending, guest)


def test_under_rss_a_guest_goes_to_any_backend_and_its_packets_follow() -> None:
    """Its flow arrives on the other node, and the backend on its own has never served it."""
    with Host([4] * 4, nodes=2, steering=True) as host:
        far, near = host.domain(0, 2)
        host.allow(far, [0])
        host.allow(near, [2])
        host.stream(near, host.vcpu(2))
        guest = host.vcpu(3, [2, 3])
        host.stream(far, guest, size=30_000, packets=20, kind="receive")
        host.run(5000)
        outcome = host.run(1000)
        assert (outcome[guest].peer, outcome.kept) == (near, 1)


def test_a_guest_cannot_lure_another_by_posing_as_a_backend() -> None:
    with Host([4] * 4) as host:
        dom0, poser, victim = host.vcpu(0, [0]), host.vcpu(2, [2]), host.vcpu(3, [2, 3])
        host.stream(poser, host.vcpu(2), size=30_000)
        host.stream(dom0, victim, size=30_000)
        assert host.run(10_000)[victim].changes == 0


def test_a_backend_goes_to_a_node_whose_guests_have_none() -> None:
    """No one backend has enough of the late guests to go for its own alone."""
    with Host([8] * 8, nodes=2, steering=True) as host:
        dom0 = host.domain(0, 1, 2, 3)
        for node, size in enumerate([30_000, 15_000]):
            guests = [host.vcpu(4 * node, host.llcs_of(node)) for _ in dom0]
            for backend, guest in zip(dom0, guests, strict=True):
                host.stream(backend, guest, 1000, (0.1, 0.1), size=size, kind="receive")
            outcome = host.run(10_000)
        assert outcome.pairs == 8 and host.run(5000).kept == 1


def test_guests_that_talk_through_a_backend_all_share_an_llc() -> None:
    with Host([4] * 4) as host:
        backend, (source, target) = host.vcpu(0), (host.vcpu(2), host.vcpu(3))
        host.stream(backend, target, size=30_000, kind="forward", source=source)
        one_home(host.run(1000), backend, source, target)


def test_a_driver_domain_is_followed_and_dom0_stays_out() -> None:
    with Host([4] * 4) as host:
        dom0, guest, driver = host.vcpu(0), host.vcpu(1), host.vcpu(2)
        host.stream(dom0, driver, 5, (0, 0))
        host.stream(driver, guest)
        outcome = host.run(1000)
        one_home(outcome, guest, driver)
        assert (outcome[dom0].home, outcome[guest].peer) == (None, driver)


def test_the_vcpu_that_takes_the_interrupt_comes_and_goes_with_the_stream() -> None:
    with Host([4] * 4) as host:
        (interrupt, backend), guest = host.domain(0, 1), host.vcpu(2, [2])
        host.stream(interrupt, backend)
        stream = host.stream(backend, guest)
        assert host.run(1000).homes(interrupt, backend, guest) == [2, 2, 2]
        host.stop(stream)
        assert host.run(2200).homes(interrupt, backend, guest) == [None] * 3


@pytest.mark.parametrize("nic", [0, 1])
def test_a_free_pair_goes_to_the_nics_node(nic: int) -> None:
    with Host([4] * 4, nodes=2) as host:
        (backend,), guest = host.domain(3 - 2 * nic, nic=nic), host.vcpu(3 - 2 * nic)
        host.stream(backend, guest)
        assert host.node_of(one_home(host.run(1000), backend, guest)) == nic


def test_a_guests_memory_outweighs_the_nics_node() -> None:
    with Host([4] * 4, nodes=2) as host:
        (backend,), guest = host.domain(0, nic=0), host.vcpu(2, host.llcs_of(1))
        host.stream(backend, guest)
        assert host.node_of(one_home(host.run(1000), backend, guest)) == 1


@pytest.mark.parametrize("limit", [1, 4, 7])
def test_a_backend_keeps_to_its_limit_of_followers(limit: int) -> None:
    with Host([8, 8], followers=limit) as host:
        backend = host.vcpu(0)
        for _ in range(8):
            host.stream(backend, host.vcpu(1), loads=(0.1, 0.1))
        outcome = host.run(10_000)
        assert (outcome.pairs, outcome.refusals) == (limit, {"followers": 8 - limit})


@pytest.mark.parametrize(("cores", "followers"), [(4, 1), (1, 0)], ids=["followers", "capacity"])
def test_much_more_traffic_for_its_load_takes_a_guests_place(cores: int, followers: int) -> None:
    with Host([cores] * 2, followers=followers) as host:
        backend, light, heavy = host.vcpu(0, [0]), host.vcpu(1), host.vcpu(1)
        host.stream(backend, light, 200, (0.02, 0.5))
        assert host.run(3000).homes(light, heavy) == [0, None]
        host.stream(backend, heavy, 4000, (0.1, 0.6))
        assert host.run(1000).homes(light, heavy) == [None, 0]


def test_guests_that_fit_nowhere_are_left_to_the_scheduler() -> None:
    with Host([2, 2], threads=2) as host:
        for backend in host.domain(0, 0, 1):
            host.stream(backend, host.vcpu(1), loads=(0.8, 0.8))
        host.run(10_000)
        outcome = host.run(10_000)
        assert (outcome.pairs, outcome.changes) == (2, 0)


def test_a_pair_takes_an_llc_that_is_large_enough() -> None:
    with Host([1, 8]) as host:
        backend, guest = host.vcpu(0), host.vcpu(0)
        host.stream(backend, guest, loads=(0.9, 0.9))
        assert host.run(10_000).homes(backend, guest) == [1, 1]


def test_a_pair_that_outgrows_its_llc_moves_to_a_larger_one() -> None:
    with Host([1, 8]) as host:
        backend, guest = host.vcpu(0), host.vcpu(0, [0])
        host.stream(backend, guest)
        host.run(1000)
        host.allow(guest, None)
        assert host.run(5000).homes(backend, guest) == [0, 0]
        host.stream(backend, guest, loads=(0.7, 0.7))
        assert host.run(5000).homes(backend, guest) == [1, 1]


def test_a_pair_leaves_an_llc_whose_cores_go_offline() -> None:
    with Host([4, 4]) as host:
        backend, guest = host.vcpu(0), host.vcpu(1)
        host.stream(backend, guest)
        assert host.run(3000).homes(backend, guest) == [0, 0]
        host.set_cores([0, 4])
        assert host.run(30).homes(backend, guest) == [1, 1]


def test_a_change_of_affinity_is_followed_within_two_rounds() -> None:
    with Host([4] * 4) as host:
        backend, guest = host.vcpu(0), host.vcpu(1)
        host.stream(backend, guest)
        host.run(500)
        for llc in (3, 1, 2):
            host.allow(guest, [llc])
            assert host.run(60).homes(backend, guest) == [llc, llc]


@pytest.mark.parametrize("victim", [0, 1], ids=["backend", "guest"])
def test_a_destroyed_domain_frees_its_partner_within_two_rounds(victim: int) -> None:
    with Host([4, 4]) as host:
        vcpus = host.vcpu(0), host.vcpu(1)
        host.stream(*vcpus)
        assert host.run(1000).pairs == 1
        host.destroy(victim)
        assert host.run(60).homes(vcpus[1 - victim]) == [None]
        assert host.run(3000).tracked == 0


@pytest.mark.parametrize(
    ("why", "cores", "backend_llcs", "guest_llcs", "load"),
    [
        ("off", 4, [0, 1], [], 0.2),
        ("off", 4, [], [0, 1], 0.2),
        ("affinity", 4, [0], [1], 0.2),
        ("capacity", 1, [0, 1], [0, 1], 0.8),
    ],
)
def test_a_lasting_refusal_is_reported_once(
    why: str, cores: int, backend_llcs: list[int], guest_llcs: list[int], load: float
) -> None:
    with Host([cores] * 2) as host:
        backend, guest = host.vcpu(0, backend_llcs), host.vcpu(1, guest_llcs)
        host.stream(backend, guest, loads=(load, load))
        outcome = host.run(10_000)
        assert (outcome.refusals, outcome[guest].changes) == ({why: 1}, 0)


@pytest.mark.parametrize("cores", [2, 8])
def test_guests_that_have_fallen_silent_make_room_for_the_next(cores: int) -> None:
    with Host([cores] * 2, noise=30) as host:
        backend = host.vcpu(0, [0])
        guests = [host.domain(*[1] * (cores - 1)) for _ in range(4)]
        loads = (0.7 / (cores - 1), 0.95)
        for guest in guests * 2:
            flows = [host.stream(backend, v, 3000, loads, size=1500) for v in guest]
            host.run(400)
            assert host.run(400).kept > 0.95
            host.stop(*flows)
