"""Names come from guests and from files, so they are made harmless before they are shown."""

import sys

from xenio.columns import align
from xenio.text import printable, spell


def say(message: str) -> None:
    print(f"xenoprof: {printable(message)}", file=sys.stderr)


def valid(text: str) -> str:
    """Spell out only what UTF-8 cannot hold, for JSON, which escapes the rest itself."""
    return "".join(spell(each) if "\ud800" <= each <= "\udfff" else each for each in text)


def table(rows: list[list[str]], numbers: int) -> str:
    """The first `numbers` columns to the right, and the names after them to the left."""
    return align([[printable(cell) for cell in row] for row in rows], ">" * numbers + "<")
