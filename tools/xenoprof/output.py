"""Writes a result whole or not at all, and never over the profile that it came from."""

import os
import sys
from pathlib import Path

from xenio import files

from . import XenoprofError


def write(destination: str, data: bytes, source: str) -> None:
    if destination == "-":
        sys.stdout.buffer.write(data)
        return
    path = Path(destination)
    try:
        if path.exists() and path.samefile(source):
            raise XenoprofError(f"{destination} is the profile itself; give -o another name")
        if path.exists() and not path.is_file():
            path.write_bytes(data)  # a pipe or a device must stay what it is
        else:
            files.replace(os.path.realpath(path), data)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise XenoprofError(f"cannot write {destination}: {error.strerror}") from None
