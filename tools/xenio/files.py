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
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode or 0o666)
        with open(descriptor, "wb") as file:
            with suppress(FileNotFoundError):
                os.fchmod(descriptor, mode or stat.S_IMODE(os.stat(path).st_mode))
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        os.replace(draft, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)
