"""The consoles of one run, and what they say went wrong."""

import re
import shutil
import tempfile
import time
from pathlib import Path

from xenio_build.config import BUILD, require_checkout

from .errors import as_lab_error

RUNS = BUILD / "lab/runs"
KEEP_SECONDS = 7 * 24 * 3600
TAIL_LINES = 40
FATAL = re.compile(r"Assertion .* failed|Xen BUG at|Panic on CPU|Kernel panic|Hardware Dom0 \w+")
FAULT = re.compile(
    FATAL.pattern + r"|Xen WARN at|Xen call trace|domain_crash|\(XEN\) Domain \d+ .*crashed"
    r"|WARNING: (CPU|possible|suspicious)|\bBUG\b|\bOops\b|Call Trace:|general protection"
    r"|detected (expedited )?stall|blocked for more than|unregister_netdevice: waiting"
)


def _lines(path: Path) -> list[str]:
    text = path.read_text(errors="replace") if path.exists() else ""
    return [line for line in text.splitlines() if line.strip()]


def new_run() -> Path:
    """A directory under build/lab/runs, kept for a week."""
    with as_lab_error():
        require_checkout()
    RUNS.mkdir(parents=True, exist_ok=True)
    for run in RUNS.iterdir():
        if time.time() - run.stat().st_mtime > KEEP_SECONDS:
            shutil.rmtree(run, ignore_errors=True)
    return Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=RUNS))


class Logs:
    def __init__(self) -> None:
        self.directory = new_run()
        self.console = self.directory / "console.log"
        self.qemu = self.directory / "qemu.log"

    def faults(self) -> list[str]:
        """Each assertion, oops and warning so far, from Xen, dom0 or a guest."""
        consoles = [self.console, *sorted(self.directory.glob("guest-*.log"))]
        return [
            f"{path.name}: {line}"
            for path in consoles
            for line in _lines(path)
            if FAULT.search(line)
        ]

    def cause(self) -> str:
        """Why the host stopped by itself."""
        for line in _lines(self.console):
            if FATAL.search(line):
                return f"the host went down: {line.strip()}"
        return "\n".join(["QEMU exited", *_lines(self.qemu)[-5:]])

    def tail(self) -> str:
        lines = [f"  | {line}" for line in _lines(self.console)[-TAIL_LINES:]]
        return "\n".join([f"The last lines of {self.console}:", *lines]) if lines else ""
