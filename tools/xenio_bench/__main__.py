"""`make demo`, `make bench` and `make dca`."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from xenio_build.steps import BuildError, say
from xenio_lab import LabError, Options
from xenio_lab.options import SCHEDULERS
from xenio_meter import MeterError

from . import demo
from .dca import study
from .suite import rows
from .suite.contenders import CONTENDERS
from .suite.plan import REPEATS, Choice
from .suite.run import run
from .suite.traffic import WORKLOADS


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
    everything = _chosen("FULL", ("0", "1")) == ["1"]
    names = _chosen("ONLY", list(dict.fromkeys(row.name for row in rows.ROWS)))
    choice = Choice(
        names=names or [row.name for row in (rows.FULL if everything else rows.DEFAULT)],
        schedulers=_chosen("SCHED", SCHEDULERS),
        workloads=_chosen("WORKLOADS", list(WORKLOADS)),
        contenders=_chosen("CONTENDERS", list(CONTENDERS)),
        repeats=_count("RUNS", _count("PAIRS", REPEATS)),
    )
    run(choice, Path(given).absolute() if (given := os.environ.get("RESULTS")) else None)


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
