"""The timetable of a soak: a pure function of its seed and length.

Lanes run side by side, so that their actions race. No two lanes change the same thing, and no
action depends on an earlier one, so every interleaving is legal. The choices within a kind of
action are dealt like a deck of cards: each comes once before any comes again.

There are only three lanes, as more would starve an emulated dom0 until Linux reported stalls.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, TypeVar

T = TypeVar("T")
Details = dict[str, Any]
Dealer = Callable[[Random], Iterator[Details]]

ROUND_SECONDS = 180
"""Each round has every kind of action once, and changes every setting."""

# These are for the lab's default host: two LLCs of two CPUs. CPU 0 cannot leave.
WIDE_MASKS = ("all", "all", "all", "0-1", "2-3", "1-2", "0,3")
MASKS = (*WIDE_MASKS, "0", "1", "2", "3")
LEAVERS = ([1], [2], [3], [2, 3], [1, 3])

# The values that each setting takes, other than its default. The bridge has actions of its own.
SETTINGS = {
    "cosched": ["off"],
    "steal": ["off"],
    "boost": ["off"],
    "cosched-rule": ["events"],
    "cosched-events": ["1", "10", "100000"],
    "cosched-followers": ["1", "4"],
    "cosched-wait-us": ["100", "1000", "30000"],
    "skip-flush": ["off"],
    "fast-rdtsc": ["off"],
    "keep-walks": ["off"],
    "halt-in-place": ["off"],
    "netback": ["off"],
    "steer": ["off"],
    "gather": ["off"],
    "quiet-tx": ["off"],
    "copy-large": ["off"],
}
LEAVES = ("pfifo", "fq_codel", "fq")
FILTERS = ("prerouting", "forward", "postrouting", "ebtables", "iptables")


@dataclass(frozen=True)
class Action:
    lane: str
    at: int
    """Seconds from the start. It begins then, or when its lane's last action has ended."""
    kind: str
    details: Details

    def may_begin(self, now: float, length: float) -> bool:
        """A lane that has fallen behind stops with the others, once it has done its first round."""
        return now < length or self.at < ROUND_SECONDS

    def __str__(self) -> str:
        return " ".join([self.kind, *(f"{key}={value}" for key, value in self.details.items())])


def _deal(random: Random, cards: Sequence[T]) -> Iterator[T]:
    while True:
        yield from random.sample(cards, len(cards))


def _choosing(**choices: Sequence[object]) -> Dealer:
    def dealer(random: Random) -> Iterator[Details]:
        decks = {name: _deal(random, cards) for name, cards in choices.items()}
        while True:
            yield {name: next(deck) for name, deck in decks.items()}

    return dealer


def _pins(random: Random) -> Iterator[Details]:
    masks = {"dom0": WIDE_MASKS, "steady": MASKS}
    while True:
        yield {
            name: [random.choice(hard), random.choice(WIDE_MASKS)] for name, hard in masks.items()
        }


def _settings(random: Random) -> Iterator[Details]:
    while True:
        keys = random.sample(list(SETTINGS), len(SETTINGS))
        halves = [{key: random.choice(SETTINGS[key]) for key in keys[half::2]} for half in (0, 1)]
        yield {"turns": halves, "seconds": random.randint(1, 4)}


def _filters(random: Random) -> Iterator[Details]:
    for rule, mode in _deal(random, list(itertools.product(FILTERS, ["auto", "bypass", "off"]))):
        yield {"rule": rule, "added_in": mode}


def _rings(random: Random) -> Iterator[Details]:
    while True:
        yield {"seed": random.getrandbits(32), "count": random.randint(2, 4)}


BRIEFLY = range(1, 7)
# For each kind: its share of a round, which is about the seconds that it takes, and its details.
LANES: dict[str, dict[str, tuple[int, Dealer]]] = {
    "guests": {
        "visit": (55, _choosing(type=["pv", "pvh", "hvm"], vcpus=[1, 2], seconds=BRIEFLY)),
        "save": (45, _choosing()),
        "migrate": (50, _choosing()),
        "balloon": (10, _choosing(mib=[8, 16, 24])),
        "replug-vif": (15, _choosing()),
        "paused-receiver": (20, _choosing(seconds=[1, 2, 3])),
        "replug-guest-vcpu": (12, _choosing(seconds=BRIEFLY)),
    },
    # A pause would look like a ring that gets no answer, so those two share a lane.
    "placement": {
        "pin": (12, _pins),
        "pause": (15, _choosing(seconds=BRIEFLY)),
        "offline": (25, _choosing(cpus=LEAVERS, seconds=BRIEFLY)),
        "cpupool": (
            30,
            _choosing(cpus=LEAVERS, sched=["credit", "credit2", "null"], seconds=BRIEFLY),
        ),
        "replug-dom0-vcpu": (20, _choosing(seconds=BRIEFLY)),
        "rings": (45, _rings),
        "flood": (25, _choosing(seconds=BRIEFLY)),
    },
    "dom0": {
        "set": (30, _settings),
        "set-domain": (
            15,
            _choosing(name=["dom0", "steady"], cosched=["on", "off", "off"], steal=["on", "off"]),
        ),
        "flutter": (15, _choosing(seconds=[1, 2, 3], poll_us=[0, 50, 500])),
        "surge": (20, _choosing(seconds=range(3, 9))),
        "profile": (35, _choosing(rate=[30, 100, 300], seconds=BRIEFLY)),
        "filter": (25, _filters),
        "shape": (20, _choosing(leaf=LEAVES, mbit=[1, 10], seconds=BRIEFLY)),
        "bridge-mode": (10, _choosing(mode=["off", "bypass"], seconds=BRIEFLY)),
        "squeeze": (40, _choosing(spare_mib=[32, 48, 80], seconds=BRIEFLY)),
    },
}
KINDS = [kind for kinds in LANES.values() for kind in kinds]


def _lane(seed: int, lane: str) -> Iterator[Action]:
    kinds, random = LANES[lane], Random(f"{seed}/{lane}")
    details = {kind: dealer(Random(f"{seed}/{kind}")) for kind, (_, dealer) in kinds.items()}
    total = sum(share for share, _ in kinds.values())
    for start in itertools.count(0, ROUND_SECONDS):
        used = 0
        for kind in random.sample(list(kinds), len(kinds)):
            yield Action(lane, start + ROUND_SECONDS * used // total, kind, next(details[kind]))
            used += kinds[kind][0]


def plan(seed: int, seconds: int) -> list[Action]:
    """In order of time. A longer plan begins with the shorter one."""
    lanes = (itertools.takewhile(lambda a: a.at < seconds, _lane(seed, lane)) for lane in LANES)
    return sorted(itertools.chain(*lanes), key=lambda action: action.at)
