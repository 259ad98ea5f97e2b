"""A `--help` that ends in tables. tools/xenio_docs makes the reference from the same ones."""

import argparse
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple


class Table(NamedTuple):
    """Its texts are plain, with `backticks` around what is typed or printed."""

    title: str
    head: str
    """What each row's term is."""
    rows: Mapping[str, str]
    note: str = ""
    literal: bool = True
    """The terms are typed or printed as they stand."""


class Parser(argparse.ArgumentParser):
    tables: Callable[[], Iterable[Table]] = tuple
    """A function, so that only `--help` waits for the modules that hold them."""

    def format_help(self) -> str:
        return "\n".join([super().format_help(), *map(self._format_table, self.tables())])

    def _format_table(self, table: Table) -> str:
        """As argparse lays options out. Its formatter takes % for its own."""
        formatter = self.formatter_class(prog=self.prog)
        formatter.start_section(table.title.replace("%", "%%"))
        formatter.add_text(table.note or None)
        for term, text in table.rows.items():
            formatter.add_argument(argparse.Action([], term, help=text.replace("%", "%%")))
        formatter.end_section()
        return formatter.format_help()
