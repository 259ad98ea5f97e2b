"""Locks between commands that change settings. Take APPLY before AB."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager

from . import XenioError
from .host import Host

AB, APPLY = "ab", "apply"


@contextmanager
def hold(host: Host, name: str, busy: str | None = None) -> Iterator[None]:
    """Waits its turn, unless `busy` gives a message to fail with."""
    os.makedirs(host.locks, 0o700, exist_ok=True)
    with open(os.open(f"{host.locks}/{name}.lock", os.O_RDWR | os.O_CREAT, 0o600)) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | (fcntl.LOCK_NB if busy else 0))
        except BlockingIOError:
            raise XenioError(busy) from None
        yield
