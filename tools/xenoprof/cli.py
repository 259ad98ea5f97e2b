"""The command line. A subcommand's code is imported only when it runs: dom0 may be slow."""

import argparse
from typing import NoReturn

from . import XenoprofError
from .profile import DEFAULT_FILE


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise XenoprofError(f"{message}; see {self.prog} --help")


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text} is not a number of rows")
    return int(text)


def _add_readers(commands: "argparse._SubParsersAction[_Parser]") -> None:
    def add(name: str, purpose: str) -> _Parser:
        parser = commands.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.")
        parser.add_argument(
            "--domain", metavar="NAME", help="keep only this domain, and Xen's work for it"
        )
        return parser

    report = add("report", "show where the time went")
    flame = add("flame", "write an interactive flame graph")
    diff = add("diff", "compare two profiles")
    export = add("export", "write a profile for another tool")
    for parser in report, flame, export:
        parser.add_argument(
            "file", nargs="?", default=DEFAULT_FILE, metavar="FILE", help="default: %(default)s"
        )
    diff.add_argument("a", metavar="A", help="the profile before")
    diff.add_argument("b", metavar="B", help="the profile after")
    for parser in report, diff:
        parser.add_argument(
            "--by",
            choices=("symbol", "domain", "component", "vcpu"),
            default="symbol",
            help="default: %(default)s",
        )
        parser.add_argument(
            "--top", type=_count, metavar="N", help="rows of text; 0 is all (default: 25 symbols)"
        )
        parser.add_argument("--json", action="store_true", help="print every row, as JSON")
    export.add_argument("--format", choices=("folded", "pprof"), required=True)
    for parser, default in (flame, "xenoprof.html"), (export, "-"):
        parser.add_argument(
            "-o",
            "--output",
            default=default,
            metavar="FILE",
            help="where to write; - is standard output (default: %(default)s)",
        )


def run(arguments: list[str]) -> int:
    parser = _Parser(prog="xenoprof", description="Profile Xen, dom0 and guests together.")
    commands = parser.add_subparsers(dest="subcommand", metavar="SUBCOMMAND", required=True)
    record = commands.add_parser("record", help="take a profile; run it as root in dom0")
    if arguments[:1] == ["record"]:
        from .record import command

        command.add_arguments(record)
        return command.run(parser.parse_args(arguments))
    _add_readers(commands)
    options = parser.parse_args(arguments)
    from . import reading

    reading.run(options)
    return 0
