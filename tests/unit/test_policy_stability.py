"""Once placed, vCPUs stay put under steady, noisy and bursty traffic."""

import pytest

from policy.simulator import Host

MINUTE = 60_000


def restless(cores: list[int], seed: int = 1, followers: int = 4) -> Host:
    """Loads are noisy and higher while a pair is apart, and vCPUs with no home wander."""
    return Host(cores, threads=2, seed=seed, followers=followers, noise=40, apart=30, drift=20)


@pytest.mark.parametrize("load", [0.1, 0.3, 0.42, 0.45, 0.5, 0.57, 0.62, 0.7, 0.95])
def test_steady_pairs_settle_whatever_their_load(load: float) -> None:
    """Two pairs fill an LLC to its limit for newcomers at 0.5, and for residents at 0.625."""
    with restless([2, 2]) as host:
        for backend in host.domain(0, 0, 0, 0):
            host.stream(backend, host.vcpu(1), 300, (load, load))
        host.run(MINUTE // 2)
        outcome = host.run(2 * MINUTE)
        # The heaviest leave the host no time to spare.
        assert (outcome.pairs >= 2 or load > 0.9) and outcome.changes == 0


@pytest.mark.parametrize("in_phase", [True, False], ids=["in phase", "out of phase"])
@pytest.mark.parametrize(
    ("on", "off"), [(30, 30), (100, 100), (100, 400), (300, 1500), (1000, 1000), (3000, 1800)]
)
@pytest.mark.parametrize("shape", ["a backend each", "one backend", "too many followers"])
def test_bursts_within_the_expiry_move_nothing(
    shape: str, on: int, off: int, in_phase: bool
) -> None:
    with restless([4] * 4) as host:
        backends = host.domain(*[0] * 6) if shape == "a backend each" else [host.vcpu(0)] * 6
        for n, backend in enumerate(backends[: 3 if shape == "one backend" else 6]):
            delay = 0 if in_phase else n * (on + off) // 6
            host.stream(backend, host.vcpu(1), 1000, (0.15, 0.4), on=on, off=off, delay=delay)
        host.run(MINUTE // 2)
        outcome = host.run(MINUTE)
        assert outcome.pairs >= 3 and outcome.changes == 0


@pytest.mark.parametrize("off", [2500, 6000])
def test_bursts_beyond_the_expiry_cost_one_home_each(off: int) -> None:
    with restless([4] * 4) as host:
        backend, guest = host.vcpu(0), host.vcpu(1)
        host.stream(backend, guest, on=1000, off=off)
        outcome = host.run(20 * (1000 + off) - 100)
        assert outcome[backend].changes == outcome[guest].changes == 2 * 20


@pytest.mark.parametrize("seed", range(3))
def test_equal_rivals_for_a_backend_do_not_take_turns(seed: int) -> None:
    with restless([4, 4], seed) as host:
        backend = host.vcpu(0)
        for llc in (0, 1):
            host.stream(backend, host.vcpu(llc, [llc]), loads=(0.11, 0.2))
        host.run(5000)
        outcome = host.run(2 * MINUTE)
        assert (outcome.pairs, outcome.changes) == (1, 0)


def test_a_guest_with_two_backend_vcpus_does_not_unsettle_their_followers() -> None:
    with restless([4, 4], followers=1) as host:
        first, second = host.domain(0, 0)
        guest = host.vcpu(1)
        host.stream(first, guest, loads=(0.12, 0.1))
        host.stream(second, guest, loads=(0.12, 0.1))
        host.stream(first, host.vcpu(1), 750, (0.03, 0.1), delay=1000)
        host.run(5000)
        outcome = host.run(2 * MINUTE)
        assert outcome.pairs >= 1 and outcome.changes == 0


@pytest.mark.parametrize(("delay", "pairs"), [(0, 1), (3000, 2)], ids=["newcomer", "resident"])
def test_a_resident_may_fill_an_llc_further_than_a_newcomer(delay: int, pairs: int) -> None:
    with Host([2, 2], threads=2) as host:
        first, second = host.domain(0, 0, allowed=[0])
        host.stream(first, host.vcpu(1), loads=(0.65, 0.65))
        host.run(2000)
        # The second pair brings the LLC to 110%, from the start or once it is at home.
        guest = host.vcpu(1)
        host.stream(second, guest, 300, (0.1, 0.1))
        host.stream(second, guest, 300, (0.3, 0.4), delay=delay)
        assert host.run(20_000).pairs == pairs


@pytest.mark.parametrize("spell", [100, 500, 1000, 1500])
def test_guests_that_flood_by_turns_move_a_backend_at_most_every_3_s(spell: int) -> None:
    with restless([4, 4]) as host:
        backend = host.vcpu(0)
        for llc in (0, 1):
            host.stream(backend, host.vcpu(llc, [llc]), on=spell, off=spell, delay=llc * spell)
        host.run(10_000)
        assert host.run(MINUTE)[backend].switches <= (MINUTE // 3000 if spell >= 1000 else 0)
