"""`make soak`. Its options come from the environment."""

import os
import secrets
import signal
import sys
from collections.abc import Mapping

from xenio_build.steps import say
from xenio_lab import LabError, Options

from .run import soak

MINUTES = 60
MOST_MINUTES = 48 * 60  # each visitor's flows take new ports


def _number(given: Mapping[str, str], name: str, default: int, least: int, most: int) -> int:
    text = given.get(name) or str(default)
    if not (text.isascii() and text.isdecimal() and len(text) < 30 and least <= int(text) <= most):
        raise LabError(f"{name}={text} is not a whole number from {least} to {most}")
    return int(text)


def choices(given: Mapping[str, str]) -> tuple[Options, int, int]:
    """The host, the seed and the minutes."""
    lockdep = bool(_number(given, "LOCKDEP", 0, 0, 1))
    options = Options(debug=True, sched=given.get("SCHED") or Options.sched, lockdep=lockdep)
    seed = _number(given, "SEED", secrets.randbelow(10**6), 0, 2**64 - 1)
    return options, seed, _number(given, "MINUTES", MINUTES, 1, MOST_MINUTES)


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        report = soak(*choices(os.environ))
    except (LabError, OSError) as error:
        say(str(error))
        return 2
    except KeyboardInterrupt:
        say("interrupted")
        return 130
    print(report, flush=True)
    return 1 if report.failure else 0


if __name__ == "__main__":
    sys.exit(main())
