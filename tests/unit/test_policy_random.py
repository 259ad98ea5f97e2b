"""Seeded random workloads, from one LLC to the largest hosts.

Most of the checking is the simulator's: see policy/invariants.c.
"""

import pytest

from policy.simulator import CHECKED, FAST, LET_GO, Host
from policy.workloads import Workload

# The cores in each LLC, the threads in each core, and the number of domains.
HOSTS = {
    "one LLC": ([4], 2, 8),
    "two cores": ([1, 1], 1, 6),
    "two sockets": ([8, 8], 2, 24),
    "chiplets": ([2] * 8, 2, 45),
    "uneven": ([8, 2, 1, 4], 1, 30),
    "256 CPUs": ([4] * 32, 2, 1000),
}
CASES = [
    pytest.param(name, seed, fill, id=f"{name}-seed {seed}-fill {fill}")
    for name in HOSTS
    for seed, fill in enumerate([1] if name == "256 CPUs" else [0.4, 0.7, 1, 2])
]


def start(name: str, seed: int, flags: str = CHECKED) -> Host:
    cores, threads, _ = HOSTS[name]
    return Host(cores, threads=threads, seed=seed, noise=40, apart=30, drift=10, flags=flags)


@pytest.mark.parametrize(("name", "seed", "fill"), CASES)
def test_rules_hold_while_domains_and_affinities_change(name: str, seed: int, fill: float) -> None:
    with start(name, seed) as host:
        domains = HOSTS[name][2]
        workload = Workload(host, seed, domains, fill, bursty=True)
        pairs = 0
        for _ in range(8 if domains == 1000 else 30):
            pairs += host.run(workload.random.choice([30, 300, 2500])).pairs
            for _ in range(1 + domains // 20):
                workload.disturb()
        # A host that is asked for all of its CPUs may be saturated throughout.
        assert (pairs == 0) == (name == "one LLC") or fill >= HOSTS[name][1]

        host.stop()
        outcome = host.run(LET_GO)
        assert outcome.tracked == 0
        assert not any(state.io or state.home is not None for state in outcome.vcpus.values())


@pytest.mark.parametrize("bursty", [False, True], ids=["steady", "bursty"])
@pytest.mark.parametrize(("name", "seed", "fill"), [c for c in CASES if "one" not in c.id])
def test_no_vcpu_bounces(name: str, seed: int, fill: float, bursty: bool) -> None:
    """To leave an LLC and come back to it takes two switches.

    With twice the load that fits, bursts coincide and cause that on about one seed in twelve.
    """
    most = 2 if bursty and fill > 1 else 1
    with start(name, seed, FAST) as host:
        domains = HOSTS[name][2]
        Workload(host, seed, domains, fill, bursty)
        host.run(10_000)
        outcome = host.run(10_000 if domains == 1000 else 60_000)
        assert any(state.io for state in outcome.vcpus.values())
        assert {v: state for v, state in outcome.vcpus.items() if state.switches > most} == {}
