"""What the parsers of xenio and xenoprof accept, for checking what describes them."""

from pathlib import Path

import xenio.cli
import xenoprof.cli
from xenio_docs.commands import arguments, subcommands

TOOLS = Path(__file__).parents[2] / "tools"

PARSERS = {top.prog: subcommands(top) for top in (xenio.cli.parser(), xenoprof.cli.parser())}
PROGRAMS = {program: set(parsers) for program, parsers in PARSERS.items()}
OPTIONS = {
    (program, name): {option: each for each in arguments(parser) for option in each.option_strings}
    for program, parsers in PARSERS.items()
    for name, parser in parsers.items()
}
"""Each subcommand's options but --help, with their actions."""
