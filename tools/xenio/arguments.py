"""Kinds of command-line argument. Each turns text into a value, or says what it expected.

An option's help gives the range of a number as %(type)s.
"""

import math
import re
from argparse import ArgumentTypeError
from collections.abc import Callable, Sequence
from contextlib import suppress


class Whole:
    def __init__(self, least: int, most: int) -> None:
        self.least, self.most = least, most

    def __str__(self) -> str:
        return f"from {self.least} to {self.most}"

    def __call__(self, text: str) -> int:
        if re.fullmatch("[0-9]{1,18}", text) and self.least <= int(text) <= self.most:
            return int(text)
        raise ArgumentTypeError(f"expected a whole number {self}, not {text!r}")


class Seconds:
    def __init__(self, least: float, most: float) -> None:
        self.least, self.most = least, most

    def __str__(self) -> str:
        return f"from {self.least:g} to {self.most:g} seconds"

    def __call__(self, text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if self.least <= value <= self.most:
            return value
        raise ArgumentTypeError(f"expected {self}, not {text!r}")


def duration(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise ArgumentTypeError(f"expected a number of seconds above 0, not {text!r}")


def some_of(choices: Sequence[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        for word in (words := text.split(",")):
            if word not in choices:
                raise ArgumentTypeError(f"expected some of {','.join(choices)}, not {word!r}")
        return [choice for choice in choices if choice in words]

    return parse


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text, re.MULTILINE)
    except (re.error, OverflowError) as error:
        raise ArgumentTypeError(f"{text!r} is not a regular expression: {error}") from None
