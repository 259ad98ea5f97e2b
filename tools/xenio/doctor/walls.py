"""Chains that drop guests' new connections: by mistake, or as a filter at work."""

from collections.abc import Iterator

from ..advice import Fix
from ..text import shell
from .finding import NOTE, PROBLEM, Facts, Finding
from .rules import DROP, FORWARDING, Hook, fate
from .ruleset import PLAIN_NAME, Ruleset


def _accept(hook: Hook, bridge: str, first: bool) -> str | None:
    """A command that adds a rule for the bridge's own traffic, before the others or after."""
    if not all(map(PLAIN_NAME.fullmatch, (hook.table, hook.chain, bridge))):
        return None
    add = ("-I" if first else "-A", hook.chain)
    if hook.program != "nft":
        table = ("-t", hook.table) * (hook.table != "filter")
        return shell(hook.program, *table, *add, "-i", bridge, "-o", bridge, "-j", "ACCEPT")
    side = "in" if hook.hook == "prerouting" else "out"
    if hook.family != "bridge":
        match = f'iifname "{bridge}" oifname "{bridge}"'
    elif hook.table in ("filter", "nat") and hook.chain == hook.hook.upper():
        # These are ebtables's, which cannot read a table once nft has written to it.
        rule = (f"--logical-{side}", bridge, "-j", "ACCEPT")
        return shell("ebtables-nft", "-t", hook.table, *add, *rule)
    else:
        match = f'meta {side[0]}brname "{bridge}"'
    where = f"{hook.family} {hook.table} {hook.chain}"
    return shell("nft", f"{'insert' if first else 'add'} rule {where} {match} accept")


def _opening(hook: Hook, bridge: str, first: bool) -> tuple[Fix, ...]:
    """Nothing, if it would take frames away from a rule that has work to do."""
    rules = hook.rules(bridge)
    if first and any(
        rule.verdict == DROP and (rule.conditional or rule.by_state) for rule in rules
    ):
        return ()
    how = "ahead of its rules" if first else "unless an earlier rule drops it"
    caution = f"This weakens the firewall: the chain will accept all that {bridge} forwards, {how}."
    command = _accept(hook, bridge, first)
    return (Fix(command, caution),) if command else ()


def _drops(facts: Facts, hook: Hook, bridge: str) -> Iterator[Finding]:
    end = fate(hook.chains, hook.chain, bridge)
    if not end.drops(hook.policy):
        return
    text = f"{hook} drops guests' new connections across {bridge}"
    why = " br_netfilter shows it bridged frames." * (hook.family != "bridge")
    walls = (rule for rule in hook.rules(bridge) if rule.verdict == DROP and not rule.conditional)
    if end.some_accepted:
        text += ", except those that its rules accept."
    elif any(rule.matches_new and rule.devices() for rule in walls):
        text += ", by a rule for that bridge."
    elif not facts.vifs.keys() & facts.host.devices.hardware_below(bridge):
        # Anti-spoofing looks like this until a vif's script has added its rules.
        text += ", unless a rule is added for each guest that starts there."
    else:
        fixes = _opening(hook, bridge, first=bool(end.verdict))
        yield Finding("firewall-drops", PROBLEM, f"{text}, every one of them.{why}", fixes)
        return
    yield Finding("firewall-drops", NOTE, text + why)


def check(facts: Facts, ruleset: Ruleset) -> Iterator[Finding]:
    for hook in ruleset.hooks:
        if hook.hook in (FORWARDING if hook.family == "bridge" else ["forward"]):
            for bridge in facts.bridges:
                if ruleset.sees(hook, bridge):
                    yield from _drops(facts, hook, bridge)
