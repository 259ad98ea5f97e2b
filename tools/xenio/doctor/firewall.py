"""What the firewall costs. A filter at work is only noted, and nothing offers to weaken it."""

from collections.abc import Iterator

from .. import XenioError
from ..advice import Fix, listed
from ..text import shell
from . import skipped, walls
from .finding import NOTE, PROBLEM, Facts, Finding
from .rules import ACCEPT, FORWARDING, Hook
from .ruleset import IP_FAMILIES, PLAIN_NAME, Ruleset

LOCK = (
    " If its rules are there to stop spoofing, script=vif-locked and ip= in each guest's vif line "
    "do that, and keep the fast path."
)


def _cost(slowed: list[str]) -> str:
    return (
        f"The cost is the bridge's fast path: every frame on {listed(slowed)} takes the slow path, "
        "as on stock Linux. xenio's other features still apply."
    )


def _needs_br_netfilter(facts: Facts, ruleset: Ruleset, hook: Hook) -> bool:
    """On any bridge, a container's too."""
    if hook.is_empty() or hook.family not in IP_FAMILIES:
        return hook.family == "arp" and not hook.is_empty()
    shown = any(ruleset.calls(hook.family, bridge) for bridge in facts.status.bridges)
    return (shown and hook.hook in FORWARDING) or any(rule.physdev for rule in hook.rules())


def _may_need_br_netfilter(facts: Facts, ruleset: Ruleset) -> bool:
    """Whether a rule would apply to some bridge's frames, if it were shown them."""
    return any(
        hook.has_work(bridge) or any(rule.devices() for rule in hook.rules(bridge))
        for hook in ruleset.hooks
        if hook.family in IP_FAMILIES and hook.hook in FORWARDING
        for bridge in facts.status.bridges
    )


def _br_netfilter(facts: Facts, ruleset: Ruleset, slowed: list[str], others: bool) -> Finding:
    """With `others`, there are rules that may yet need it, or that would keep the path slow."""
    if users := [hook for hook in ruleset.hooks if _needs_br_netfilter(facts, ruleset, hook)]:
        text = f"br_netfilter is loaded, for {listed(users)}."
    elif others or ruleset.unread or ruleset.arptables or _may_need_br_netfilter(facts, ruleset):
        text = "br_netfilter is loaded, beside other rules."
    else:
        unload = Fix(
            "rmmod br_netfilter",
            "IP rules that are added later, or are in another network namespace, will see no "
            "bridged frame. Docker and Kubernetes rely on it, and load it again.",
        )
        text = f"br_netfilter is loaded, and shows frames to no rule. {_cost(slowed)}"
        return Finding("br-netfilter", PROBLEM, text, (unload,))
    by_port = any(rule.physdev for hook in users for rule in hook.rules())
    return Finding("br-netfilter", NOTE, f"{text} {_cost(slowed)}{LOCK * by_port}")


def _bridge_tables(ruleset: Ruleset, slowed: list[str]) -> Iterator[Finding]:
    if ruleset.ebtables:
        text = f"ebtables-legacy has hooks ({listed(ruleset.ebtables)}). {_cost(slowed)}"
        yield Finding("bridge-filter", NOTE, text + LOCK)
    hooks = [hook for hook in ruleset.hooks if (hook.program, hook.family) == ("nft", "bridge")]
    for table in sorted({hook.table for hook in hooks if hook.hook in FORWARDING}):
        name = f"nft's table bridge {table}"
        if any(hook.chains or hook.policy != ACCEPT for hook in hooks if hook.table == table):
            yield Finding("bridge-filter", NOTE, f"{name} filters frames. {_cost(slowed)}{LOCK}")
        else:
            caution = "Any firewall script that adds rules to it later must make it again first."
            delete = Fix(shell("nft", "delete", "table", "bridge", table), caution)
            fixes = (delete,) if PLAIN_NAME.fullmatch(table) else ()
            yield Finding("bridge-filter", PROBLEM, f"{name} has no rules. {_cost(slowed)}", fixes)


def check(facts: Facts) -> Iterator[Finding]:
    ruleset, slowed = Ruleset(facts), facts.bridges_in("auto")
    blind = list(skipped.check(facts, ruleset))
    tables = list(_bridge_tables(ruleset, slowed)) if slowed else []
    yield from blind
    if slowed and ruleset.br_netfilter:
        filtering = any(table.level == NOTE for table in tables)
        yield _br_netfilter(facts, ruleset, slowed, others=filtering or bool(blind))
    yield from walls.check(facts, ruleset)
    yield from tables
    if ruleset.unread:
        raise XenioError("; ".join(ruleset.unread))
