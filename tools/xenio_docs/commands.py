"""A parser as blocks. argparse's own layout is not used, as it changes with Python's version."""

from argparse import Action, ArgumentParser, _SubParsersAction
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from xenio.advice import listed
from xenio.usage import Parser, Table

from .blocks import Block, Code, Heading, capitalised


def _chooser(program: ArgumentParser) -> "_SubParsersAction[Any]":
    [chooser] = (each for each in program._actions if isinstance(each, _SubParsersAction))
    return chooser


def subcommands(program: ArgumentParser) -> dict[str, ArgumentParser]:
    return dict(_chooser(program).choices)


def arguments(parser: ArgumentParser) -> list[Action]:
    """Positional ones first, and no --help."""
    actions = (action for action in parser._actions if action.dest != "help")
    return sorted(actions, key=lambda action: bool(action.option_strings))


def tables(parser: ArgumentParser) -> list[Table]:
    return list(parser.tables()) if isinstance(parser, Parser) else []


def _term(action: Action) -> str:
    value = "|".join(action.choices or ()) or str(action.metavar or action.dest.upper())
    return f"{', '.join(action.option_strings)} {value * (action.nargs != 0)}".strip()


def _named(options: Iterable[Action]) -> str:
    return listed(f"`{option.option_strings[-1]}`" for option in options)


def _synopsis(parser: ArgumentParser) -> str:
    if parser.usage:
        return parser.usage % {"prog": parser.prog}
    forms: dict[object, str] = {"?": "[{}]", "+": "{} ...", "...": "[{} ...]"}
    needed = (each for each in arguments(parser) if each.required or not each.option_strings)
    words = (forms.get(each.nargs, "{}").format(_term(each)) for each in needed)
    return " ".join([parser.prog, "[OPTIONS]", *words])


def _arguments(parser: ArgumentParser, owners: dict[Action, str]) -> Iterator[Block]:
    """`owners` has the first subcommand to take each argument, which alone describes it."""
    rows = {}
    for action in arguments(parser):
        if owners.setdefault(action, parser.prog) == parser.prog:
            if not action.help:
                raise ValueError(f"{parser.prog}: {_term(action)} has no help")
            rows[_term(action)] = action.help % vars(action)
    if rows:
        yield Table("", "Argument", rows)
    for owner in sorted({owners[action] for action in arguments(parser)} - {parser.prog}):
        shared = (action for action in arguments(parser) if owners[action] == owner)
        yield f"It shares {_named(shared)} with `{owner}`."
    for group in parser._mutually_exclusive_groups:
        yield f"{_named(group._group_actions)} exclude each other."


def describe(
    program: ArgumentParser, level: int, without: Collection[Table] = ()
) -> Iterator[Block]:
    """Each subcommand, under a heading of that level."""
    purposes = {each.dest: str(each.help) for each in _chooser(program)._choices_actions}
    owners: dict[Action, str] = {}
    for name, parser in subcommands(program).items():
        yield Heading(level, parser.prog)
        yield Code(_synopsis(parser))
        yield parser.description or f"{capitalised(purposes[name])}."
        yield from _arguments(parser, owners)
        if parser.epilog and parser.epilog != program.epilog:
            yield parser.epilog
        yield from (table for table in tables(parser) if table not in without)


def section(table: Table, level: int) -> list[Block]:
    """A table whose title is a heading."""
    return [Heading(level, table.title), table._replace(title="")]
