"""A compiled BPF object, through libbpf."""

import ctypes
import errno
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from ctypes import c_char_p, c_int, c_size_t, c_void_p

from . import XenioError
from .sysfs import read_if_there

HOME = "/usr/lib/xenio"
LIBRARY = "libbpf.so.1"
LOCKDOWN = "/sys/kernel/security/lockdown"
POINTER_CALLS = (
    "bpf_map__initial_value bpf_object__find_map_by_name bpf_object__next_program "
    "bpf_object__open bpf_program__attach ring_buffer__new"
).split()
RingCallback = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p, c_size_t)


def _library() -> ctypes.CDLL:
    try:
        lib = ctypes.CDLL(LIBRARY, use_errno=True)
    except OSError as error:
        raise XenioError(f"cannot load {LIBRARY}; install libbpf1") from error
    for name in POINTER_CALLS:
        getattr(lib, name).restype = c_void_p
    lib.bpf_program__section_name.restype = c_char_p
    lib.libbpf_set_print(None)  # it would say much more than one line can pass on
    return lib


def check(succeeded: object, what: str) -> None:
    if not succeeded:
        raise XenioError(f"cannot {what}: {os.strerror(ctypes.get_errno())}")


class BpfObject(ExitStack):
    """Loaded, with `constants` in its section `section`. What it attaches ends with it."""

    def __init__(self, path: str, section: str, constants: bytes) -> None:
        super().__init__()
        self._callbacks: list[object] = []  # libbpf holds only their addresses
        self.lib = lib = _library()
        self._file = c_void_p(lib.bpf_object__open(os.fsencode(path)))
        check(self._file, f"read {path}")
        self.callback(lib.bpf_object__close, self._file)
        try:
            size = c_size_t(len(constants))
            filled = not lib.bpf_map__set_initial_value(self._map(section), constants, size)
            check(filled, f"put the settings in {path}")
            loaded = not lib.bpf_object__load(self._file)
            if not loaded and "[confidentiality]" in (read_if_there(LOCKDOWN) or ""):
                raise XenioError(f"cannot load {path} under lockdown=confidentiality")
            check(loaded, f"load {path} into the kernel")
        except XenioError:
            self.close()
            raise

    def _map(self, name: str) -> c_void_p:
        found = c_void_p(self.lib.bpf_object__find_map_by_name(self._file, name.encode()))
        check(found, f"find {name} in a BPF program")
        return found

    def programs(self) -> Iterator[c_void_p]:
        """In the order of their source."""
        program = c_void_p()
        while program := c_void_p(self.lib.bpf_object__next_program(self._file, program)):
            yield program

    def attach(self) -> None:
        """Each program, to the tracepoint that its section names."""
        for program in self.programs():
            target = self.lib.bpf_program__section_name(program).decode().partition("/")[2]
            link = c_void_p(self.lib.bpf_program__attach(program))
            if not link and ctypes.get_errno() == errno.ENOENT:
                raise XenioError(f"there is no tracepoint {target}; reboot to load newer modules")
            check(link, f"attach to {target}")
            self.callback(self.lib.bpf_link__destroy, link)

    def data(self, section: str) -> bytes:
        """What a section of variables holds now."""
        size = c_size_t()
        start = self.lib.bpf_map__initial_value(self._map(section), ctypes.byref(size))
        return ctypes.string_at(start, size.value)

    def ring(self, name: str) -> Callable[[int], list[bytes]]:
        """A call that takes up to so many records from a ring buffer, and does not wait."""
        records: list[bytes] = []

        def receive(_: int, start: int, size: int) -> int:
            records.append(ctypes.string_at(start, size))
            return 0

        self._callbacks.append(callback := RingCallback(receive))
        descriptor = self.lib.bpf_map__fd(self._map(name))
        ring = c_void_p(self.lib.ring_buffer__new(descriptor, callback, None, None))
        check(ring, f"open the ring buffer {name}")
        self.callback(self.lib.ring_buffer__free, ring)

        def take(most: int) -> list[bytes]:
            check(self.lib.ring_buffer__consume_n(ring, c_size_t(most)) >= 0, f"read {name}")
            taken = records.copy()
            records.clear()
            return taken

        return take
