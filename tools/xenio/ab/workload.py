"""The user's command, and the figure that one run of it gives."""

import math
import re
import subprocess
import sys
import tempfile
import time

from .. import XenioError
from ..signals import Signals
from ..text import printable

GRACE_SECONDS = 5
LINES_SHOWN = 10


def number_in(output: str, pattern: re.Pattern[str]) -> float:
    """From the last match: its first group, or else all of it."""
    matches = list(pattern.finditer(output))
    if not matches:
        raise XenioError("printed nothing that --number matches")
    text = matches[-1][min(pattern.groups, 1)] or ""
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise XenioError(f"printed {text!r} where a ratio needs a number above 0")


class Workload:
    def __init__(self, command: list[str], pattern: re.Pattern[str] | None, signals: Signals):
        self._command, self._pattern, self._signals = command, pattern, signals
        self._name = printable(command[0])
        self._child: subprocess.Popen[bytes] | None = None

    def _run(self) -> tuple[int, float, str]:
        # Not a pipe, which whatever the command leaves in the background would hold open.
        with tempfile.TemporaryFile() as file:
            self._signals.check()
            start = time.monotonic()
            try:
                self._child = subprocess.Popen(
                    self._command, stdin=subprocess.DEVNULL, stdout=file, stderr=file
                )
            except OSError as error:
                raise XenioError(f"cannot run {self._name}: {error.strerror}") from error
            with self._signals.waiting():
                status = self._child.wait()
            seconds = time.monotonic() - start
            file.seek(0)
            return status, seconds, file.read().decode(errors="replace")

    def measure(self, side: str) -> float:
        status, seconds, output = self._run()
        try:
            if status < 0:
                raise XenioError(f"was killed by signal {-status}")
            if status:
                raise XenioError(f"exited with status {status}")
            return number_in(output, self._pattern) if self._pattern else seconds
        except XenioError as error:
            for line in output.splitlines()[-LINES_SHOWN:]:
                print(f"  {printable(line.expandtabs())}", file=sys.stderr)
            raise XenioError(f"with the features {side}, {self._name} {error}") from None

    def end(self) -> None:
        """If it is still running."""
        if not self._child:
            return
        self._child.terminate()
        try:
            self._child.wait(GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            self._child.kill()
            self._child.wait()
