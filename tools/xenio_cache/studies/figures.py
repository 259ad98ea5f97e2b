"""Figures from the study's stored runs."""

import statistics
from collections.abc import Callable
from typing import Any

from ..landing import PLACES

FORMAT_VERSION = 1
GUEST, HOG = "web", "hog"
TITLES = {"tcp": "Bulk TCP into a guest", "web": "nginx in a guest, driven by wrk"}

Json = dict[str, Any]
Figure = Callable[[Json], float]
"""Takes what one policy did in one run."""


def events(event: str, part: str | None = None, access: str | None = None) -> Figure:
    return lambda policy: sum(
        counts[event]
        for name, accesses in policy["events"].items()
        for kind, counts in accesses.items()
        if part in (None, name) and access in (None, kind)
    )


def cycles(part: str | None = None, late: bool = False) -> Figure:
    key = "cycles_late_prefetch" if late else "cycles"
    return lambda policy: policy[key][part] if part else sum(policy[key].values())


def policies(result: Json) -> list[str]:
    return list(result["runs"][0]["policies"])


def per_packet(result: Json, policy: str, figure: Figure) -> list[float]:
    """One value for each run."""
    return [figure(run["policies"][policy]) / run["packets"] for run in result["runs"]]


def median(result: Json, policy: str, figure: Figure) -> float:
    return statistics.median(per_packet(result, policy, figure))


def against_none(result: Json, policy: str, figure: Figure) -> float:
    """The median of the ratios within each run, where all policies saw the same accesses."""
    pairs = zip(per_packet(result, policy, figure), per_packet(result, "none", figure), strict=True)
    return statistics.median(ours / baseline for ours, baseline in pairs)


def landed(result: Json, policy: str, state: str = "running") -> dict[str, int]:
    """The guest's packets by place, over all runs."""
    counts = [run["policies"][policy]["landed"][GUEST][state] for run in result["runs"]]
    return {place: sum(each[place] for each in counts) for place in PLACES}


def share(counts: dict[str, int], *places: str) -> str:
    total = sum(counts.values())
    return f"{sum(counts[place] for place in places) / total:.1%}" if total else "-"


def label(result: Json) -> str:
    cosched = {True: ", cosched=on", False: ", cosched=off", None: ""}[result.get("cosched")]
    return f"{result['machine']}, {result['sched']}{cosched}"


def by_workload(stored: Json) -> dict[str, list[Json]]:
    groups: dict[str, list[Json]] = {}
    for result in stored["results"]:
        groups.setdefault(result["workload"], []).append(result)
    return groups
