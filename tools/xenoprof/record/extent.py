"""How long a recording lasts: until its command ends, its time is up, or a signal comes."""

import ctypes
import os
import signal
import time

from .. import XenoprofError

GRACE_SECONDS = 5
SIGSET_WORDS = 16
LIBC = ctypes.CDLL(None)


def take_signal(signals: set[signal.Signals], seconds: float) -> int | None:
    """One of these blocked signals, unless the time runs out or the process is stopped first.

    Python's own sigtimedwait() returns uninitialised memory if a stop outlasts its timeout.
    """
    wanted = (ctypes.c_ulong * SIGSET_WORDS)(sum(1 << (each - 1) for each in signals))
    timeout = (ctypes.c_long * 2)(*divmod(int(seconds * 1e9), 10**9))
    number: int = LIBC.sigtimedwait(wanted, None, timeout)
    return number if number > 0 else None


class Extent:
    """Holds signals back while it is open, so that none can cut a profile short."""

    def __init__(self, command: list[str], seconds: float | None):
        self._command = command
        self._seconds = seconds
        self._deadline = float("inf")
        self._child: int | None = None
        self.status = 0
        """The command's, as a shell gives it, if it ended by itself or by Ctrl-C."""
        self._signals = {signal.SIGINT, signal.SIGTERM, signal.SIGCHLD}
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            self._signals.add(signal.SIGHUP)

    def __enter__(self) -> "Extent":
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if ignored, the status would be lost
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, self._signals)
        return self

    def __exit__(self, *_: object) -> None:
        self.end_command()
        while take_signal(self._signals, 0):
            pass
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)

    def begin(self) -> None:
        if self._seconds:
            self._deadline = time.monotonic() + self._seconds
        if not self._command:
            return
        try:
            self._child = os.posix_spawnp(
                self._command[0],
                self._command,
                os.environ,
                setsigmask=self._mask,
                setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # Python ignores them
            )
        except OSError as error:
            raise XenoprofError(f"cannot run {self._command[0]}: {error.strerror}") from None

    def _reap(self) -> int | None:
        """The command's status, if it has just ended."""
        pid, status = os.waitpid(self._child, os.WNOHANG) if self._child else (0, 0)
        if not pid:
            return None
        self._child = None
        code = os.waitstatus_to_exitcode(status)
        return code if code >= 0 else 128 - code

    def goes_on_after(self, seconds: float) -> bool:
        """Wait that long, or until the end."""
        left = self._deadline - time.monotonic()
        arrived = take_signal(self._signals, max(min(seconds, left), 0))
        if (status := self._reap()) is not None:
            self.status = status
            return False
        if arrived and arrived != signal.SIGCHLD:
            self.status = 128 + arrived if self._command else 0
            return False
        return time.monotonic() < self._deadline

    def end_command(self) -> None:
        for number in (signal.SIGTERM, signal.SIGKILL):
            deadline = time.monotonic() + GRACE_SECONDS
            if self._child:
                os.kill(self._child, number)
            while self._child and self._reap() is None and time.monotonic() < deadline:
                take_signal({signal.SIGCHLD}, 0.1)
