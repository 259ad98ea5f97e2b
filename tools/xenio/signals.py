"""Signals that end a command. They break into its waits, and never into a change of settings."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


class Stopped(BaseException):
    def __init__(self, number: int) -> None:
        self.signal = signal.Signals(number)


class Signals:
    def __init__(self) -> None:
        self._caught: int | None = None
        self._waiting = False

    def __enter__(self) -> "Signals":
        # One that is ignored, as by nohup, stays so.
        heeded = (number for number in ENDING if signal.getsignal(number) != signal.SIG_IGN)
        self._before = {number: signal.signal(number, self._catch) for number in heeded}
        # If it is ignored, every command seems to succeed.
        self._before[signal.SIGCHLD] = signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def _catch(self, number: int, _: object) -> None:
        self._caught = self._caught or number
        if self._waiting:
            self.check()

    def check(self) -> None:
        if self._caught:
            self._waiting = False
            raise Stopped(self._caught)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        self._waiting = True
        try:
            self.check()
            yield
        finally:
            self._waiting = False
        self.check()
