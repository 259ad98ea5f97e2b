"""Kinds of command-line argument. Each turns text into a value, or says what it expected."""

import math
import re
from argparse import ArgumentTypeError
from collections.abc import Callable, Sequence


def whole(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if re.fullmatch("[0-9]{1,18}", text) and least <= int(text) <= most:
            return int(text)
        raise ArgumentTypeError(f"expected a whole number from {least} to {most}, not {text!r}")

    return parse


def seconds(least: float, most: float) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if least <= value <= most:
            return value
        raise ArgumentTypeError(f"expected from {least:g} to {most:g} seconds, not {text!r}")

    return parse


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
