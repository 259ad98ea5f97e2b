"""Which replays the comparison needs, and running them."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from xenio_build.steps import say
from xenio_lab import LabError

from ... import machine
from ...replay import Replayer
from ..figures import Json
from . import papers
from .measures import MACHINE, SPLIT_MACHINE, TITLES
from .sweeps import SWEEPS

FORMAT_VERSION = 1
COMBINED = ("nengine+io-aware",)


def _wanted(compared: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """Machines, workloads and policies."""
    for workload in TITLES:
        yield from ((MACHINE, workload, policies) for policies in compared)
    yield from ((SPLIT_MACHINE, "tcp", policies) for policies in compared)
    for sweep in SWEEPS:
        for series in sweep.series:
            yield from ((MACHINE, sweep.workload, each) for each in sweep.policies(series))
    for claim in papers.CLAIMS:
        yield from ((MACHINE, *each) for each in claim.replays)


def run(replayer: Replayer, captures: Mapping[str, Path]) -> Json:
    compared = [*replayer.policies(), *COMBINED]
    # Each capture comes early, so that a wrong one costs little time.
    first = [(MACHINE, workload, compared[0]) for workload in TITLES]
    wanted = list(dict.fromkeys([*first, *_wanted(compared)]))
    replays: Json = {}
    for number, (name, workload, policies) in enumerate(wanted):
        if number % 20 == 0:
            say(f"  replay {number + 1} of {len(wanted)}")
        replay = replayer.run(captures[workload], machine.load(name), policies)
        if not replay.packets:
            raise LabError(f"{captures[workload]} has no packets after its warm-up")
        replays.setdefault(name, {}).setdefault(workload, {})[policies] = replay.to_json()
    return {
        "version": FORMAT_VERSION,
        "captures": {name: str(path) for name, path in captures.items()},
        "compared": compared,
        "replays": replays,
    }
