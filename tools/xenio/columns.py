"""Text in a terminal's columns: how wide it is, and tables of it.

The tabulate library takes 20 times as long, and would double `xenio status` with 1,000 guests.
"""

import unicodedata
from collections.abc import Sequence


def cells(text: str) -> int:
    """How many of a terminal's columns printable text takes."""
    if text.isascii():
        return len(text)
    spacing = (each for each in text if unicodedata.category(each) not in ("Mn", "Me"))
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in spacing)


def clip(text: str, width: int) -> str:
    text = text[:width]
    while cells(text) > width:
        text = text[:-1]
    return text


def _padded(column: Sequence[str], side: str) -> list[str]:
    pad = str.ljust if side == "<" else str.rjust
    sizes = list(map(cells, column))
    width = max(sizes)
    return [pad(text, width - size + len(text)) for text, size in zip(column, sizes, strict=True)]


def align(rows: Sequence[Sequence[str]], sides: str = "<>") -> str:
    """A table of printable text. An empty row is a blank line.

    `sides` has a < (left) or > (right) for each column. The last also serves any further ones.
    """
    columns = enumerate(zip(*filter(None, rows), strict=True))
    padded = (_padded(column, sides[min(at, len(sides) - 1)]) for at, column in columns)
    lines = map("  ".join, zip(*padded, strict=True))
    return "\n".join(next(lines).rstrip() if row else "" for row in rows)
