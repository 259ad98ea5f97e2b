"""The command line. A subcommand's code is imported only when it runs: dom0 may be slow."""

import argparse
from functools import partial
from typing import NoReturn

from xenio.usage import Parser, Table

from . import XenoprofError
from .profile import DEFAULT_FILE


class _Parser(Parser):
    def error(self, message: str) -> NoReturn:
        raise XenoprofError(f"{message}; see {self.prog} --help")


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text} is not a number of rows")
    return int(text)


def _help_tables(name: str) -> list[Table]:
    from .help_tables import TABLES

    return TABLES.get(name, [])


def _add_readers(commands: "argparse._SubParsersAction[_Parser]") -> None:
    def add(name: str, purpose: str, more: str) -> _Parser:
        reader = commands.add_parser(
            name, help=purpose, description=f"{purpose.capitalize()}{more}."
        )
        reader.add_argument(
            "--domain",
            metavar="NAME-OR-ID",
            help="keep only this domain, with Xen's work for it; `xen` is all of Xen's work",
        )
        return reader

    report = add("report", "show where the time went", ", as shares and as time per packet")
    flame = add("flame", "write an interactive flame graph", ": one HTML file, with no network use")
    diff = add("diff", "compare two profiles", ". Rows match by name, the largest change first")
    export = add("export", "write a profile for another tool", "")
    for each in report, flame, export:
        each.add_argument("file", nargs="?", default=DEFAULT_FILE, metavar="FILE",
                          help="the profile (default: `%(default)s`)")  # fmt: skip
    diff.add_argument("a", metavar="A", help="the profile before")
    diff.add_argument("b", metavar="B", help="the profile after")
    for each in report, diff:
        each.add_argument(
            "--by",
            choices=("symbol", "domain", "component", "vcpu"),
            default="symbol",
            help="what a row is (default: `%(default)s`)",
        )
        each.add_argument(
            "--top",
            type=_count,
            metavar="N",
            help="rows of text, or 0 for all (default: 25 symbols, or all of the others)",
        )
        each.add_argument("--json", action="store_true", help="print every row, as JSON")
    export.add_argument(
        "--format",
        choices=("folded", "pprof"),
        required=True,
        help="folded stacks, or gzipped pprof. There a symbol is `OWNER: SYMBOL`, and samples "
        "have the labels `domain`, `owner` and `component`",
    )
    for each, default in (flame, "xenoprof.html"), (export, "-"):
        each.add_argument(
            "-o",
            "--output",
            default=default,
            metavar="FILE",
            help="where to write; `-` is standard output. A file is replaced whole or not at all, "
            "and is never the profile (default: `%(default)s`)",
        )


def parser(recording: bool = True) -> Parser:
    """Without `recording`, `record` gets no options, and its code is not imported."""
    top = _Parser(
        prog="xenoprof",
        description="Profile Xen, dom0 and guests together.",
        epilog="Record as root in a PV dom0, with nothing installed in a guest. A profile holds "
        "its own symbols, so reading it needs neither Xen nor root. Samples have no call stacks.",
    )
    commands = top.add_subparsers(dest="subcommand", metavar="SUBCOMMAND", required=True)
    record = commands.add_parser("record", help="take a profile; run it as root in dom0")
    if recording:
        from .record import command

        command.add_arguments(record)
    _add_readers(commands)
    for name, each in {"xenoprof": top, **commands.choices}.items():
        each.tables = partial(_help_tables, name)
    return top


def run(arguments: list[str]) -> int:
    recording = arguments[:1] == ["record"]
    options = parser(recording).parse_args(arguments)
    if recording:
        from .record import command

        return command.run(options)
    from . import reading

    reading.run(options)
    return 0
