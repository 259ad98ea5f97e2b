"""`scripts/lab`, as a user runs it. However a run ends, it leaves nothing behind."""

import os
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest

LAB = Path(__file__).parents[2] / "scripts/lab"
SMALL = ["--debug", "--llcs", "1", "--dom0-vcpus", "1"]
DEADLINE = 900  # the first run may have everything to build
full = pytest.mark.full


@pytest.fixture
def lab_run(tmp_path, tmp_path_factory, lab):
    lab.close()
    scratch = tmp_path_factory.mktemp("t")
    started = []

    def start(script, *options):
        (tmp_path / "script").write_bytes(script.encode())
        process = subprocess.Popen(
            [LAB, "run", *SMALL, *options, tmp_path / "script"],
            env={**os.environ, "TMPDIR": str(scratch)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        started.append(process)
        return process

    def leftovers():
        commands = subprocess.run(["ps", "-eww", "-o", "args"], capture_output=True, check=True)
        processes = [line for line in commands.stdout.splitlines() if bytes(scratch) in line]
        return processes + list(scratch.iterdir())

    yield start
    for process in started:
        process.kill()
        process.communicate()
    deadline = time.monotonic() + 10
    while leftovers() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not leftovers()


def test_output_status_and_files_come_back(lab_run, tmp_path):
    script = """
        echo out; echo err >&2; echo kept >$OUT/file
        lab-exec outside 'seq 200000; exit 3' | tail -n 1; echo ${PIPESTATUS[0]}
        $IN/program; cat "$IN/some data/file"; touch $IN/more
        lab-exec nobody true; lab-guest web 1; lab-meter start
        sleep 1000 &
        exit 7
    """
    (tmp_path / "program").write_text("#!/bin/sh\necho ran\n")
    (tmp_path / "program").chmod(0o755)
    (tmp_path / "some data").mkdir()
    (tmp_path / "some data/file").write_text("read\n")
    copies = ["--copy", tmp_path / "program", "--copy", tmp_path / "some data"]
    run = lab_run(script.replace("\n", "\r\n"), "--out", tmp_path / "out", *copies)
    out, err = run.communicate(timeout=DEADLINE)
    assert (run.returncode, out) == (7, "out\n200000\n3\nran\nread\n")
    assert (tmp_path / "out/file").read_text() == "kept\n"
    for message in ("\nerr\n", "no guest is named 'nobody'", "from 3 to 254", "with --meter"):
        assert message in err


@pytest.mark.parametrize(
    ("script", "options", "status", "message"),
    [
        pytest.param("sleep 1000", ["--timeout", "2"], 124, "took over 2 s", marks=full),
        ("echo c >/proc/sysrq-trigger", [], 125, "Kernel panic"),
        pytest.param("pkill -STOP python3", [], 125, "hangs", marks=full),
    ],
    ids=["timeout", "panic", "hang"],
)
def test_a_failure_ends_with_the_console(lab_run, script, options, status, message):
    run = lab_run(script, *options)
    _, err = run.communicate(timeout=DEADLINE)
    assert run.returncode == status and message in err and "The last lines of" in err


@full
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run(lab_run, how):
    run = lab_run("echo ready; sleep 1000")
    assert select.select([run.stdout], [], [], DEADLINE)[0] and run.stdout.readline() == "ready\n"
    run.send_signal(how)
    _, err = run.communicate(timeout=60)
    if how == signal.SIGINT:
        assert run.returncode == 130 and "The last lines of" in err
    else:
        assert run.returncode == -how


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--cores", "0"], "cores must be 1 to"), (["--timeout", "soon"], "number of seconds")],
)
def test_bad_options_are_named(lab_run, options, message):
    run = lab_run("true", *options)
    assert message in run.communicate(timeout=60)[1] and run.returncode
