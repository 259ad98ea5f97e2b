"""Build steps: logged, resumable, and ending in one message when they fail."""

import fcntl
import hashlib
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from .config import BUILD, tool_environment

PROGRESS_SECONDS = 15
LOW_DISK_BYTES = 16 << 20
JOBS = f"-j{len(os.sched_getaffinity(0))}"

Command = Sequence[str | Path]


class BuildError(Exception):
    """A failure whose message tells the user the cause."""


def say(message: str) -> None:
    print(f"xenio: {message}", file=sys.stderr, flush=True)


def disk_full() -> BuildError:
    return BuildError(f"the disk that holds {BUILD} is full; free some space and run this again")


def digest(*inputs: str | bytes | Path) -> str:
    """Fingerprint strings, bytes and the contents of files."""
    total = hashlib.sha256()
    for item in inputs:
        if isinstance(item, Path):
            item = item.read_bytes()
        total.update(hashlib.sha256(item.encode() if isinstance(item, str) else item).digest())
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


@contextmanager
def build_lock() -> Iterator[None]:
    """Let one process at a time write to the build directory."""
    BUILD.mkdir(exist_ok=True)
    with (BUILD / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say("waiting for another build in this checkout")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


class Step:
    """Work that is redone when its inputs change, its outputs go, or it never finished.

    if (step := Step("Making x", "x", digest(source), [x])).needed:
        with step:
            step.run(["cc", "-o", x, source])
    """

    def __init__(self, title: str, name: str, inputs: str = "", outputs: Sequence[Path] = ()):
        self.title = title
        self.log = BUILD / "logs" / f"{name}.log"
        self._stamp = BUILD / "stamps" / name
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
        self._began = time.monotonic()
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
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
                # sudo must stay in the terminal's foreground group to reuse its password.
                process_group=None if command[0] == "sudo" else 0,
            )
        try:
            status = self._wait(child)
        except BaseException:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGINT)
            child.wait()
            raise
        if status:
            raise self._failure(self.log.read_bytes()[start:].decode(errors="replace"), advice)

    def _wait(self, child: "subprocess.Popen[bytes]") -> int:
        while True:
            with suppress(subprocess.TimeoutExpired):
                return child.wait(PROGRESS_SECONDS)
            latest = self.log.read_text(errors="replace").strip().rpartition("\n")[2]
            say(f"  {time.monotonic() - self._began:4.0f} s  {' '.join(latest.split())[:80]}")

    def _failure(self, output: str, advice: str) -> BuildError:
        if "No space left on device" in output or shutil.disk_usage(BUILD).free < LOW_DISK_BYTES:
            return disk_full()
        lines = output.strip().splitlines()
        errors = [line for line in lines if re.search(r"^E: |\berror\b|undefined ref", line)]
        shown = "".join(f"\n  {line}" for line in (errors[:8] or lines[-8:]))
        return BuildError(f"{self.title} failed:{shown}\n{advice}The full log is {self.log}")
