"""Lines of text over a Unix socket, with a deadline on every wait."""

import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import MeterError

POLL_SECONDS = 0.01


class Channel:
    """A connection to `peer`, which has `timeout` seconds to appear and to finish each reply."""

    def __init__(self, path: Path, peer: str, timeout: float):
        self._peer = peer
        self._timeout = timeout
        self._deadline = time.monotonic() + timeout
        self._received = bytearray()
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(timeout)
        while True:
            try:
                self._socket.connect(str(path))
                return
            except OSError as error:
                starting = isinstance(error, FileNotFoundError | ConnectionRefusedError)
                if not starting or time.monotonic() > self._deadline:
                    self.close()
                    raise MeterError(
                        f"cannot reach {peer} at {path}: {error.strerror or error}; "
                        "is QEMU running with the meter's arguments?"
                    ) from None
            time.sleep(POLL_SECONDS)

    def send(self, line: str) -> None:
        self._deadline = time.monotonic() + self._timeout
        with self._waiting():
            self._socket.sendall(line.encode() + b"\n")

    def receive(self) -> str:
        while (end := self._received.find(b"\n")) < 0:
            with self._waiting():
                if not (data := self._socket.recv(1 << 16)):
                    raise ConnectionResetError
            self._received += data
        line = self._received[:end].decode()
        del self._received[: end + 1]
        return line

    def close(self) -> None:
        self._socket.close()

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        """A failure closes the connection, so that a late reply cannot answer the next request."""
        try:
            if (left := self._deadline - time.monotonic()) <= 0:
                raise TimeoutError
            self._socket.settimeout(left)
            yield
        except TimeoutError:
            self.close()
            raise MeterError(f"{self._peer} did not answer in {self._timeout:g} s") from None
        except OSError:
            self.close()
            raise MeterError(f"lost the connection to {self._peer}; has QEMU ended?") from None
