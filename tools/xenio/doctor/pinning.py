"""Affinities that leave a guest and dom0 no LLC in common."""

from collections.abc import Iterator

from ..advice import Fix, listed
from ..table import format_cpus
from ..text import shell
from ..xenctrl import Affinity
from .finding import PROBLEM, Facts, Finding


def _affinities(facts: Facts, online: set[int]) -> dict[int, dict[int, Affinity]]:
    """Of dom0's vCPUs, and of those of the guests that have a vif. Offline ones are left out."""
    control, wanted = facts.host.open_control(), {0, *facts.vifs.values()}
    found: dict[int, dict[int, Affinity]] = {domid: {} for domid in wanted}
    for domid, domain in control.domains().items():
        for vcpu in range(domain.vcpus if domid in wanted else 0):
            if control.vcpu(domid, vcpu) and (masks := control.affinity(domid, vcpu)):
                found[domid][vcpu] = Affinity(masks.hard & online, masks.soft & online)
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

    domains = _affinities(facts, set(llc_of))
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
