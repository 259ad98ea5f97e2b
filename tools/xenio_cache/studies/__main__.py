"""`make dca`, whose options come through the environment."""

import os
import sys
from pathlib import Path

from xenio_bench.command import chosen, count, status_of
from xenio_lab import Options
from xenio_lab.options import SCHEDULERS

from . import study


def _dca() -> None:
    everything = chosen("FULL", ("0", "1")) == ["1"]
    study.run(
        machines=os.environ.get("MACHINES", "").replace(",", " ").split() or study.MACHINES,
        schedulers=chosen("SCHED", SCHEDULERS) or (SCHEDULERS if everything else [Options.sched]),
        parts=chosen("ONLY", study.PARTS) or study.PARTS,
        runs=count("RUNS", study.FULL_RUNS if everything else study.RUNS),
        saved=Path(saved).absolute() if (saved := os.environ.get("CAPTURES")) else None,
    )


if __name__ == "__main__":
    sys.exit(status_of(_dca))
