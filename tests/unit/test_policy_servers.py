"""The policy on real servers under RSS, against an offline optimiser.

The simulator also fails on any link between vCPUs that have exchanged nothing.
"""

import functools
import random

import pytest

from policy import servers
from policy.simulator import FAST, Host

QUICK = {("Ryzen", 30), ("Xeon", 100), ("EPYC", 100)}
CASES = [
    (name, guests, traffic, 1)
    for name, server in servers.SERVERS.items()
    for guests in server.guests
    for traffic in servers.TRAFFIC
]
# These vary the most with the seed.
CASES += [
    (name, guests, "bursty", seed)
    for name in ("EPYC", "EPYC-512")
    for guests in servers.SERVERS[name].guests
    for seed in (2, 3)
]
UNSTEERED = "backends spread out for steering, where without it they should gather"
BURSTS = "bursts saturate a backend vCPU, which then sheds its queues"
MISSES = {
    ("EPYC", 100, "unsteered", 1): UNSTEERED,
    ("EPYC", 1000, "unsteered", 1): UNSTEERED,
    ("EPYC-512", 100, "unsteered", 1): UNSTEERED,
    ("EPYC-512", 1000, "unsteered", 1): UNSTEERED,
    ("EPYC", 100, "bursty", 3): BURSTS,
    ("EPYC", 1000, "bursty", 23): BURSTS,
    ("EPYC-512", 100, "bursty", 2): BURSTS,
    ("EPYC-512", 1000, "bursty", 3): BURSTS,
}

measure = functools.cache(servers.measure)


def cases(misses):
    for case in dict.fromkeys([*CASES, *misses]):
        marks = [] if case[:2] in QUICK else [pytest.mark.full]
        if case in misses:
            marks.append(pytest.mark.xfail(reason=misses[case], strict=True))
        yield pytest.param(case, marks=marks, id="-".join(map(str, case)))


@pytest.mark.parametrize("case", list(cases(MISSES)))
def test_it_keeps_nine_tenths_of_what_the_optimiser_does(case):
    assert measure(*case).delivered >= 0.9


@pytest.mark.parametrize("case", list(cases({})))
def test_it_settles_to_under_a_change_a_minute_for_each_home(case):
    figures = measure(*case)
    assert figures.homes > case[1] and figures.changes < 1


@pytest.mark.parametrize("case", list(cases({})))
def test_no_step_takes_200_us(case):
    assert 0 < measure(*case).cost.longest_step_us < 200


@pytest.mark.parametrize("steering", [False, True], ids=["unsteered", "steered"])
@pytest.mark.parametrize("seed", range(6))
def test_the_optimiser_finds_the_best_placement_of_a_tiny_host(seed, steering):
    pick = random.Random(seed)
    with Host([1, 2, 1], threads=4, steering=steering, flags=FAST) as host:
        backends = host.domain(0, 1)
        for _ in range(7):
            guest = host.vcpu(0, pick.choice([None, [0, 1], [0, 2]]), load=pick.uniform(0.1, 0.7))
            for backend in backends:
                size = pick.randrange(1000, 60_000)
                host.stream(backend, guest, 300, (0.02, 0.02), size=size, kind="receive")
        host.run(5000)
        best = host.optimum(effort=0)
        assert best.policys <= best.kept < 1
        assert host.optimum(effort=3000).kept == pytest.approx(best.kept, rel=0.01)
