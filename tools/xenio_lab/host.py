"""A nested Xen host."""

import json
import os
import shlex
import shutil
import socket
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

from xenio_agent.outside import ADDRESS
from xenio_build.steps import fresh_directory, say
from xenio_meter import Report

from . import images, qemu
from .emulator import POLL_SECONDS, Emulator
from .errors import DeadlineError, LabError
from .logs import Logs
from .machine import Guest, Job, Machine
from .metering import HostMeter, MeterService, make_meter
from .options import Options
from .pace import Clock

T = TypeVar("T")
GUESTS_AT_ONCE = 4  # their hotplug scripts share a lock, and libxl gives each only 40 s
GUEST_SECONDS = 600  # beyond lab-guest's own deadlines
FIRST_GUEST = 10
COPY_SECONDS = 1800


def _stage_copies(options: Options, directory: Path) -> None:
    for name, path in dict(zip(options.copy_names, options.copy, strict=True)).items():
        try:
            (shutil.copytree if os.path.isdir(path) else shutil.copy)(path, directory / name)
        except OSError as error:
            raise LabError(f"cannot copy {path}: {error.strerror or error}") from None


class Host(Machine):
    """Builds what is missing and boots. Its commands run in dom0.

    Use it as a context manager, or call close().
    """

    boot_seconds = 300

    def __init__(self, options: Options):
        self.options = options
        self._cleanup = ExitStack()
        self._meter: HostMeter | None = None
        self._clock: Clock | None = None
        self._next_number = FIRST_GUEST
        try:
            self._boot()
        except BaseException:
            self.close()
            raise

    def _boot(self) -> None:
        temporary = tempfile.TemporaryDirectory(prefix="xenio-", ignore_cleanup_errors=True)
        scratch = Path(self._cleanup.enter_context(temporary))
        self.logs = Logs()
        self.out = (self.options.out or self.logs.directory / "out").resolve()
        try:
            self.out.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise LabError(f"cannot use {self.out} for output: {error.strerror}") from None

        self._meter_service = service = MeterService(
            lambda: self.meter, self.out, lambda *mail: self._emulator.switch.deliver(*mail)
        )
        super().__init__(Emulator(scratch, self.logs, {"lab/meter": service}), "dom0", "192.0.2.1")
        self._cleanup.callback(self._emulator.close)
        self.outside = Machine(self._emulator, "outside", ADDRESS)
        command = self._prepare(scratch)
        say(f"Booting {self}")
        try:
            self._emulator.start(command, self.out, self.boot_seconds)
        except KeyboardInterrupt:
            say(self.logs.tail())
            raise
        if self.options.copy:
            # Not left on the share: it is read-only, and its page faults would be metered.
            self.succeed('cp -rT --preserve=mode /lab/boot/in "$IN" && sync', COPY_SECONDS)

    def _prepare(self, scratch: Path) -> list[str]:
        """Build what it boots from, and give QEMU's command."""
        options = self.options
        built = images.build(options, scratch / "boot")
        _stage_copies(options, fresh_directory(built.boot / "in"))
        command = qemu.command(options, built, scratch, self.logs.directory, self.out)
        self._clock = clock = Clock(self, self.outside, scratch, built.boot)
        self._cleanup.callback(clock.close)
        command += clock.qemu_arguments()
        if options.meter:
            meter = make_meter(options, built, scratch)
            self._cleanup.callback(meter.close)
            self._meter = HostMeter(meter, self, self.logs.directory, clock.calibrate)
            command += meter.qemu_arguments()
        return command

    def __str__(self) -> str:
        return str(self.options)

    def close(self) -> None:
        self._cleanup.close()

    def __enter__(self) -> "Host":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def meter(self) -> HostMeter:
        if not self._meter:
            raise LabError("this host has no meter; boot it with --meter")
        return self._meter

    @property
    def clock(self) -> Clock:
        if not self._clock or self.options.icount:
            raise LabError(
                "only the lab's own host can keep hardware's pace, and not with --icount"
            )
        return self._clock

    @property
    def reports(self) -> dict[str, Report]:
        """What `lab-meter stop` has given, by name."""
        return self._meter_service.reports

    @property
    def terminal(self) -> socket.socket:
        """The far end of dom0's /dev/hvc1."""
        return self._emulator.shell

    def _create(self, name: str, lines: Sequence[str], number: int | None) -> tuple[Guest, Job]:
        if number is None:
            number, self._next_number = self._next_number, self._next_number + 1
        job = self.start(shlex.join(["lab-guest", name, str(number), *lines]))
        return Guest(self._emulator, name, number, self), job

    def guest(self, name: str, *lines: str, number: int | None = None) -> Guest:
        """Start a guest and wait until it answers. `lines` replace defaults in its xl.cfg."""
        guest, job = self._create(name, lines, number)
        job.succeed(GUEST_SECONDS)
        return guest

    def guests(self, names: Sequence[str], *lines: str) -> list[Guest]:
        """Start them a few at once, which is quicker."""
        guests = []
        for first in range(0, len(names), GUESTS_AT_ONCE):
            batch = names[first : first + GUESTS_AT_ONCE]
            for guest, job in [self._create(name, lines, None) for name in batch]:
                job.succeed(GUEST_SECONDS)
                guests.append(guest)
        return guests

    def status(self) -> dict[str, Any]:
        """What `xenio status --json` says."""
        return dict(json.loads(self.succeed("xenio status --json")))

    def check(self) -> None:
        """Raise if the host has died or hung."""
        self._emulator.check()

    def check_consoles(self) -> None:
        """Raise if Xen, dom0 or a guest has logged an assertion, an oops or a warning."""
        if faults := self.logs.faults():
            raise LabError("\n  ".join([f"faults in {self.logs.directory}:", *faults[:10]]))

    def wait_until(self, condition: Callable[[], T], timeout: float = 60) -> T:
        """The first true value of `condition`."""
        deadline = time.monotonic() + timeout
        while not (value := condition()):
            self.check()
            if time.monotonic() > deadline:
                raise DeadlineError(f"the condition did not come true in {timeout:g} s")
            time.sleep(POLL_SECONDS)
        return value
