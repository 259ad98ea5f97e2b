"""The files that a recorder holds: its lock, and its output."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from .. import XenoprofError
from .session import BUSY

LOCK = "/run/xenoprof.lock"


@contextmanager
def alone(path: str = LOCK) -> Iterator[None]:
    """Xen turns a second profiler away too, but only once the first has mapped its buffers."""
    with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise XenoprofError(f"{BUSY}, as process {lock.read().strip()}") from None
        lock.truncate()
        print(os.getpid(), file=lock, flush=True)
        yield


@contextmanager
def _replacing(path: str) -> Iterator[BinaryIO]:
    partial = f"{path}.partial"
    if os.path.lexists(partial):  # a killed recorder's
        os.unlink(partial)
    descriptor = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with open(descriptor, "wb") as file:
            yield file
    except BaseException:
        os.unlink(partial)
        raise
    if os.path.exists(path):
        os.replace(path, f"{path}.old")
    os.replace(partial, path)


@contextmanager
def output(path: str) -> Iterator[BinaryIO]:
    """Only a whole profile takes the name. It is private, as it has kernels' addresses."""
    special = os.path.exists(path) and not os.path.isfile(path)  # a pipe or a device
    try:
        with open(path, "wb") if special else _replacing(os.path.realpath(path)) as file:
            yield file
    except OSError as error:
        raise XenoprofError(f"cannot write {path}: {error.strerror}") from error
