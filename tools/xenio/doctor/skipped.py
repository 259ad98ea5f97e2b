"""Rules that are meant for guests' traffic, and do not get it."""

import re
from collections.abc import Iterator

from ..advice import Fix, listed, set_bridges
from ..text import shell
from .finding import PROBLEM, Facts, Finding
from .rules import DROP, FORWARDING, Hook, fits
from .ruleset import IP_FAMILIES, IPTABLES, PLAIN_NAME, Ruleset

VIF = re.compile(r"vif(\d+)\.\d+", re.ASCII)
CAUTION = "The rules then apply, and may cut guests off."


def _finding(text: str, command: str | None = None) -> Finding:
    return Finding("firewall-skipped", PROBLEM, text, (Fix(command, CAUTION),) if command else ())


def _at_work(hooks: list[Hook], bridge: str) -> list[Hook]:
    return [hook for hook in hooks if hook.hook in FORWARDING and hook.has_work(bridge)]


def _in_bypass(ruleset: Ruleset) -> Iterator[Finding]:
    for bridge in ruleset.bypassed:
        hooks = _at_work(ruleset.hooks, bridge)
        if skipped := [hook for hook in hooks if ruleset.calls(hook.family, bridge)]:
            text = f"{bridge} is in bypass, so what it forwards skips {listed(skipped)}."
            yield _finding(text, set_bridges([bridge], "auto"))


def _dormant(facts: Facts, ruleset: Ruleset) -> Iterator[Finding]:
    tables = {
        (hook.family, hook.table)
        for bridge in facts.bridges
        for hook in _at_work(ruleset.dormant, bridge)
        if ruleset.calls(hook.family, bridge)
    }
    for family, table in sorted(tables):
        text = f"nft's table {family} {table} is dormant, so its rules see no guest's frames."
        wake = shell("nft", "add", "table", family, table)
        yield _finding(text, wake if PLAIN_NAME.fullmatch(table) else None)


def _without_br_netfilter(ruleset: Ruleset, ports: dict[str, set[str]]) -> Iterator[Finding]:
    def misses(hook: Hook, bridge: str) -> bool:
        rules = hook.rules_for_bridged(bridge)
        meant = any(not r.ports or any(fits(p, r.ports) for p in ports[bridge]) for r in rules)
        return meant and hook.has_work(bridge) and not ruleset.calls(hook.family, bridge)

    for hook in (each for each in ruleset.hooks if each.family in IP_FAMILIES):
        if not (bridges := [bridge for bridge in ports if misses(hook, bridge)]):
            continue
        text = f"{hook} has rules for frames bridged by {listed(bridges)}, and sees none, since"
        if ruleset.br_netfilter:
            families = IPTABLES if hook.family == "inet" else [hook.family]
            keys = [f"net.bridge.bridge-nf-call-{IPTABLES[each][0]}" for each in families]
            command = shell("sysctl", "-w", *(f"{key}=1" for key in keys))
            yield _finding(f"{text} {keys[0]} is 0.", command)
        else:
            yield _finding(f"{text} br_netfilter is not loaded.", "modprobe br_netfilter")


def _ports_as_interfaces(facts: Facts, hook: Hook, bridged: set[str]) -> Iterator[Finding]:
    others = (facts.vifs.keys() - bridged) | facts.status.bridges.keys()
    missed = {
        vif
        for rule in hook.rules()
        if rule.verdict == DROP or rule.target in hook.chains
        for names in rule.devices()
        if not any(fits(other, names) for other in others)
        for vif in bridged
        if fits(vif, names)
    }
    if missed:
        yield _finding(
            f"{hook} has rules for {listed(sorted(missed))} that never match: to IP's chains, a "
            "bridged frame's interface is its bridge. Use physdev, or a table of the bridge family."
        )


def _stale_ports(facts: Facts, ruleset: Ruleset, ports: dict[str, set[str]]) -> Iterator[Finding]:
    """A vif's name has its guest's id in it, and so changes at each reboot."""
    rules = [rule for hook in ruleset.hooks for rule in hook.rules()]
    named = {port for rule in rules for port in rule.ports}
    for bridge, below in ports.items():
        hooks = [hook for hook in _at_work(ruleset.hooks, bridge) if ruleset.sees(hook, bridge)]
        wanted = {port for hook in hooks for rule in hook.rules(bridge) for port in rule.ports}
        parsed = filter(None, map(VIF.fullmatch, wanted - facts.vifs.keys()))
        if not (gone := {vif[0]: int(vif[1]) for vif in parsed}):
            continue
        newer = (vif for vif in below if facts.vifs.get(vif, 0) > min(gone.values()))
        if bare := sorted(vif for vif in newer if not fits(vif, named)):
            yield _finding(
                f"The firewall has rules for {listed(sorted(gone))}, now gone, and none that names "
                f"{listed(bare)} on {bridge}. A vif's name changes when its guest reboots, unless "
                "its vif line has vifname=."
            )


def check(facts: Facts, ruleset: Ruleset) -> Iterator[Finding]:
    ports = {bridge: facts.host.devices.hardware_below(bridge) for bridge in facts.bridges}
    bridged = facts.vifs.keys() & set().union(*ports.values())
    yield from _in_bypass(ruleset)
    yield from _dormant(facts, ruleset)
    yield from _without_br_netfilter(ruleset, ports)
    for hook in ruleset.hooks:
        if hook.family in IP_FAMILIES:
            yield from _ports_as_interfaces(facts, hook, bridged)
    yield from _stale_ports(facts, ruleset, ports)
