"""What the parsers of xenio and xenoprof accept, for checking what describes them."""

import argparse
from pathlib import Path
from unittest import mock

import pytest

import xenio.cli
import xenoprof.cli

TOOLS = Path(__file__).parents[2] / "tools"


def _subcommands(run):
    with (
        mock.patch.object(
            argparse.ArgumentParser, "parse_args", autospec=True, side_effect=SystemExit
        ) as parse,
        pytest.raises(SystemExit),
    ):
        run()
    return parse.call_args.args[0]._subparsers._group_actions[0].choices


def _options(parser):
    actions = (action for action in parser._actions if action.dest != "help")
    return {option: action for action in actions for option in action.option_strings}


# xenoprof gives `record` its options only when that is asked for.
_PARSERS = {
    "xenio": _subcommands(lambda: xenio.cli.run([], None)),
    "xenoprof": _subcommands(lambda: xenoprof.cli.run([]))
    | _subcommands(lambda: xenoprof.cli.run(["record"])),
}
PROGRAMS = {program: set(parsers) for program, parsers in _PARSERS.items()}
OPTIONS = {
    (program, name): _options(parser)
    for program, parsers in _PARSERS.items()
    for name, parser in parsers.items()
}
"""Each subcommand's options but --help, with their actions."""
