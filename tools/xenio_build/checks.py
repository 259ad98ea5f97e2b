"""The linters and the test run."""

import os
import re
import subprocess
from pathlib import Path
from typing import NoReturn

from . import host, linux, modules
from .config import BUILD, KERNELS, ROOT
from .steps import BuildError, Command, building, say

SCRIPT_DIRECTORIES = (".ci", "debian", "dom0-kernel/dkms", "scripts", "tools", "tests")
SHELL = re.compile(rb"#!.*\b(ba|da|a)?sh\b|# shellcheck shell=")


def shell_scripts(root: Path) -> list[Path]:
    """Shell scripts, known by their first line: most have no suffix."""
    paths = (path for name in SCRIPT_DIRECTORIES for path in (root / name).rglob("*"))
    return sorted(
        path.relative_to(root) for path in paths if path.is_file() and _starts_as_shell(path)
    )


def _starts_as_shell(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(SHELL.match(file.readline(200)))


def _passes(name: str, command: Command) -> bool:
    say(f"Running {name}")
    return subprocess.run(command, cwd=ROOT, check=False).returncode == 0


def lint() -> None:
    """Install what the checks and tests need, and run every static check."""
    with building():
        host.prepare([*host.LAB_PACKAGES, *host.DEVELOPER_PACKAGES])
        host.developer_tools()
    linters: dict[str, Command] = {
        "ruff": [host.VENV / "bin/ruff", "check", "--quiet", "."],
        "mypy": [host.VENV / "bin/mypy", "--no-error-summary"],
        "shellcheck": ["shellcheck", "--external-sources", *shell_scripts(ROOT)],
    }
    failed = [name for name, command in linters.items() if not _passes(name, command)]
    if failed:
        raise BuildError(f"{' and '.join(failed)} found the problems above")
    with building():
        for series in KERNELS:
            modules.sparse(linux.fetch(series))


def suites(part: str = "") -> list[str]:
    """tests/, and the tests that a package keeps beside its code; or one part of each."""
    places = [ROOT / "tests", *sorted(ROOT.glob("tools/*/tests"))]
    return [str((place / part).relative_to(ROOT)) for place in places]


def become_pytest(*arguments: str) -> NoReturn:
    """Replace this process, so that pytest has the last line, the signals and the status."""
    os.chdir(ROOT)
    os.environ["HYPOTHESIS_STORAGE_DIRECTORY"] = str(BUILD / "cache/hypothesis")
    pytest = host.VENV / "bin/pytest"
    os.execv(pytest, [str(pytest), *arguments])
