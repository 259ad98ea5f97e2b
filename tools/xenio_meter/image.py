"""What a hypervisor's xen-syms file says about it."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .errors import MeterError
from .symbols import SymbolTable

TOOL_SECONDS = 60


@dataclass(frozen=True)
class XenImage:
    path: Path
    symbols: SymbolTable
    build_id: bytes

    @classmethod
    def load(cls, path: Path) -> "XenImage":
        symbols = SymbolTable(_inspect(["nm"], path), str(path))
        found = re.search(r"Build ID: ([0-9a-f]+)", _inspect(["readelf", "--notes"], path))
        if not found:
            raise MeterError(f"{path} has no build ID, so it cannot be matched to a running Xen")
        return cls(path, symbols, bytes.fromhex(found[1]))


def _inspect(tool: list[str], path: Path) -> str:
    try:
        result = subprocess.run(
            [*tool, path],
            env={**os.environ, "LC_ALL": "C"},
            capture_output=True,
            text=True,
            timeout=TOOL_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise MeterError(f"cannot run {tool[0]}, from the package binutils: {error}") from None
    if result.returncode:
        raise MeterError(f"cannot read Xen's symbols: {result.stderr.strip()}")
    return result.stdout
