"""The entry point: every failure ends as one line and a status."""

import os
import sys

from . import XenoprofError, cli
from .text import say


def run(arguments: list[str]) -> int:
    try:
        status = cli.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        _settle_output()
        return 1
    except XenoprofError as error:
        return _fail(str(error))
    except OSError as error:
        _settle_output()
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except KeyboardInterrupt:
        return 130
    return status


def _settle_output() -> None:
    """Drop what standard output will not take, or Python complains of it again at exit."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _fail(message: str) -> int:
    say(message)
    return 1


def main() -> int:
    return run(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
