"""Tables of text."""

from collections.abc import Sequence


def align(table: Sequence[Sequence[str]]) -> str:
    """The first column to the left, the others to the right. An empty row is a blank line."""
    widths = [max(map(len, column)) for column in zip(*filter(None, table), strict=True)]
    return "\n".join(
        "  ".join(
            cell.rjust(widths[column]) if column else cell.ljust(widths[0])
            for column, cell in enumerate(row)
        )
        for row in table
    )
