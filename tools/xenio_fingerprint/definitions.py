"""Finds the statements that a name in a list of fingerprints stands for."""

import re
from collections.abc import Iterator, Sequence

from .statements import Statement, across_directive

TAGS = ("struct", "union", "enum")


class Unreadable(Exception):
    """A definition starts, and does not end."""


def _block(statements: Sequence[Statement], start: int) -> Iterator[tuple[int, Statement]]:
    """From the statement that opens a block to the one that closes it, each with its depth."""
    depth = 0
    at_if: list[int] = []
    for statement in statements[start:]:
        yield depth, statement
        if statement.directive is None:
            depth += statement.words.count("{") - statement.words.count("}")
        else:
            depth = across_directive(statement, depth, at_if)
        if depth <= 0 and not at_if:
            return
    raise Unreadable


def _opens(statement: Statement, name: str) -> bool:
    """Whether it is the head of a function or of a type of this name."""
    words = statement.words
    if words[-1] != "{" or statement.directive is not None or name not in words:
        return False
    at = words.index(name)
    before, after = words[:at], words[at + 1]
    if not before or before.count("(") != before.count(")") or "=" in before:
        return False
    return after == "(" or (after == "{" and before[-1] in TAGS)


def _is_label(statement: Statement) -> bool:
    return statement.words[-1] == ":" and statement.directive is None


def _under_labels(block: Sequence[tuple[int, Statement]], labels: set[str]) -> Iterator[Statement]:
    """All before the first switch, and from each of the labels to the next case beside it."""
    opening, labelled = True, False
    within: int | None = None
    for depth, statement in block:
        opening &= statement.words[0] != "switch"
        next_case = statement.words[0] in ("case", "default") and not labelled
        if within is not None and (depth < within or (depth == within and next_case)):
            within = None
        labelled = _is_label(statement)
        if within is None and labelled and labels & set(statement.words):
            within = depth
        if opening or within is not None:
            yield statement


def _outside(block: Sequence[tuple[int, Statement]], words: set[str]) -> Iterator[Statement]:
    """All but the insides of the blocks whose condition has one of the words."""
    within: int | None = None
    for depth, statement in block:
        if within is not None and depth <= within:
            within = None
        if within is None:
            yield statement
            if statement.words[0] == "if" and statement.words[-1] == "{":
                within = depth if words & set(statement.words) else None


def find(statements: Sequence[Statement], name: str) -> list[Statement]:
    """Empty if there is no such thing. docs/rebasing.md describes the forms of `name`.

    Where #if chooses between several definitions, all of them count.
    """
    if name.startswith("@"):
        return [each for each in statements if name[1:] in each.words]
    narrow = _under_labels if ":" in name else _outside
    name, *words = re.split("[:!,]", name.removesuffix("?"))
    found = []
    for index, statement in enumerate(statements):
        if statement.words[:3] == ("#", "define", name):
            found.append(statement)
        elif _opens(statement, name):
            found += narrow(list(_block(statements, index)), set(words))
    return found
