"""The parts of the plugin that need no QEMU, called through ctypes."""

import ctypes
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from xenio_build import plugin

EVENTS = ("l2", "llc", "remote", "memory", "prefetched", "written_back")
MAX_WORLDS = 8
Outcome = ctypes.c_uint8 * len(EVENTS) * MAX_WORLDS


@cache
def library():
    sources = sorted(plugin.SOURCE.glob("*/*.c"))
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "parts.so")
        command = ["gcc", *plugin.FLAGS, "-fvisibility=default", f"-I{plugin.MAP_HEADER.parent}", "-o", path]
        subprocess.run([*command, *sources], check=True)
        parts = ctypes.CDLL(str(path))
    parts.hierarchy_new.restype = ctypes.c_void_p
    parts.hierarchy_access.restype = ctypes.c_bool
    return parts


class Hierarchy:
    """A geometry is (sets, ways). Each call returns, for each world, the events that it caused."""

    def __init__(self, cores, per_llc, l1, l2, llc, degree, worlds=1):
        shape = (ctypes.c_uint * 9)(cores, per_llc, *l1, *(l2 or (0, 0)), *llc, degree)
        self.pointer = ctypes.c_void_p(library().hierarchy_new(shape, worlds))
        self._worlds = worlds

    def _events(self, outcome):
        rows = outcome[: self._worlds]
        return [{name: n for name, n in zip(EVENTS, row, strict=True) if n} for row in rows]

    def access(self, core, line, store):
        outcome = Outcome()
        library().hierarchy_access(self.pointer, core, ctypes.c_uint64(line), store, outcome)
        return self._events(outcome)

    def dma(self, line, *cores):
        outcome = Outcome()
        targets = (ctypes.c_int * MAX_WORLDS)(*(-1 if core is None else core for core in cores))
        library().hierarchy_dma(self.pointer, ctypes.c_uint64(line), targets, outcome)
        return self._events(outcome)
