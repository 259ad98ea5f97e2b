"""Reading chains from what iptables-save prints, and from ebtables's listing."""

import re
from collections.abc import Iterator

from .rules import ACCEPT, DROP, FORWARDING, GOTO, JUMP, RETURN, Hook, Interface, Rule

WORD = re.compile(r'"(?:\\.|[^"\\])*"|\S+')
TARGETS = {"ACCEPT": ACCEPT, "DROP": DROP, "REJECT": DROP, "RETURN": RETURN}
QUEUES = ("QUEUE", "NFQUEUE")
HOOKS = {hook.upper(): hook for hook in (*FORWARDING, "input")} | {"BROUTING": "prerouting"}
POLICY = re.compile(r"^:(\S+) (ACCEPT|DROP)", re.MULTILINE)
EBTABLES_CHAIN = re.compile(r"Bridge chain: (\S+), entries: \d+, policy: (\w+)")
# The options that name the bridge, and those that name its ports.
IP_DEVICES = ("-i", "-o"), ("--physdev-in", "--physdev-out")
BRIDGE_DEVICES = ("--logical-in", "--logical-out"), ("-i", "-o")


def _rule(text: str, family: str, chains: set[str]) -> Rule:
    bridges, ports = BRIDGE_DEVICES if family == "bridge" else IP_DEVICES
    rule, words, among = Rule(), iter(WORD.findall(text)), True
    for word in words:
        rule.physdev |= among and word.startswith("--physdev-")
        if word in ("-j", "-g"):
            rule.target = next(words)
            if rule.target in TARGETS:
                rule.verdict = TARGETS[rule.target]
            elif rule.target in QUEUES:
                rule.verdict, rule.conditional, rule.acts = ACCEPT, True, True
            elif word == "-g" or rule.target in chains:
                rule.verdict = JUMP if word == "-j" else GOTO
            break
        if word in bridges + ports:
            if (name := next(words)) == "!":  # where ebtables puts it
                name, among = next(words), False
            names = [re.sub(r"\+$", "*", name)]
            if word in bridges:
                rule.interfaces.append(Interface(word == bridges[0], names, among))
            else:
                rule.ports += names * among
                rule.conditional = True
        elif word in ("--ctstate", "--state"):
            rule.require_state(next(words).split(","), among)
        elif word == "--physdev-is-bridged":
            rule.matches_new &= among
        elif word in ("-m", "--comment"):
            next(words)
        elif word != "!":
            rule.conditional = True
        among = word != "!"
    rule.acts |= not rule.verdict
    return rule


def _hooks(saved: str, program: str, family: str, table: str) -> Iterator[Hook]:
    names = set(re.findall(r"^(?::|-A )(\S+)", saved, re.MULTILINE))
    chains: dict[str, list[Rule]] = {}
    for chain, text in re.findall(r"^-A (\S+)(.*)", saved, re.MULTILINE):
        chains.setdefault(chain, []).append(_rule(text, family, names))
    policies = {chain: TARGETS[policy] for chain, policy in POLICY.findall(saved)}
    for chain in policies.keys() - HOOKS:  # in ebtables, a user's chain has one too
        chains.setdefault(chain, []).append(Rule(policies[chain]))
    for chain, policy in policies.items():
        if chain in HOOKS:
            yield Hook(program, family, table, chain, HOOKS[chain], policy, chains)


def parse(saved: str, program: str, family: str) -> list[Hook]:
    parts = re.split(r"^\*(\w+)$", f"*filter\n{saved}", flags=re.MULTILINE)
    tables = zip(parts[1::2], parts[2::2], strict=True)
    return [hook for table, text in tables for hook in _hooks(text, program, family, table)]


def parse_ebtables(listing: str, program: str, table: str) -> list[Hook]:
    """From `-L`. Debian's ebtables-legacy-save asks whichever back end is the default."""
    saved, chain = [], None
    for line in listing.splitlines():
        if found := EBTABLES_CHAIN.match(line):
            chain = found[1]
            saved.append(f":{chain} {found[2]}")
        elif chain and line:
            saved.append(f"-A {chain} {line}")
    return list(_hooks("\n".join(saved), program, "bridge", table))
