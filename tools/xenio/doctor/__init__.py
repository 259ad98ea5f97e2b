"""`xenio doctor`: what is costing this host speed or safety, and how to fix it."""

import json
from collections.abc import Collection, Iterator

from .. import XenioError
from ..advice import paragraph
from ..host import Host
from . import features, firewall, offloads, pinning, settings_file, software
from .finding import FINDINGS, NOTE, PROBLEM, Facts, Finding

FORMAT = 1
CHECKS = {
    "the hypervisor": software.hypervisor,
    "Xen's age": software.age,
    "the modules": software.modules,
    "the fast paths": features.paths_built_off,
    "the firewall": firewall.check,
    "the settings file": settings_file.check,
    "the settings": features.switches,
    "the scheduler": features.scheduler,
    "the bridges": features.bridges,
    "pinning": pinning.splits,
    "offloads": offloads.check,
}
IDS = list(FINDINGS)


def _examine(facts: Facts) -> Iterator[Finding]:
    for subject, check in CHECKS.items():
        try:
            yield from check(facts)
        except (XenioError, OSError) as error:
            # Without the hypervisor's tables, most other checks pass for want of facts.
            level = PROBLEM if check is software.hypervisor else NOTE
            yield Finding("unchecked", level, f"Could not check {subject}: {error}.")


def _to_text(finding: Finding) -> str:
    title = f"{finding.level.capitalize()}: {finding.id}"
    lead = "To fix it:" if finding.level == PROBLEM else "To change that:"
    return paragraph(title, finding.text, lead, finding.fixes)


def run(host: Host, ignored: Collection[str], as_json: bool) -> int:
    if unknown := sorted(set(ignored) - set(IDS)):
        raise XenioError(f"unknown finding {unknown[0]!r}; the findings are {', '.join(IDS)}")
    host.require_dom0()
    findings = [each for each in _examine(Facts(host)) if each.id not in ignored]
    findings.sort(key=lambda each: each.level != PROBLEM)
    problems = sum(each.level == PROBLEM for each in findings)
    if as_json:
        rows = [f._asdict() | {"fixes": [fix._asdict() for fix in f.fixes]} for f in findings]
        print(json.dumps({"version": FORMAT, "problems": problems, "findings": rows}))
    else:
        summary = f"{problems or 'No'} problem{'s' * (problems != 1)} found."
        print(*map(_to_text, findings), summary, sep="\n\n")
    return 1 if problems else 0
