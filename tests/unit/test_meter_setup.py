"""What the meter says when its files, or the other end of a socket, are not as they should be."""

import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from xenio_meter import Meter, MeterError
from xenio_meter.probe import Probe

SOME_FILE = Path(__file__)


@pytest.fixture
def directory() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def test_bad_arguments(directory: Path) -> None:
    with pytest.raises(MeterError, match="plugin .*absent.so does not exist"):
        Meter(directory / "absent.so", directory, [0], SOME_FILE)
    with pytest.raises(MeterError, match="too long for a Unix socket"):
        Meter(SOME_FILE, directory / ("x" * 100), [0], SOME_FILE)
    with pytest.raises(MeterError, match="each CPU needs an LLC"):
        Meter(SOME_FILE, directory, [], SOME_FILE)
    with pytest.raises(MeterError, match="cannot read Xen's symbols: .*not recognized"):
        Meter(SOME_FILE, directory, [0], SOME_FILE)


def test_no_qemu(directory: Path) -> None:
    with pytest.raises(MeterError, match="is QEMU running with the meter's arguments"):
        Probe(SOME_FILE, directory, [0], timeout=0.05).start()


def test_a_silent_qemu(directory: Path) -> None:
    with socket.socket(socket.AF_UNIX) as silent:
        silent.bind(str(directory / "meter.qmp"))
        silent.listen()
        with pytest.raises(MeterError, match="monitor did not answer in 0.05 s"):
            Probe(SOME_FILE, directory, [0], timeout=0.05).start()
