"""`xenio ab`: run a command with features off and on by turns, and compare."""

import re
import sys
import time
from typing import NamedTuple

from .. import locks
from ..host import Host
from ..paired import alternate
from ..signals import Signals, Stopped
from .result import Result, figure
from .switches import Switches
from .workload import Workload

SIDES = ("off", "on")
# A second comparison would take the first one's `off` for the setting to go back to.
BUSY = "another `xenio ab` is running, and only one can at a time"


class Options(NamedTuple):
    command: list[str]
    pairs: int
    warm_ups: int
    settle: float
    number: re.Pattern[str] | None
    features: list[str] | None
    include_bypass: bool
    json: bool


def _say(text: str) -> None:
    print(f"xenio: {text}", file=sys.stderr, flush=True)


def _compare(switches: Switches, workload: Workload, signals: Signals, options: Options) -> Result:
    switches.take(options.features)
    for _ in range(options.warm_ups):
        _say(f"warm-up, on: {figure(workload.measure('on'))}")
    runs: tuple[list[float], list[float]] = ([], [])
    last = None
    for side in alternate(options.pairs):
        signals.check()
        if side != last:
            switches.turn(bool(side))
            last = side
        # Before every run, so that one which follows a switch is like one which does not.
        with signals.waiting():
            time.sleep(options.settle)
        runs[side].append(workload.measure(SIDES[side]))
        switches.check()
        _say(f"pair {len(runs[side])} of {options.pairs}, {SIDES[side]}: {figure(runs[side][-1])}")
    return Result(options.command, switches.features, not options.number, *runs)


def run(host: Host, options: Options) -> int:
    host.require_dom0().require_xenio()
    switches = Switches(host, options.include_bypass, _say)
    try:
        with locks.hold(host, locks.AB, BUSY), Signals() as signals:
            workload = Workload(options.command, options.number, signals)
            try:
                result = _compare(switches, workload, signals, options)
            finally:
                # First, since a command can be slow to die, and a second signal may be SIGKILL.
                stuck = switches.restore()
                workload.end()
                for complaint in stuck:
                    _say(complaint)
    except Stopped as stop:
        _say(f"stopped by {stop.signal.name}" + "; the settings are as they were" * (not stuck))
        return 128 + stop.signal
    print(result.to_json() if options.json else result.to_text())
    return 1 if stuck else 0
