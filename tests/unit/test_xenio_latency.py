"""Percentiles and stages, against plain arithmetic on every sample."""

import math
import random
from itertools import accumulate

import pytest

from xenio.latency import Histogram, Path
from xenio.samples import HOST, NIC

GUEST = 3


def summary(values):
    histogram = Histogram()
    for value in values:
        histogram.add(value)
    return histogram.summary()


@pytest.mark.parametrize("seed", range(40))
def test_a_percentile_is_under_one_percent_below_the_true_one(seed):
    rng = random.Random(seed)
    values = [int(2 ** rng.uniform(-1, 40)) for _ in range(rng.choice([1, 2, 10, 100, 101, 3000]))]
    found, ordered = summary(values), sorted(values)
    assert (found["count"], found["max_ns"]) == (len(values), ordered[-1])
    for percent in (50, 90, 99):
        true = ordered[math.ceil(len(values) * percent / 100) - 1]
        assert 0.99 * true <= found[f"p{percent}_ns"] <= true


def test_small_values_are_exact():
    expected = {"count": 100, "p50_ns": 50, "p90_ns": 90, "p99_ns": 99, "max_ns": 100}
    assert summary(range(1, 101)) == expected


def test_memory_does_not_grow_with_the_samples():
    rng, histogram = random.Random(0), Histogram()
    for _ in range(50_000):
        histogram.add(int(2 ** rng.uniform(10, 20)))
    assert len(histogram.counts) <= 10 * 128


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(
    ("source", "target", "first", "names"),
    [
        (NIC, GUEST, 0, "nic bridge queue copy notify"),
        (GUEST, GUEST + 1, 0, "fetch bridge queue copy notify"),
        (HOST, GUEST, 2, "queue copy notify"),
        (GUEST, NIC, 0, "fetch bridge queue"),
    ],
)
def test_each_stage_gets_its_own_times_and_none_of_a_bad_sample(seed, source, target, first, names):
    rng, path = random.Random(seed), Path(source, target)
    names, good = names.split(), []
    spoiled = {"unfinished": 0, "frozen": 0, "backwards": 0, "unstamped": 0}
    for _ in range(200):
        times = [rng.randrange(1, 10 ** (3 + stage)) for stage in range(len(names))]
        stamps = list(accumulate(times, initial=rng.randrange(1, 2**62)))
        fate, at = rng.choice([*spoiled, "good", "good"]), rng.randrange(len(names))
        if fate == "good":
            good.append([*times, sum(times)])
        else:
            spoiled[fate] += 1
        if fate == "unfinished":
            stamps[at + 1 :] = [0] * (len(names) - at)
        elif fate == "frozen":
            stamps[at] = stamps[at + 1]
        elif fate == "backwards":
            stamps[at] = stamps[at + 1] + 1
        elif fate == "unstamped":
            stamps[at] = 0
        path.add(([0] * first + stamps + [0, 0])[:6], 2)

    columns = map(summary, zip(*good, strict=True))
    assert path.stages() == dict(zip([*names, "total"], columns, strict=True))
    assert (path.packets, path.frames) == (len(good), 2 * len(good))
    assert (path.unfinished, path.frozen) == (spoiled["unfinished"], spoiled["frozen"])
    assert path.invalid == spoiled["backwards"] + spoiled["unstamped"]
