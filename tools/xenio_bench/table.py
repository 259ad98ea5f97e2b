"""A table, for the terminal and for the page."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from xenio.columns import align

TEXT_WIDTH, MARKDOWN_WIDTH = 100, 110


class Table(NamedTuple):
    title: str
    note: str
    rows: Sequence[Sequence[str]]
    """The first has the headings."""
    prose: bool = False

    def markdown(self) -> str:
        heading, *rows = self.rows
        lines = (f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *rows))
        return "\n".join([textwrap.fill(self.note, MARKDOWN_WIDTH), "", *lines])

    def text(self) -> str:
        if self.prose:
            heading, *rows = self.rows
            body = "\n".join(
                textwrap.fill(
                    f"  {name}: {cell}" if column else cell, TEXT_WIDTH, subsequent_indent="    "
                )
                for row in rows
                for column, (name, cell) in enumerate(zip(heading, row, strict=True))
            )
        else:
            body = align(self.rows)
        return f"{self.title}\n{textwrap.fill(self.note, TEXT_WIDTH)}\n\n{body}"
