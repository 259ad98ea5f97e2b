"""The man pages, in go-md2man's Markdown. xenio_build.deb has them turned into roff."""

from argparse import ArgumentParser
from collections.abc import Iterable, Iterator

import xenio.cli
import xenoprof.cli
from xenio.apply.rules import RULES
from xenio.help_tables import KEYS
from xenio.usage import Table

from .blocks import Block, Code, Heading, Markdown, as_definitions, render
from .commands import describe, section, tables

VOLUMES = {"1": "User Commands", "5": "File Formats", "8": "System Administration"}
SUBSECTION = 3  # go-md2man makes sections of the first two levels


def _sections(parts: Iterable[Table]) -> Iterator[Block]:
    for table in parts:
        yield from section(table._replace(title=table.title.upper()), 1)


def _program(parser: ArgumentParser, without: list[Table]) -> list[Block]:
    purpose = str(parser.description)
    return [
        f"{parser.prog} - {purpose[0].lower()}{purpose[1:].removesuffix('.')}",
        *(Heading(1, "SYNOPSIS"), Code(f"{parser.prog} SUBCOMMAND [--help] ...")),
        *(Heading(1, "DESCRIPTION"), f"{purpose} {parser.epilog}"),
        *(Heading(1, "SUBCOMMANDS"), *describe(parser, SUBSECTION, without)),
        *_sections(tables(parser)),
    ]


def _settings_file() -> list[Block]:
    return [
        "xenio.conf - xenio's settings for the host, its guests and its bridges",
        *(Heading(1, "SYNOPSIS"), Code("/etc/xenio.conf")),
        Heading(1, "DESCRIPTION"),
        "`xenio.service` applies this file at boot, before guests start, and then to each guest "
        "and bridge as it appears. As installed, it holds examples. After an edit, run:",
        Code("xenio apply --check\nsystemctl reload xenio"),
        *_sections([KEYS, *RULES]),
    ]


def pages(date: str) -> dict[str, str]:
    """By file name. `date` is as YYYY-MM-DD."""
    bodies = {
        ("xenio", "8"): _program(xenio.cli.parser(), without=RULES),
        ("xenio.conf", "5"): _settings_file(),
        ("xenoprof", "1"): _program(xenoprof.cli.parser(), without=[]),
    }
    made = {}
    for (name, number), body in bodies.items():
        others = [f"`{other}`({n})" for other, n in bodies if other != name]
        blocks: list[Block] = [
            Markdown(f'# {name.upper()} {number} {date} xenio "{VOLUMES[number]}"'),
            *(Heading(1, "NAME"), *body),
            *(Heading(1, "SEE ALSO"), ", ".join([*others, "`xl`(1)"])),
            "The manual is in `/usr/share/doc/xenio-tools/`.",
        ]
        made[f"{name}.{number}"] = render(blocks, as_definitions)
    return made
