"""Comparing two contenders by runs in pairs, for `xenio ab` and the benchmark."""

import math
import statistics
from collections.abc import Sequence

# Student's t for a two-sided 95% interval, by degrees of freedom. More use the last.
T95 = (
    *(12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228),
    *(2.201, 2.179, 2.160, 2.145, 2.131, 2.120, 2.110, 2.101, 2.093, 2.086),
    *(2.080, 2.074, 2.069, 2.064, 2.060, 2.056, 2.052, 2.048, 2.045, 2.042),
)
# The normal distribution's 80th percentile: runs planned with it succeed four times in five.
POWER = 0.842


def _t95(pairs: int) -> float:
    return T95[min(pairs - 1, len(T95)) - 1]


def alternate(pairs: int) -> list[int]:
    """0 1 1 0 0 1 ...: each goes first in turn, and neighbours need no switch between them."""
    return [side for pair in range(pairs) for side in ((0, 1), (1, 0))[pair % 2]]


def _logs(before: Sequence[float], after: Sequence[float]) -> list[float]:
    return [math.log(new / old) for old, new in zip(before, after, strict=True)]


def ratio(before: Sequence[float], after: Sequence[float]) -> float:
    """The geometric mean of paired ratios. Every figure must be above 0."""
    return math.exp(statistics.mean(_logs(before, after)))


def ratio_interval(before: Sequence[float], after: Sequence[float]) -> tuple[float, float] | None:
    """The 95% interval of the geometric mean of paired ratios, where there can be one."""
    if len(before) < 2 or min(*before, *after) <= 0:
        return None
    logs = _logs(before, after)
    margin = _t95(len(logs)) * statistics.stdev(logs) / len(logs) ** 0.5
    return math.exp(statistics.mean(logs) - margin), math.exp(statistics.mean(logs) + margin)


def pairs_to_settle(before: Sequence[float], after: Sequence[float], negligible: float) -> int:
    """How many pairs, with the mean and spread of these, should give an interval that either
    leaves out 1 or lies within the factor `negligible` of it. Always more than there are."""
    logs = _logs(before, after)
    effect = abs(statistics.mean(logs))
    noise = statistics.stdev(logs) / max(effect, math.log(negligible) - effect)
    pairs = max(len(logs) + 1, int(((T95[-1] + POWER) * noise) ** 2))
    while (_t95(pairs) + POWER) * noise > pairs**0.5:
        pairs += 1
    return pairs
