"""Affinities that leave a guest and dom0 no LLC in common."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ..table import format_cpus, parse_cpus
from ..text import shell
from . import programs
from .finding import PROBLEM, Facts, Finding, Fix, listed

# From the right, since a name may hold anything. An offline vCPU has no CPU, and does not match.
CPUS = r"(all|none|[\d,-]+)"
ROW = re.compile(rf" (\d+) +(\d+) +\d+ +\S+ +[\d.]+ +{CPUS} / {CPUS}$", re.MULTILINE | re.ASCII)


class Affinity(NamedTuple):
    hard: set[int]
    soft: set[int]

    @property
    def preferred(self) -> set[int]:
        """Xen ignores a soft affinity that lies outside the hard one."""
        return self.hard & self.soft or self.hard


def _affinities(online: set[int]) -> dict[int, dict[int, Affinity]]:
    def cpus(text: str) -> set[int]:
        return online if text == "all" else set() if text == "none" else set(parse_cpus(text))

    found: dict[int, dict[int, Affinity]] = defaultdict(dict)
    for domid, vcpu, hard, soft in ROW.findall(programs.output("xl", "vcpu-list")):
        found[int(domid)][int(vcpu)] = Affinity(cpus(hard), cpus(soft))
    return found


def _widen(dom0: list[Affinity], more: set[int], online: set[int]) -> Fix:
    """dom0 gives way, since a guest may be pinned to stay near its memory."""
    hard = more.union(*(vcpu.hard for vcpu in dom0))
    soft = more.union(*(vcpu.preferred for vcpu in dom0))
    masks = [
        "all" if hard >= online else format_cpus(sorted(hard)),
        "all" if soft == hard else format_cpus(sorted(soft)),
    ]
    caution = "This replaces the pinning of each of dom0's vCPUs. They then share CPUs with guests."
    return Fix(shell("xl", "vcpu-pin", 0, "all", *masks), caution)


def splits(facts: Facts) -> Iterator[Finding]:
    llc_of = {cpu: llc for llc, cpus in enumerate(facts.status.llcs) for cpu in cpus}
    if len(set(llc_of.values())) < 2 or not facts.vifs:
        return

    def llcs(vcpus: list[Affinity]) -> set[int]:
        return {llc_of[cpu] for vcpu in vcpus for cpu in vcpu.preferred if cpu in llc_of}

    domains = _affinities(set(llc_of))
    dom0 = list(domains[0].values())
    if not (served := llcs(dom0)):
        return
    busy = {(row["domid"], row["vcpu"]) for row in facts.status.vcpus if row["io"]}
    guests, needed = [], set()
    for domid in sorted(set(facts.vifs.values())):
        vcpus = domains[domid]
        apart = {number: vcpu for number, vcpu in vcpus.items() if not llcs([vcpu]) & served}
        # A wide guest loses nothing while its I/O stays on the vCPUs that are near dom0.
        if apart and (len(apart) == len(vcpus) or any((domid, n) in busy for n in apart)):
            guests.append(facts.name_of(domid))
            needed |= llcs(list(apart.values()))
    if not needed:
        return
    yield Finding(
        "split-pair",
        PROBLEM,
        f"Pinning keeps dom0 in LLC {listed(sorted(served))}, and {listed(guests)} in LLC "
        f"{listed(sorted(needed))}, so their packets cross between caches.",
        (_widen(dom0, {cpu for cpu in llc_of if llc_of[cpu] in needed}, set(llc_of)),),
    )
