"""What a firewall's chain does with a new connection from one port of a bridge to another.

A rule's match is judged only by its interfaces and connection states. Any other condition may or
may not hold, so the answer can be "some".
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from glob import escape
from typing import NamedTuple

ACCEPT, DROP, RETURN, JUMP, GOTO = "accept", "drop", "return", "jump", "goto"


@dataclass
class Rule:
    verdict: str | None = None
    target: str = ""
    interfaces: list[tuple[list[str], bool]] = field(default_factory=list)
    """Names, which may end in *, and whether the bridge has to be among them or not to be."""
    conditional: bool = False
    matches_new: bool = True

    def require_state(self, states: Iterable[str], among: bool) -> None:
        named = {state.lower() for state in states}
        if named <= {"new", "established", "related", "invalid", "untracked"}:
            self.matches_new &= ("new" in named) == among
        else:
            self.conditional = True

    def may_match(self, bridge: str) -> bool:
        return self.matches_new and all(
            any(fnmatchcase(bridge, escape(name).replace("[*]", "*")) for name in names) == among
            for names, among in self.interfaces
        )


class Fate(NamedTuple):
    verdict: str | None
    """For all that no conditional rule has taken. None if that reaches the chain's end."""
    some_accepted: bool

    def drops(self, policy: str) -> bool:
        return (policy if self.verdict in (None, RETURN) else self.verdict) == DROP


def fate(chains: dict[str, list[Rule]], start: str, bridge: str) -> Fate:
    @cache
    def walk(chain: str) -> Fate:
        accepted = returned = False
        for rule in chains.get(chain, []):
            if not rule.may_match(bridge):
                continue
            verdict = rule.verdict
            if verdict in (JUMP, GOTO):
                inner = walk(rule.target)
                accepted |= inner.some_accepted
                verdict = inner.verdict or (RETURN if rule.verdict == GOTO else None)
            if rule.conditional:
                accepted |= verdict == ACCEPT
                returned |= verdict == RETURN
            elif verdict == RETURN and chain != start:
                break
            elif verdict == DROP and returned and chain != start:
                break  # a chain that lets some return and drops the rest is a filter, not a wall
            elif verdict:
                return Fate(verdict, accepted or (verdict == DROP and returned))
        return Fate(None, accepted)

    return walk(start)


class Hook(NamedTuple):
    """A chain that the kernel calls, with the other chains of its table."""

    program: str
    """The one that manages it."""
    family: str
    table: str
    chain: str
    hook: str
    policy: str
    chains: dict[str, list[Rule]]
