"""The programs that save the meter's captures, and replay them."""

from collections.abc import Sequence
from pathlib import Path

from . import host
from .plugin import HOME, MAP_HEADER, SOURCE
from .steps import Command, Step, digest

REPLAY = SOURCE.with_name("replay")
PACK = SOURCE.with_name("pack")
FLAGS = "-std=gnu11 -O2 -flto -g -Wall -Wextra -Werror -pthread".split()
SHARED = ("caches/*.c", "policies/*.c", "engine/ram.c")


def replay_units() -> list[Path]:
    """The replay's own, and those that it shares with the plugin."""
    return sorted([*REPLAY.rglob("*.c"), *(unit for each in SHARED for unit in SOURCE.glob(each))])


def compiler(units: Sequence[Path], program: Path) -> Command:
    return ["gcc", *FLAGS, "-I", MAP_HEADER.parent, "-o", program, *units, "-lzstd"]


def _build(name: str, units: Sequence[Path]) -> Path:
    program = HOME / name
    inputs = digest(*FLAGS, MAP_HEADER, *units, *sorted(SOURCE.parent.rglob("*.h")))
    step = Step(f"Building {name}", name, inputs, [program])
    if step.needed:
        host.prepare(host.CAPTURE_PACKAGES)
        with step:
            HOME.mkdir(exist_ok=True)
            partial = program.with_suffix(".partial")
            step.run(compiler(units, partial))
            partial.replace(program)
    return program


def packer() -> Path:
    return _build("xenio-pack", sorted(PACK.glob("*.c")))


def build() -> Path:
    return _build("xenio-replay", replay_units())
