"""The command line. A subcommand's code is imported only when it runs: dom0 may be slow."""

import argparse
from typing import NoReturn

from . import XenoprofError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise XenoprofError(f"{message}; see {self.prog} --help")


def run(arguments: list[str]) -> int:
    parser = _Parser(prog="xenoprof", description="Profile Xen, dom0 and guests together.")
    commands = parser.add_subparsers(dest="subcommand", metavar="SUBCOMMAND", required=True)
    record = commands.add_parser("record", help="take a profile; run it as root in dom0")
    if arguments[:1] == ["record"]:
        from .record import command

        command.add_arguments(record)
        return command.run(parser.parse_args(arguments))
    parser.parse_args(arguments)
    return 0
