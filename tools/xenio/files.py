"""Writing a file whole or not at all."""

import os
import stat
from contextlib import suppress


def replace(path: str, data: bytes, mode: int | None = None) -> None:
    """A reader sees the old file or the new, and a failure leaves nothing behind.

    Without `mode`, the file keeps its own.
    """
    draft = os.path.join(os.path.dirname(path), f".xenio-{os.urandom(6).hex()}.partial")
    try:
        with open(draft, "xb", opener=lambda *how: os.open(*how, mode or 0o666)) as file:
            with suppress(FileNotFoundError):
                os.fchmod(file.fileno(), mode or stat.S_IMODE(os.stat(path).st_mode))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)
