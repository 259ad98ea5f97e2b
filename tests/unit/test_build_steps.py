"""Build steps and the build lock, with real processes in a temporary build directory."""

import errno
import fcntl
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from xenio_build import steps
from xenio_build.steps import BuildError, Step, building

# `slow` is half written when the recipe announces itself, and waits for the file `go`.
MAKEFILE = """\
all: quick slow
quick:
\techo made >> count.log; echo whole > $@
slow: quick
\techo half > $@; echo $$PPID > pid; mv pid ../make.pid; \
until [ -e ../go ]; do sleep 0.02; done; echo whole > $@
"""
BUILDER = """\
import sys
from pathlib import Path
from xenio_build import __main__ as cli, steps

steps.BUILD = build = Path(sys.argv.pop())
steps.UNSETTLED_SECONDS = 0

def target():
    with steps.building(), steps.Step("Making", "make", incremental=build / "work") as step:
        step.run(["make", "-f", "../Makefile"], build / "work")

cli.TARGETS["dist"] = target
sys.exit(cli.main())
"""


@pytest.fixture(autouse=True)
def build(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    monkeypatch.setattr(steps, "BUILD", tmp_path)
    return tmp_path


def is_locked(build: Path) -> bool:
    with (build / "lock").open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def start_builder(build: Path) -> "subprocess.Popen[str]":
    return subprocess.Popen(
        [sys.executable, "-c", BUILDER, "dist", build],
        cwd=Path(steps.__file__).parents[1],
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background jobs inherit an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
    )


@contextmanager
def half_way(build: Path) -> Iterator[tuple["subprocess.Popen[str]", int]]:
    """A builder that is writing `slow`, and the process group of its make."""
    (build / "work").mkdir()
    (build / "Makefile").write_text(MAKEFILE)
    with start_builder(build) as builder:
        try:
            deadline = time.monotonic() + 60
            while not (build / "make.pid").exists():
                assert builder.poll() is None and time.monotonic() < deadline
                time.sleep(0.02)
            time.sleep(0.05)  # file times are coarser than the clock
            yield builder, int((build / "make.pid").read_text())
        finally:
            (build / "go").touch()


def resume(build: Path) -> None:
    builder = start_builder(build)
    output = builder.communicate()[1]
    assert builder.returncode == 0, output
    assert (build / "work/slow").read_text() == "whole\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_build_says_so_and_resumes(build: Path, number: int) -> None:
    with half_way(build) as (builder, _):
        made = (build / "work/quick").stat().st_mtime_ns
        builder.send_signal(number)
        lines = builder.communicate()[1].splitlines()
    assert builder.returncode == 130
    assert lines == ["xenio: Making", "xenio: interrupted; run this again to resume"]
    resume(build)
    assert (build / "work/quick").stat().st_mtime_ns == made


def test_a_half_written_object_does_not_outlive_a_kill(build: Path) -> None:
    with half_way(build) as (builder, make):
        builder.kill()
        builder.wait()
        assert is_locked(build), "make is still running"
        os.killpg(make, signal.SIGKILL)
    assert (build / "work/slow").read_text() == "half\n"
    resume(build)


def test_the_lock_nests_and_lasts_to_the_outer_end(build: Path) -> None:
    with building():
        with building():
            assert is_locked(build)
        assert is_locked(build)
    assert not is_locked(build)


def test_a_full_disk_is_a_build_error(build: Path) -> None:
    with pytest.raises(BuildError, match="is full"), building():
        Path("/dev/full").write_text("x")
    with pytest.raises(BuildError, match="is full"), Step("Copying", "copy") as step:
        step.run(["sh", "-c", "/bin/echo x > /dev/full"])
    with pytest.raises(PermissionError), building():
        raise OSError(errno.EACCES, "another error")


def test_a_command_that_hangs_on_a_full_disk_is_stopped(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(steps, "PROGRESS_SECONDS", 0.05)
    monkeypatch.setattr(steps, "LOW_DISK_BYTES", 1 << 62)
    began = time.monotonic()
    with pytest.raises(BuildError, match="is full"), Step("Hanging", "hang") as step:
        step.run(["sleep", "60"])
    assert time.monotonic() - began < 30


def test_a_step_is_redone_when_inputs_change_or_outputs_go(build: Path) -> None:
    output = build / "output"
    with Step("Making", "make", "one", [output]):
        output.touch()
    assert not Step("Making", "make", "one", [output]).needed
    assert Step("Making", "make", "two", [output]).needed
    output.unlink()
    assert Step("Making", "make", "one", [output]).needed


def test_a_failure_shows_the_errors_and_keeps_good_objects(build: Path) -> None:
    work = steps.fresh_directory(build / "work")
    step = Step("Compiling", "cc", incremental=work)
    with pytest.raises(BuildError) as caught, step:
        step.run(["sh", "-c", "touch good.o; echo noise; echo 'a.c: error: no'; false"], work)
    assert str(caught.value) == f"Compiling failed:\n  a.c: error: no\nThe full log is {step.log}"
    assert step.needed
    with step:
        assert (work / "good.o").exists()
