"""Netfilter hooks that keep frames off the fast path, and policies that drop guests' traffic.

Asking a program about a module that is not loaded would load it, so each is asked only if it is.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

from ..sysfs import BYPASS
from ..text import shell
from . import iptables, nftables, programs
from .features import set_bridges
from .finding import NOTE, PROBLEM, Facts, Finding, Fix, listed
from .rules import ACCEPT, Hook, fate

# Each family, with its program and the list of that program's legacy tables.
IPTABLES = {"ip": ("iptables", "ip_tables_names"), "ip6": ("ip6tables", "ip6_tables_names")}
FORWARDING = ("prerouting", "forward", "postrouting")
EBTABLES = ("ebtable_filter", "ebtable_nat", "ebtable_broute")
# Rules have their own quoting and wildcards, so none is written for any other name.
PLAIN_NAME = re.compile(r"[A-Za-z_][\w.-]*", re.ASCII)


def _bypass(bridges: list[str]) -> Fix:
    return Fix(
        set_bridges(bridges, BYPASS),
        f"This weakens the firewall: what is forwarded on {listed(bridges)} will skip it, even "
        "the rules that keep guests apart or stop them spoofing.",
    )


def _words(facts: Facts, path: str) -> list[str]:
    with suppress(FileNotFoundError), open(f"{facts.host.proc}/{path}") as file:
        return file.read().split()
    return []


def _sees(facts: Facts, family: str, bridge: str) -> bool:
    """Whether that family's chains get the frames that the bridge forwards."""
    if facts.bridges[bridge] == BYPASS:
        return False
    if family == "inet":
        return any(_sees(facts, each, bridge) for each in IPTABLES)
    if family not in IPTABLES or not facts.host.kernel.has_loaded("br_netfilter"):
        return family == "bridge"
    program, _ = IPTABLES[family]
    everywhere = _words(facts, f"sys/net/bridge/bridge-nf-call-{program}") == ["1"]
    return everywhere or facts.host.kernel.bridge_calls(bridge, program)


def _iptables_hooks(facts: Facts) -> Iterator[Hook]:
    for family, (program, legacy) in IPTABLES.items():
        in_use = {
            f"{program}-nft": facts.host.kernel.has_loaded("nf_tables"),
            f"{program}-legacy": "filter" in _words(facts, f"net/{legacy}"),
        }
        if any(_sees(facts, family, bridge) for bridge in facts.bridges):
            for name in filter(in_use.get, in_use):
                with suppress(programs.NotInstalled):
                    saved = programs.output(f"{name}-save", "-t", "filter")
                    yield from iptables.parse(saved, name, family)


def _accept(hook: Hook, bridge: str, first: bool) -> str | None:
    """A command that adds a rule for the bridge's own traffic, before the others or after."""
    if not all(map(PLAIN_NAME.fullmatch, (hook.table, hook.chain, bridge))):
        return None
    add = ("-I" if first else "-A", hook.chain)
    if hook.program != "nft":
        return shell(hook.program, *add, "-i", bridge, "-o", bridge, "-j", "ACCEPT")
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


def _drops(facts: Facts, hook: Hook) -> Iterator[Finding]:
    if hook.hook not in (FORWARDING if hook.family == "bridge" else ["forward"]):
        return
    for bridge in (name for name in facts.bridges if _sees(facts, hook.family, name)):
        end = fate(hook.chains, hook.chain, bridge)
        if not end.drops(hook.policy):
            continue
        chain = f"{hook.program}'s chain {hook.chain}"
        chain += f" in table {hook.family} {hook.table}" * (hook.program == "nft")
        text = f"{chain} drops guests' new connections across {bridge}"
        text += ", except those that its rules accept." if end.some_accepted else "."
        text += " br_netfilter shows it bridged frames." * (hook.family != "bridge")
        fixes = []
        if command := _accept(hook, bridge, first=bool(end.verdict)):
            how = "ahead of its rules" if end.verdict else "unless an earlier rule drops it"
            caution = f"This weakens the firewall: the chain will accept all that {bridge} forwards"
            fixes.append(Fix(command, f"{caution}, {how}."))
        if facts.bridges[bridge] is not None:
            fixes.append(_bypass([bridge]))
        yield Finding("firewall-drops", NOTE if end.some_accepted else PROBLEM, text, tuple(fixes))


def _modules(facts: Facts, slowed: list[str]) -> Iterator[Finding]:
    where = f"every frame on {listed(slowed)} down the slow path"
    if facts.host.kernel.has_loaded("br_netfilter"):
        unload = Fix(
            "rmmod br_netfilter",
            "This weakens the firewall: iptables and nftables' IP chains will see no bridged frame "
            "on any bridge. physdev rules, Docker and Kubernetes rely on that, and load it again.",
        )
        text = f"br_netfilter is loaded, which sends {where}, whatever its sysctls say."
        yield Finding("br-netfilter", PROBLEM, text, (unload, _bypass(slowed)))
    if loaded := list(filter(facts.host.kernel.has_loaded, EBTABLES)):
        text = f"The hooks of ebtables-legacy ({listed(loaded)}) send {where}."
        yield Finding("bridge-filter", NOTE, text, (_bypass(slowed),))


def _bridge_tables(hooks: list[Hook], slowed: list[str]) -> Iterator[Finding]:
    hooks = [hook for hook in hooks if hook.family == "bridge"]
    for table in sorted({hook.table for hook in hooks if hook.hook in FORWARDING}):
        text = (
            f"nft's table bridge {table} sends every frame on {listed(slowed)} down the slow path"
        )
        if any(hook.chains or hook.policy != ACCEPT for hook in hooks if hook.table == table):
            yield Finding("bridge-filter", NOTE, f"{text}, to filter it.", (_bypass(slowed),))
        else:
            caution = "Any firewall script that adds rules to it later must make it again first."
            delete = Fix(shell("nft", "delete", "table", "bridge", table), caution)
            fixes = (delete,) if PLAIN_NAME.fullmatch(table) else ()
            yield Finding("bridge-filter", PROBLEM, f"{text}, and has no rules.", fixes)


def check(facts: Facts) -> Iterator[Finding]:
    if slowed := facts.bridges_in("auto"):
        yield from _modules(facts, slowed)
    seen = []
    for hook in _iptables_hooks(facts):
        yield from _drops(facts, hook)
        if hook.program.endswith("-nft"):
            seen.append((hook.family, hook.table, hook.chain))
    if not (facts.bridges and facts.host.kernel.has_loaded("nf_tables")):
        return
    # nft lists iptables's chains too, but cannot say what their matches are.
    hooks = nftables.parse(programs.output("nft", "--json", "list", "ruleset"))
    for hook in hooks:
        if (hook.family, hook.table, hook.chain) not in seen:
            yield from _drops(facts, hook)
    if slowed:
        yield from _bridge_tables(hooks, slowed)
