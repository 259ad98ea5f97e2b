"""How `doctor` and `why` tell an administrator what to do."""

import textwrap
from collections.abc import Iterable
from typing import NamedTuple

from .text import printable, shell

WIDTH = 80


class Fix(NamedTuple):
    command: str
    caution: str | None = None
    """What it gives up. Any command that weakens a firewall has one."""


def listed(names: Iterable[object]) -> str:
    *others, last = map(str, names)
    return f"{', '.join(others)} and {last}" if others else last


def wrap(text: str, indent: str = "") -> list[str]:
    lines = textwrap.wrap(
        printable(text), WIDTH - len(indent), break_long_words=False, break_on_hyphens=False
    )
    return [indent + line for line in lines]


def paragraph(title: str, text: str, lead: str, fixes: Iterable[Fix]) -> str:
    """`lead` comes before the first of the fixes, of which any one is enough."""
    lines = [title, *wrap(text, "  ")]
    for number, fix in enumerate(fixes):
        # The caution comes first, so that nobody has pasted the command before reading it.
        lines += [f"  {'Or:' if number else lead}", *wrap(fix.caution or "", "    # ")]
        lines.append(f"    {fix.command}")
    return "\n".join(lines)


def set_bridges(bridges: list[str], mode: str) -> str:
    """One at a time: without --bridge, the command would end any other bridge's bypass."""
    return " && ".join(shell("xenio", "set", f"bridge={mode}", f"--bridge={b}") for b in bridges)


def switch_on(device: str, offloads: list[str], is_vif: bool) -> Fix:
    caution = "The link may drop for a moment. Leave an offload off if it works around a NIC's bug."
    command = shell("ethtool", "-K", device, *(word for each in offloads for word in (each, "on")))
    return Fix(command, None if is_vif else caution)
