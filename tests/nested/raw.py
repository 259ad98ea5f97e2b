"""Runs a function of raw_calls.py in dom0 or in a guest."""

import shlex
from pathlib import Path

CALLS = f"python3 -S -c {shlex.quote(Path(__file__).with_name('raw_calls.py').read_text())}"


def call(machine, *words):
    return machine.succeed(" ".join([CALLS, *map(str, words)])).strip()
