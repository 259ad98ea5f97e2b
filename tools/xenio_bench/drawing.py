"""Has a report's page drawn."""

import subprocess
import sys
from pathlib import Path

from xenio_lab import LabError

PAGE_SECONDS = 300


def write_page(module: str, source: Path) -> None:
    """In a process of its own, which finds a matplotlib that was installed after this one began."""
    command = [sys.executable, "-m", module, str(source)]
    if subprocess.run(command, timeout=PAGE_SECONDS, check=False).returncode:
        raise LabError(f"cannot draw the report; the figures are in {source}")
