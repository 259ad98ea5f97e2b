"""Runs a module of the package as make does."""

import os
import subprocess

from xenio_build.config import ROOT


def python(*arguments, **variables):
    """Debian's Python, as make runs it: the tests' own has no matplotlib."""
    env = {**os.environ, **variables}
    command = [ROOT / "scripts/tool", *arguments]
    return subprocess.run(
        command, env=env, capture_output=True, text=True, timeout=120, check=False
    )
