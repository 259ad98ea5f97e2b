"""Build steps: logged, resumable, and ending in one message when they fail."""

import errno
import fcntl
import hashlib
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from .config import BUILD, require_checkout, tool_environment
from .config import BuildError as BuildError

PROGRESS_SECONDS = 15
LOW_DISK_BYTES = 16 << 20
# After Ctrl-C, make removes the targets it was writing, but not their dependency files.
UNSETTLED_SECONDS = 2
JOBS = f"-j{len(os.sched_getaffinity(0))}"

Command = Sequence[str | Path]


class DiskFullError(BuildError):
    """Whatever was written lately may be cut short."""


def say(message: str) -> None:
    print(f"xenio: {message}", file=sys.stderr, flush=True)


def disk_full() -> BuildError:
    return DiskFullError(f"the disk that holds {BUILD} is full; free some space and run this again")


def _disk_is_low() -> bool:
    return shutil.disk_usage(BUILD).free < LOW_DISK_BYTES


def says_disk_full(output: str) -> bool:
    signs = "No space left on device|Disk quota exceeded|don't have enough free space"
    return bool(re.search(signs, output))


def digest(*inputs: str | bytes | Path) -> str:
    """Fingerprint strings, bytes and the contents of files."""
    total = hashlib.sha256()
    for item in inputs:
        data = item.read_bytes() if isinstance(item, Path) else item
        total.update(hashlib.sha256(data.encode() if isinstance(data, str) else data).digest())
    return total.hexdigest()


def fresh_directory(path: Path) -> Path:
    if path.exists():
        shutil.rmtree(path)
    path.mkdir(parents=True)
    return path


def write_if_changed(path: Path, data: bytes, mode: int = 0o644) -> None:
    """Replace a file atomically. An unchanged file keeps its time, so make skips it."""
    if path.is_file() and path.read_bytes() == data:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + ".partial")
    partial.write_bytes(data)
    partial.chmod(mode)
    partial.replace(path)


def query(command: Command) -> str:
    """The output of a quick command; empty if it has none or fails."""
    result = subprocess.run(
        command, env=tool_environment(), capture_output=True, text=True, check=False
    )
    return result.stdout


_lock_owner = threading.RLock()
_lock_descriptors: list[int] = []  # one while this process holds the lock, else none


@contextmanager
def build_lock() -> Iterator[None]:
    """Let one thread of one process at a time write to the build directory. It may nest."""
    with _lock_owner:
        if _lock_descriptors:
            yield
            return
        require_checkout()
        BUILD.mkdir(exist_ok=True)
        with (BUILD / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                say("waiting for another build in this checkout")
                fcntl.flock(lock, fcntl.LOCK_EX)
            _lock_descriptors.append(lock.fileno())
            try:
                yield
            finally:
                _lock_descriptors.clear()


@contextmanager
def building() -> Iterator[None]:
    """Wrap every build in this. It holds the lock, and reports a full disk as a BuildError."""
    try:
        with build_lock():
            yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise disk_full() from error
        raise


def _discard_since(directory: Path, since_ns: int) -> None:
    for parent, _, names in os.walk(directory):
        for path in (Path(parent, name) for name in names):
            if path.lstat().st_mtime_ns >= since_ns:
                path.unlink()


class Step:
    """Work that is redone when its inputs change, its outputs go, or it never finished.

    if (step := Step("Making x", "x", digest(source), [x])).needed:
        with step:
            step.run(["cc", "-o", x, source])

    `incremental` names a directory where the step runs make. Make would take a half-written
    object for a finished one, so what a dying run may have been writing there is removed first.
    """

    def __init__(
        self,
        title: str,
        name: str,
        inputs: str = "",
        outputs: Sequence[Path] = (),
        incremental: Path | None = None,
    ):
        self.title = title
        self.log = BUILD / "logs" / f"{name}.log"
        self._stamp = BUILD / "stamps" / name
        # While this file exists, files in `incremental` that are as new as it is are suspect.
        self._suspect = BUILD / "stamps" / f"{name}.suspect"
        self._incremental = incremental
        self._inputs = inputs
        self._outputs = outputs
        self._began = time.monotonic()

    @property
    def needed(self) -> bool:
        done = self._stamp.exists() and self._stamp.read_text() == self._inputs
        return not (done and all(path.exists() for path in self._outputs))

    def __enter__(self) -> "Step":
        say(self.title)
        self._stamp.unlink(missing_ok=True)
        write_if_changed(self.log, b"")
        if self._incremental:
            if self._suspect.exists():
                _discard_since(self._incremental, self._suspect.stat().st_mtime_ns)
            self._suspect.parent.mkdir(exist_ok=True)
            self._suspect.touch()
        self._began = time.monotonic()
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error is KeyboardInterrupt and self._incremental:
            since = max(time.time() - UNSETTLED_SECONDS, self._suspect.stat().st_mtime)
            os.utime(self._suspect, (since, since))
        elif error in (None, BuildError):
            self._suspect.unlink(missing_ok=True)
        if error is None:
            write_if_changed(self._stamp, self._inputs.encode())

    def run(
        self,
        command: Command,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        advice: str = "",
    ) -> None:
        """Run a command into the log, showing progress. `advice` follows a failure."""
        with self.log.open("ab") as log:
            start = log.tell()
            child = subprocess.Popen(
                command,
                cwd=cwd,
                env={**tool_environment(), **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                # If we are killed and make lives on, the next build must wait for it.
                pass_fds=_lock_descriptors if self._incremental else (),
                # sudo must stay in the terminal's foreground group to reuse its password.
                process_group=None if command[0] == "sudo" else 0,
            )
        try:
            status = self._wait(child)
        except BaseException:
            # A shell's background job ignores SIGINT, and so do its children.
            ignored = signal.getsignal(signal.SIGINT) == signal.SIG_IGN
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGTERM if ignored else signal.SIGINT)
            child.wait()
            raise
        if status:
            raise self._failure(self.log.read_bytes()[start:].decode(errors="replace"), advice)

    def _wait(self, child: "subprocess.Popen[bytes]") -> int:
        while True:
            with suppress(subprocess.TimeoutExpired):
                return child.wait(PROGRESS_SECONDS)
            if _disk_is_low():  # apt waits for ever, rather than fail
                raise disk_full()
            latest = self.log.read_text(errors="replace").strip().rpartition("\n")[2]
            say(f"  {time.monotonic() - self._began:4.0f} s  {' '.join(latest.split())[:80]}")

    def _failure(self, output: str, advice: str) -> BuildError:
        if says_disk_full(output) or _disk_is_low():
            return disk_full()
        lines = output.strip().splitlines()
        errors = [line for line in lines if re.search(r"^E: |^ERROR|\berror\b|undefined ref", line)]
        shown = "".join(f"\n  {line}" for line in (errors[:8] or lines[-8:]))
        return BuildError(f"{self.title} failed:{shown}\n{advice}The full log is {self.log}")
