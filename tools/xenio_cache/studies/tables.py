"""The study's tables, for the terminal and for the page."""

import statistics
from collections.abc import Iterator, Sequence

from xenio_bench.table import Table

from . import thesis
from .comparison import tables as comparison
from .figures import (
    TITLES,
    Json,
    against_none,
    by_workload,
    cycles,
    events,
    label,
    landed,
    median,
    per_packet,
    policies,
    share,
)


def _lines(result: Json, policy: str, part: str | None, access: str | None = None) -> str:
    waited, ahead = (
        median(result, policy, events(event, part, access)) for event in ("misses", "prefetched")
    )
    return f"{waited:.2f} + {ahead:.1f}"


def _misses(workload: str, results: Sequence[Json]) -> Table:
    rows = [("Host", "policy", "NIC's lines", "domain copy", "user copy", "write-backs")]
    rows += [
        (
            label(result),
            policy,
            _lines(result, policy, None, "nic_read"),
            _lines(result, policy, "domain_copy"),
            _lines(result, policy, "user_copy"),
            f"{median(result, policy, lambda each: each['written_back']):.1f}",
        )
        for result in results
        for policy in policies(result)
    ]
    note = (
        "Modelled, for each packet that the NIC received; medians. Each pair is the misses that "
        "a core waited for, and the lines that its prefetcher fetched from beyond its LLC."
    )
    return Table(f"{TITLES[workload]}: misses", note, rows)


def _cycles(workload: str, results: Sequence[Json]) -> Table:
    rows = [("Host", "policy", "cycles", "range", "of none", "late prefetch", "of none")]
    for result in results:
        for policy in policies(result):
            runs = per_packet(result, policy, cycles())
            rows.append((
                label(result),
                policy,
                f"{statistics.median(runs):,.0f}",
                f"{min(runs):,.0f} to {max(runs):,.0f}",
                f"{against_none(result, policy, cycles()):.3f}",
                f"{median(result, policy, cycles(late=True)):,.0f}",
                f"{against_none(result, policy, cycles(late=True)):.3f}",
            ))  # fmt: skip
    note = (
        "Modelled, of the whole machine without spinning, for each packet; medians. The first "
        "figure takes every prefetch to be in time, and the late one charges each as a miss."
    )
    return Table(f"{TITLES[workload]}: cycles", note, rows)


def _landing(title: str, results: Sequence[tuple[str, Json]]) -> Table:
    rows = [("Host", "policy", "running", "in its core", "in its LLC", "waiting", "in its core")]
    for name, result in results:
        for policy in (each for each in policies(result) if each != "none"):
            running, waiting = landed(result, policy), landed(result, policy, "waiting")
            rows.append((
                name,
                policy,
                f"{sum(running.values()):,}",
                share(running, "core"),
                share(running, "core", "llc"),
                f"{sum(waiting.values()):,}",
                share(waiting, "core"),
            ))  # fmt: skip
    note = (
        "Counted: the packets that came while the guest was running, and while it was not. "
        "Modelled: the share put where the meter saw it run, then or next."
    )
    return Table(title, note, rows)


def _slowdowns(results: Sequence[Json]) -> Table:
    rows = [("Host", "work", "counter alone, s", "full model, s", "ratio")]
    for result in results:
        old, new = (statistics.median(result[key]) for key in ("counter", "full"))
        rows.append((label(result), result["work"], f"{old:.1f}", f"{new:.1f}", f"{new / old:.1f}"))
    return Table("What the full model costs", "Timed under emulation; medians.", rows)


def of_workload(workload: str, results: Sequence[Json]) -> list[Table]:
    named = [(label(result), result) for result in results]
    return [
        _misses(workload, results),
        _cycles(workload, results),
        _landing(f"{TITLES[workload]}: where packets landed", named),
    ]


def of_study(stored: Json) -> Iterator[Table]:
    """Those that belong to no one workload."""
    if rows := thesis.rows(stored):
        yield Table("Beside the thesis", thesis.NOTE, [thesis.HEADINGS, *rows], prose=True)
    if moves := stored["moves"]:
        named = [(f"{label(m)}, {'frozen' if m['frozen'] else 'live'} map", m) for m in moves]
        yield _landing("Bulk TCP after the guest has moved", named)
    if stored["slowdowns"]:
        yield _slowdowns(stored["slowdowns"])


def every(stored: Json) -> Iterator[Table]:
    for workload, results in by_workload(stored).items():
        yield from of_workload(workload, results)
    yield from of_study(stored)
    if "comparison" in stored:
        yield from comparison.every(stored["comparison"])
