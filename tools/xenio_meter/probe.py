"""The plugin in a running QEMU: marks, and counts by block of code. It knows nothing of Xen."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from .channel import POLL_SECONDS, Channel
from .counts import LLC_SETS, LLC_WAYS, Counts
from .errors import MeterError
from .qmp import Qmp

TIMEOUT_SECONDS = 30.0
PROMPT_ARMING_SECONDS = 0.1
MAX_SOCKET_PATH = 107


class Block(NamedTuple):
    """Straight-line code, by where it starts for the guest and in QEMU's own memory."""

    virtual: int
    host: int
    counts: Counts
    entries: int
    """How often its first instruction began."""


def _escape(path: Path) -> str:
    return str(path).replace(",", ",,")


class Probe:
    def __init__(
        self,
        plugin: Path,
        directory: Path,
        llc_of_cpu: Sequence[int],
        timeout: float = TIMEOUT_SECONDS,
    ):
        self._plugin = plugin.absolute()
        self._control_path = directory.absolute() / "meter.sock"
        self._qmp_path = directory.absolute() / "meter.qmp"
        self._llc_of_cpu = tuple(llc_of_cpu)
        self._timeout = timeout
        self._started = False
        if not plugin.is_file():
            raise MeterError(f"the meter's plugin {plugin} does not exist")
        if not llc_of_cpu or min(llc_of_cpu) < 0:
            raise MeterError(f"each CPU needs an LLC number from 0 up, not {list(llc_of_cpu)}")
        if len(os.fsencode(self._control_path)) > MAX_SOCKET_PATH:
            raise MeterError(f"the path of {directory} is too long for a Unix socket in it")

    def qemu_arguments(self, *options: str) -> list[str]:
        """`options` are more for the plugin."""
        more = "".join(f",{option}" for option in options)
        llcs = ":".join(map(str, self._llc_of_cpu))
        return [
            "-plugin",
            f"file={_escape(self._plugin)},socket={_escape(self._control_path)},"
            f"llcs={llcs},sets={LLC_SETS},ways={LLC_WAYS}{more}",
            "-qmp",
            f"unix:{_escape(self._qmp_path)},server=on,wait=off",
        ]

    @cached_property
    def qmp(self) -> Qmp:
        return Qmp(self._qmp_path, self._timeout)

    @cached_property
    def _control(self) -> Channel:
        return Channel(self._control_path, "the meter's plugin", self._timeout)

    def start(self) -> None:
        """Zero the counts. A machine that was paused runs afterwards."""
        with self.paused():
            self.command("start")
        if not self._arms_within(PROMPT_ARMING_SECONDS):
            # Under -icount it arms when QEMU translates code. This makes all code new to QEMU.
            self.qmp.human("one-insn-per-tb on")
            armed = self._arms_within(self._timeout)
            self.qmp.human("one-insn-per-tb off")
            if not armed:
                raise MeterError(f"the meter's plugin did not arm in {self._timeout:g} s")
        self._started = True

    def _arms_within(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while self.command("status") != ["armed"]:
            if time.monotonic() > deadline:
                return False
            time.sleep(POLL_SECONDS)
        return True

    @contextmanager
    def stop(self) -> Iterator[list[Block]]:
        """Give the counts since start(). The machine stays paused inside the `with`."""
        if not self._started:
            raise MeterError("the meter was stopped without being started")
        self._started = False
        with self.paused():
            rows = ([int(word, 16) for word in line.split()] for line in self.command("read"))
            yield [Block(virtual, host, Counts(*rest), n) for virtual, host, *rest, n in rows]

    def close(self) -> None:
        for name in ("qmp", "_control"):
            if connection := vars(self).pop(name, None):
                connection.close()

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.qmp.execute("stop")
        try:
            yield
        finally:
            self.qmp.execute("cont")

    def command(self, command: str) -> list[str]:
        self._control.send(command)
        lines = []
        while (line := self._control.receive()) != "ok":
            if line.startswith("error: "):
                raise MeterError(f"the meter's plugin answered {command} with {line}")
            lines.append(line)
        return lines
