"""What a page is made of, and its Markdown: for a browser, or for go-md2man."""

import re
import textwrap
from collections.abc import Callable, Iterable
from typing import NamedTuple

from xenio.usage import Table

WIDTH = 110
LOWER_CASE_NAMES = ("dom0", "netback", "netfront", "skb", "vCPU", "xenio")


class Heading(NamedTuple):
    level: int
    text: str


class Code(NamedTuple):
    text: str


class Markdown(NamedTuple):
    text: str


Block = Heading | Code | Markdown | Table | str
"""A string is a paragraph, written as a table's texts are."""


def capitalised(text: str) -> str:
    return text if text.startswith(LOWER_CASE_NAMES) else text[:1].upper() + text[1:]


def _inline(text: str) -> str:
    """Backticks are the only markup, so the rest of Markdown's is escaped outside them."""
    return re.sub(r"(`[^`]*`)|[\\*_<\[]", lambda found: found[1] or f"\\{found[0]}", text)


def _paragraph(text: str) -> str:
    return textwrap.fill(_inline(text), WIDTH, break_long_words=False, break_on_hyphens=False)


def _rows(table: Table) -> list[tuple[str, str]]:
    return [
        (f"`{term}`" if table.literal else _inline(term), _inline(capitalised(text)))
        for term, text in table.rows.items()
    ]


def as_grid(table: Table) -> str:
    rows = [(table.head, "Meaning"), ("---", "---"), *_rows(table)]
    cells = ([cell.replace("|", "\\|") for cell in row] for row in rows)
    return "\n".join(f"| {term} | {text} |" for term, text in cells)


def as_definitions(table: Table) -> str:
    return "\n\n".join(f"{term}\n: {text.removesuffix('.')}." for term, text in _rows(table))


def render(blocks: Iterable[Block], lay_out: Callable[[Table], str]) -> str:
    parts = []
    for block in blocks:
        match block:
            case Heading(level, text):
                parts.append(f"{'#' * level} {_inline(text)}")
            case Code(text):
                parts.append(f"```\n{text}\n```")
            case Markdown(text):
                parts.append(text)
            case Table():
                title = block.title and f"**{_inline(block.title)}**"
                parts += [title, _paragraph(block.note), lay_out(block)]
            case str():
                parts.append(_paragraph(block))
    return "\n\n".join(filter(None, parts)) + "\n"
