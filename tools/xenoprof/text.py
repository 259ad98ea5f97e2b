"""Names come from guests and from files, so they are made harmless before they are shown."""

import sys


def printable(text: str) -> str:
    """Spell out whatever a terminal would obey, hide or fail to encode."""
    return text if text.isprintable() else "".join(map(_spell, text))


def say(message: str) -> None:
    print(f"xenoprof: {printable(message)}", file=sys.stderr)


def _spell(character: str) -> str:
    if character.isprintable():
        return character
    if "\udc80" <= character <= "\udcff":  # how Python carries a byte that is not UTF-8
        return f"\\x{ord(character) & 0xFF:02x}"
    return character.encode("unicode_escape").decode()


def valid(text: str) -> str:
    """Spell out only what UTF-8 cannot hold, for JSON, which escapes the rest itself."""
    return "".join(_spell(each) if "\ud800" <= each <= "\udfff" else each for each in text)


def table(rows: list[list[str]], numbers: int) -> str:
    """The first `numbers` columns to the right, and the names after them to the left."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    aligners = [str.rjust] * numbers + [str.ljust] * (len(widths) - numbers)
    lines = (zip(aligners, row, widths, strict=True) for row in cells)
    return "\n".join(
        "  ".join(align(cell, width) for align, cell, width in line).rstrip() for line in lines
    )
