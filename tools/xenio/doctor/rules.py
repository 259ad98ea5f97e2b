"""What a firewall's chain does with traffic from one port of a bridge to another.

A rule's match is judged only by its interfaces and connection states. Any other condition may or
may not hold, so the answer can be "some".
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from glob import escape
from typing import NamedTuple

ACCEPT, DROP, RETURN, JUMP, GOTO = "accept", "drop", "return", "jump", "goto"
FORWARDING = ("prerouting", "forward", "postrouting")


def fits(device: str, names: Iterable[str]) -> bool:
    return any(fnmatchcase(device, escape(name).replace("[*]", "*")) for name in names)


class Interface(NamedTuple):
    inward: bool
    """It is the one that a frame comes in by."""
    names: list[str]
    """They may end in *."""
    among: bool
    """Whether the bridge has to be among them, or not to be."""


@dataclass
class Rule:
    verdict: str | None = None
    target: str = ""
    interfaces: list[Interface] = field(default_factory=list)
    conditional: bool = False
    matches_new: bool = True
    by_state: bool = False
    acts: bool = False
    """It counts, logs, marks, translates, or has something else decide."""
    physdev: bool = False
    """It can match only a frame that br_netfilter shows it."""
    ports: list[str] = field(default_factory=list)
    """The ports of a bridge that it is for."""

    def require_state(self, states: Iterable[str], among: bool) -> None:
        named, self.by_state = {state.lower() for state in states}, True
        if named <= {"new", "established", "related", "invalid", "untracked"}:
            self.matches_new &= ("new" in named) == among
        else:
            self.conditional = True

    def is_for(self, bridge: str) -> bool:
        return all(fits(bridge, names) == among for _, names, among in self.interfaces)

    def devices(self) -> list[list[str]]:
        """For each interface that it requires, the names that will do."""
        return [names for _, names, among in self.interfaces if among]


class Way(NamedTuple):
    """What a rule, and the jumps that lead to it, ask of a frame across a bridge."""

    sides: frozenset[bool] = frozenset()
    """Those, by `inward`, on which only that bridge will do."""
    selective: bool = False

    def through(self, rule: Rule, bridge: str | None) -> "Way":
        sides = {inward for inward, names, among in rule.interfaces if among and names == [bridge]}
        return Way(self.sides | sides, self.selective or rule.conditional or rule.by_state)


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
            if not (rule.matches_new and rule.is_for(bridge)):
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

    def __str__(self) -> str:
        if self.program == "nft":
            return f"nft's chain {self.chain} in table {self.family} {self.table}"
        table = f" in table {self.table}" * (self.table != "filter")
        return f"{self.program}'s chain {self.chain}{table}"

    def is_empty(self) -> bool:
        return self.policy == ACCEPT and not self.chains.get(self.chain)

    def _ways(self, bridge: str | None) -> Iterator[tuple[Rule, Way]]:
        entries = [(self.chain, Way())]
        for chain, entry in entries:
            for rule in self.chains.get(chain, []):
                if bridge and not rule.is_for(bridge):
                    continue
                way = entry.through(rule, bridge)
                yield rule, way
                if rule.verdict in (JUMP, GOTO) and (rule.target, way) not in entries:
                    entries.append((rule.target, way))
                certain = rule.matches_new and not (rule.conditional or rule.by_state)
                if bridge and certain and rule.verdict not in (None, JUMP):
                    break

    def rules(self, bridge: str | None = None) -> list[Rule]:
        """Those that a frame across the bridge may meet and match, or else all that it leads to."""
        return [rule for rule, _ in self._ways(bridge)]

    def rules_for_bridged(self, bridge: str) -> Iterator[Rule]:
        """Those that are not for routed traffic, and do more than let the whole bridge through."""
        for rule, way in self._ways(bridge):
            chooses = way.selective and rule.verdict in (ACCEPT, RETURN)
            across = way.sides == {True, False}
            if rule.physdev or (across and (rule.verdict == DROP or rule.acts or chooses)):
                yield rule

    def has_work(self, bridge: str) -> bool:
        """Whether it is there to do something about frames across the bridge.

        IP's chains are mostly for what dom0 routes, so NAT or a bare policy there is no sign.
        """
        rules = self.rules(bridge)
        own = self.family == "bridge" or any(rule.physdev for rule in rules)
        if any(rule.verdict == DROP for rule in rules):
            return True
        if any(rule.acts for rule in rules) and (own or self.hook == "forward"):
            return True
        chooses = own or any(rule.verdict == ACCEPT for rule in rules)
        return chooses and fate(self.chains, self.chain, bridge).drops(self.policy)
