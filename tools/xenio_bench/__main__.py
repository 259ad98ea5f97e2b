"""`make demo` and `make bench`."""

import argparse
import os
import sys
from pathlib import Path

from xenio_lab.options import SCHEDULERS
from xenio_lab.pace import HARDWARE_RATE

from . import demo
from .command import chosen, count, status_of
from .suite import rows
from .suite.contenders import CONTENDERS
from .suite.plan import REPEATS, Choice
from .suite.run import run
from .suite.traffic import WORKLOADS

PACES = ("0.5", "1", "2")
"""Times the usual slowing of the clock."""


def _demo() -> None:
    demo.run(chosen("SCHED", SCHEDULERS))


def _bench() -> None:
    everything = chosen("FULL", ("0", "1")) == ["1"]
    names = chosen("ONLY", list(dict.fromkeys(row.name for row in rows.ROWS)))
    choice = Choice(
        names=names or [row.name for row in (rows.FULL if everything else rows.DEFAULT)],
        schedulers=chosen("SCHED", SCHEDULERS),
        workloads=chosen("WORKLOADS", list(WORKLOADS)),
        contenders=chosen("CONTENDERS", list(CONTENDERS)),
        repeats=count("RUNS", count("PAIRS", REPEATS)),
        rate=HARDWARE_RATE * float((chosen("PACE", PACES) or ["1"])[-1]),
    )
    run(choice, Path(given).absolute() if (given := os.environ.get("RESULTS")) else None)


COMMANDS = {"demo": _demo, "run": _bench}


def main() -> int:
    parser = argparse.ArgumentParser(prog="xenio_bench", description=__doc__)
    parser.add_argument("command", choices=COMMANDS)
    return status_of(COMMANDS[parser.parse_args().command])


if __name__ == "__main__":
    sys.exit(main())
