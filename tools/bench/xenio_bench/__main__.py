"""`make demo`, `make bench` and `make dca`."""

import argparse
import json
import os
import signal
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from xenio_build.config import BUILD
from xenio_build.steps import BuildError, say, write_if_changed
from xenio_lab import LabError, Options
from xenio_lab.options import SCHEDULERS
from xenio_meter import MeterError

from . import demo
from .dca import study
from .results import FORMAT_VERSION, LEGEND, Comparison
from .scenarios import DEFAULT, SCENARIOS

PAIRS = 5


def _chosen(variable: str, choices: Sequence[str]) -> list[str]:
    names = os.environ.get(variable, "").replace(",", " ").split()
    for name in names:
        if name not in choices:
            raise LabError(f"{variable}={name} is not one of {', '.join(choices)}")
    return names


def _count(variable: str, default: int) -> int:
    text = os.environ.get(variable) or str(default)
    if not text.isdecimal() or not int(text):
        raise LabError(f"{variable}={text} is not a number above 0")
    return int(text)


def _demo() -> None:
    demo.run(_chosen("SCHED", SCHEDULERS) or [Options.sched])


def _bench() -> None:
    names = _chosen("ONLY", [scenario.name for scenario in SCENARIOS])
    everything = _chosen("FULL", ("0", "1")) == ["1"]
    named = [each for each in SCENARIOS if each.name in names]
    schedulers = _chosen("SCHED", SCHEDULERS)
    pairs = _count("PAIRS", PAIRS)
    stem = BUILD / "bench" / time.strftime("%Y%m%d-%H%M%S")
    results: list[Comparison] = []
    report = ""
    for scenario in named or (SCENARIOS if everything else DEFAULT):
        for sched in schedulers or (SCHEDULERS if everything else scenario.schedulers):
            results += scenario.run(sched, pairs)
            # Written as it goes, so that an interruption loses one scenario at most.
            stored = {"version": FORMAT_VERSION, "results": [each.to_json() for each in results]}
            report = "\n\n".join([*(each.table(intervals=True) for each in results), LEGEND]) + "\n"
            write_if_changed(stem.with_suffix(".json"), json.dumps(stored, indent=1).encode())
            write_if_changed(stem.with_suffix(".txt"), report.encode())
    print(f"\nMedians and ranges.\n\n{report}", end="", flush=True)
    say(f"this report is {stem}.txt, and each run's figures are in {stem.name}.json")


def _dca() -> None:
    everything = _chosen("FULL", ("0", "1")) == ["1"]
    study.run(
        machines=os.environ.get("MACHINES", "").replace(",", " ").split() or study.MACHINES,
        schedulers=_chosen("SCHED", SCHEDULERS) or (SCHEDULERS if everything else [Options.sched]),
        parts=_chosen("ONLY", study.PARTS) or study.PARTS,
        runs=_count("RUNS", study.FULL_RUNS if everything else study.RUNS),
        saved=Path(saved).absolute() if (saved := os.environ.get("CAPTURES")) else None,
    )


COMMANDS = {"demo": _demo, "run": _bench, "dca": _dca}


def main() -> int:
    parser = argparse.ArgumentParser(prog="xenio_bench", description=__doc__)
    parser.add_argument("command", choices=COMMANDS)
    command = COMMANDS[parser.parse_args().command]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        command()
    except (BuildError, LabError, MeterError) as error:
        say(str(error))
        return 1
    except KeyboardInterrupt:
        say("interrupted")
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
