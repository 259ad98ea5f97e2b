"""`xenoprof record`: everything that needs a running xenio host."""

import sys

from ..text import printable


def say(message: str) -> None:
    print(f"xenoprof: {printable(message)}", file=sys.stderr)
