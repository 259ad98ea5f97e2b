"""The parts of the plugin that need no QEMU, called through ctypes."""

import ctypes
import mmap
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from xenio_build import plugin

EVENTS = ("l2", "llc", "remote", "memory", "prefetched", "written_back")
MAX_WORLDS = 8
Outcome = ctypes.c_uint8 * len(EVENTS) * MAX_WORLDS


@cache
def library(*more):
    """`more` are further arguments for the compiler."""
    sources = [*sorted(plugin.FULL_MODEL.glob("*/*.c")), *more]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "parts.so")
        command = [
            "gcc",
            *plugin.FLAGS,
            "-fvisibility=default",
            *plugin.INCLUDES,
            "-o",
            path,
        ]
        subprocess.run([*command, *sources], check=True)
        parts = ctypes.CDLL(str(path))
    parts.hierarchy_new.restype = ctypes.c_void_p
    parts.hierarchy_access.restype = ctypes.c_bool
    parts.engine_access.restype = parts.filter_drops.restype = ctypes.c_bool
    parts.engine_init.restype = parts.engine_command.restype = ctypes.c_char_p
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


class Access(ctypes.Structure):
    _fields_ = (("outcome", Outcome), ("kind", ctypes.c_int))


class Engine:
    """The engine over 1 MiB of RAM, on four cores with an LLC each. There is one at a time."""

    def __init__(self, *more):
        self._parts = library(*more)
        assert self._parts.engine_init((ctypes.c_uint * 9)(4, 1, 8, 2, 0, 0, 256, 8, 0)) is None
        self.ram = mmap.mmap(-1, 1 << 20)
        self.tell("forget")
        self.tell("thaw")
        self.tell("ram", 0, len(self.ram), ctypes.addressof(ctypes.c_char.from_buffer(self.ram)))
        self._parts.engine_start()

    def tell(self, verb, *numbers):
        """The reply's lines, split into words."""
        libc = ctypes.CDLL(None)
        libc.fopen.restype = ctypes.c_void_p
        command = " ".join([verb, *(f"{number:x}" for number in numbers)])
        with tempfile.NamedTemporaryFile("r") as reply:
            stream = ctypes.c_void_p(libc.fopen(reply.name.encode(), b"w"))
            error = self._parts.engine_command(command.encode(), stream)
            libc.fclose(stream)
            if error:
                raise ValueError(error.decode())
            return [line.split() for line in reply]

    def access(self, core, address, store=False):
        """The kind of access, or None for a hit in L1."""
        access = Access()
        line = ctypes.c_uint64(address // 64)
        missed = self._parts.engine_access(core, line, store, ctypes.byref(access))
        return access.kind if missed else None
