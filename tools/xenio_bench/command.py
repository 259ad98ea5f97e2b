"""What the make targets that measure share: options from the environment, and how they end."""

import os
import signal
from collections.abc import Callable, Sequence

from xenio_build.steps import BuildError, say
from xenio_lab import LabError
from xenio_meter import MeterError


def chosen(variable: str, choices: Sequence[str]) -> list[str]:
    names = os.environ.get(variable, "").replace(",", " ").split()
    for name in names:
        if name not in choices:
            raise LabError(f"{variable}={name} is not one of {', '.join(choices)}")
    return names


def count(variable: str, default: int) -> int:
    text = os.environ.get(variable) or str(default)
    if not text.isdecimal() or not int(text):
        raise LabError(f"{variable}={text} is not a number above 0")
    return int(text)


def status_of(command: Callable[[], None]) -> int:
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
