"""Reading the FORWARD chain from what iptables-save prints."""

import re

from .rules import ACCEPT, DROP, GOTO, JUMP, RETURN, Hook, Rule

WORD = re.compile(r'"(?:\\.|[^"\\])*"|\S+')
TARGETS = {"ACCEPT": ACCEPT, "DROP": DROP, "REJECT": DROP, "RETURN": RETURN}
QUEUES = ("QUEUE", "NFQUEUE")


def _rule(text: str) -> Rule:
    rule, words, among = Rule(), iter(WORD.findall(text)), True
    for word in words:
        if word in ("-j", "-g"):
            rule.target = next(words)
            # A target that decides nothing, such as LOG, is like a jump to an empty chain.
            rule.verdict = TARGETS.get(rule.target, JUMP if word == "-j" else GOTO)
            if rule.target in QUEUES:
                rule.verdict, rule.conditional = ACCEPT, True
            break
        if word in ("-i", "-o"):
            rule.interfaces.append(([re.sub(r"\+$", "*", next(words))], among))
        elif word in ("--ctstate", "--state"):
            rule.require_state(next(words).split(","), among)
        elif word == "--physdev-is-bridged":
            rule.matches_new &= among
        elif word in ("-m", "--comment"):
            next(words)
        elif word != "!":
            rule.conditional = True
        among = word != "!"
    return rule


def parse(saved: str, program: str, family: str) -> list[Hook]:
    """`saved` is of the table `filter` alone."""
    chains: dict[str, list[Rule]] = {}
    for chain, text in re.findall(r"^-A (\S+)(.*)", saved, re.MULTILINE):
        chains.setdefault(chain, []).append(_rule(text))
    return [
        Hook(program, family, "filter", "FORWARD", "forward", policy.lower(), chains)
        for policy in re.findall(r"^:FORWARD (ACCEPT|DROP)", saved, re.MULTILINE)
    ]
