"""Builds the programs that save captures, and replay them."""

from collections.abc import Sequence
from pathlib import Path

from xenio_build import host, plugin
from xenio_build.steps import Command, Step, building, digest

FOLDER = plugin.FULL_MODEL.parent
REPLAY = FOLDER / "replay"
FLAGS = "-std=gnu11 -O2 -flto -g -Wall -Wextra -Werror -pthread".split()
SHARED = ("caches/*.c", "policies/*.c", "engine/ram.c")


def replay_units() -> list[Path]:
    """The replay's own, and those that it shares with the plugin."""
    shared = (unit for each in SHARED for unit in plugin.FULL_MODEL.glob(each))
    return sorted([*REPLAY.rglob("*.c"), *shared])


def compiler(units: Sequence[Path], program: Path) -> Command:
    return ["gcc", *FLAGS, *plugin.INCLUDES, "-o", program, *units, "-lzstd"]


def _build(name: str, units: Sequence[Path]) -> Path:
    program = plugin.HOME / name
    with building():
        headers = sorted([*FOLDER.rglob("*.h"), *plugin.SOURCE.glob("*.h")])
        inputs = digest(*FLAGS, plugin.MAP_HEADER, *units, *headers)
        step = Step(f"Building {name}", name, inputs, [program])
        if step.needed:
            host.prepare(host.CAPTURE_PACKAGES)
            with step:
                plugin.HOME.mkdir(exist_ok=True)
                partial = program.with_suffix(".partial")
                step.run(compiler(units, partial))
                partial.replace(program)
    return program


def packer() -> Path:
    return _build("xenio-pack", sorted(FOLDER.glob("pack/*.c")))


def replay() -> Path:
    return _build("xenio-replay", replay_units())
