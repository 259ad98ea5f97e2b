"""Xen's stable C libraries, through ctypes. Every failure is an OSError."""

import ctypes
import errno
import os
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_uint, c_uint32, c_uint64, c_void_p

XTL_CRITICAL = 9
XBT_NULL = 0
DOMID_SELF, DOMID_XEN = 0x7FF0, 0x7FF2
PAGE_BYTES = 4096
WATCH_TOKEN = b"xenio"
PROT_READ, PROT_WRITE = 1, 2

_libc = ctypes.CDLL(None)
_libc.free.argtypes = [c_void_p]
_libc.free.restype = None


def _last_error() -> OSError:
    number = ctypes.get_errno()
    return OSError(number, os.strerror(number))


def _take_string(pointer: int | None) -> str:
    """The text that a library returned from malloc."""
    if not pointer:
        raise _last_error()
    text = ctypes.string_at(pointer)
    _libc.free(pointer)
    return text.decode(errors="replace")


def quiet_logger(lib: ctypes.CDLL) -> int:
    """The default logger would print its own version of each error that we report."""
    lib.xtl_createlogger_stdiostream.argtypes = [c_void_p, c_int, c_uint]
    lib.xtl_createlogger_stdiostream.restype = c_void_p
    return int(lib.xtl_createlogger_stdiostream(c_void_p.in_dll(_libc, "stderr"), XTL_CRITICAL, 0))


def _open(lib: ctypes.CDLL, function: str) -> int:
    """A handle. The libraries that take a logger all open alike."""
    opener = lib[function]
    opener.argtypes = [c_void_p, c_uint]
    opener.restype = c_void_p
    if not (handle := opener(quiet_logger(lib), 0)):
        raise _last_error()
    return int(handle)


class Hypfs:
    """The hypervisor's file system. The handle lasts as long as the process."""

    def __init__(self, library: str = "libxenhypfs.so.1") -> None:
        self._lib = lib = ctypes.CDLL(library, use_errno=True)
        lib.xenhypfs_read.argtypes = [c_void_p, c_char_p]
        lib.xenhypfs_read.restype = c_void_p
        lib.xenhypfs_write.argtypes = [c_void_p, c_char_p, c_char_p]
        self._handle = _open(lib, "xenhypfs_open")

    def read(self, path: str) -> str:
        return _take_string(self._lib.xenhypfs_read(self._handle, path.encode()))

    def write(self, path: str, value: str) -> None:
        if self._lib.xenhypfs_write(self._handle, path.encode(), value.encode()):
            raise _last_error()


class Hypercalls:
    """The handle, and one page for arguments, last as long as the process."""

    def __init__(self, library: str = "libxencall.so.1") -> None:
        self._lib = lib = ctypes.CDLL(library, use_errno=True)
        lib.xencall_alloc_buffer.argtypes = [c_void_p, c_size_t]
        lib.xencall_alloc_buffer.restype = c_void_p
        lib.xencall2.argtypes = [c_void_p, c_uint, c_uint64, c_uint64]
        self._handle = _open(lib, "xencall_open")
        self._page = lib.xencall_alloc_buffer(self._handle, PAGE_BYTES)
        if not self._page:
            raise _last_error()

    def call(self, number: int, operation: int, argument: bytes = b"") -> bytes:
        """Returns the argument as Xen left it."""
        ctypes.memmove(self._page, argument, len(argument))
        if self._lib.xencall2(self._handle, number, operation, self._page) < 0:
            raise _last_error()
        return ctypes.string_at(self._page, len(argument))


class ForeignMemory:
    """Maps frames that are not this process's. The handle lasts as long as the process."""

    def __init__(self, library: str = "libxenforeignmemory.so.1") -> None:
        self._lib = lib = ctypes.CDLL(library, use_errno=True)
        lib.xenforeignmemory_map.argtypes = [c_void_p, c_uint32, c_int, c_size_t, *[c_void_p] * 2]
        lib.xenforeignmemory_map.restype = c_void_p
        self._handle = _open(lib, "xenforeignmemory_open")

    def map(self, domid: int, first: int, count: int, writable: bool = False) -> memoryview:
        frames = (c_uint64 * count)(*range(first, first + count))
        protection = PROT_READ | PROT_WRITE * writable
        address = self._lib.xenforeignmemory_map(
            self._handle, domid, protection, count, frames, None
        )
        if not address:
            raise _last_error()
        pages = memoryview((ctypes.c_ubyte * (count * PAGE_BYTES)).from_address(address)).cast("B")
        return pages if writable else pages.toreadonly()

    def copy(self, domid: int, frames: list[int]) -> list[bytes | None]:
        """A page for each frame, or None where Xen refuses it."""
        count, errors = len(frames), (c_int * len(frames))()
        address = self._lib.xenforeignmemory_map(
            self._handle, domid, PROT_READ, count, (c_uint64 * count)(*frames), errors
        )
        if not address:
            return [None] * count
        pages = [
            None if error else ctypes.string_at(address + number * PAGE_BYTES, PAGE_BYTES)
            for number, error in enumerate(errors)
        ]
        self._lib.xenforeignmemory_unmap(c_void_p(self._handle), c_void_p(address), c_size_t(count))
        return pages

    def unmap(self, pages: memoryview) -> None:
        """`pages` is as map() returned it. No view of it may be used afterwards."""
        count = c_size_t(len(pages) // PAGE_BYTES)
        self._lib.xenforeignmemory_unmap(c_void_p(self._handle), pages.obj, count)


def map_xen_frames(first: int, count: int, library: str = "libxenforeignmemory.so.1") -> memoryview:
    """Frames that Xen shares with dom0, read-only. They stay mapped as long as the process."""
    return ForeignMemory(library).map(DOMID_XEN, first, count)


def _name_path(domid: int) -> str:
    """libxl lets the domain read this, and not write it."""
    return f"/local/domain/{domid}/name"


class Xenstore:
    """The toolstack's database, which alone knows the names of domains."""

    def __init__(self, library: str = "libxenstore.so.4") -> None:
        self._lib = lib = ctypes.CDLL(library, use_errno=True)
        lib.xs_open.argtypes = [ctypes.c_ulong]
        lib.xs_open.restype = c_void_p
        lib.xs_read.argtypes = [c_void_p, c_uint32, c_char_p, ctypes.POINTER(c_uint)]
        lib.xs_read.restype = c_void_p
        self._handle = lib.xs_open(0)
        if not self._handle:
            raise _last_error()

    def read(self, path: str) -> str:
        return _take_string(self._lib.xs_read(self._handle, XBT_NULL, path.encode(), c_uint()))

    def domain_name(self, domid: int) -> str:
        return self.read(_name_path(domid))

    def domain_uuid(self, domid: int) -> str:
        """libxl writes it together with the name, and as safely. dom0 has none."""
        return self.read(f"/local/domain/{domid}/vm").removeprefix("/vm/")

    def domain_type(self, domid: int) -> str:
        """As in xl.cfg. Only domains that libxl made have one."""
        return self.read(f"/libxl/{domid}/type")

    def _watch(self, function: str, path: str) -> None:
        call = self._lib[function]
        call.argtypes, call.restype = [c_void_p, c_char_p, c_char_p], c_bool
        if not call(self._handle, path.encode(), WATCH_TOKEN):
            raise _last_error()

    def watch_domains(self) -> None:
        """For their starts and ends. Every watch also fires once when it is set."""
        self._watch("xs_watch", "@introduceDomain")
        self._watch("xs_watch", "@releaseDomain")

    def watch_name(self, domid: int) -> None:
        self._watch("xs_watch", _name_path(domid))

    def unwatch_name(self, domid: int) -> None:
        self._watch("xs_unwatch", _name_path(domid))

    def fileno(self) -> int:
        """It is readable while a watch has fired."""
        if (descriptor := int(self._lib.xs_fileno(c_void_p(self._handle)))) < 0:
            raise _last_error()
        return descriptor

    def drain(self) -> bool:
        """Whether any watch has fired since the last call."""
        self._lib.xs_check_watch.restype = c_void_p
        fired = False
        while event := self._lib.xs_check_watch(c_void_p(self._handle)):
            _libc.free(event)
            fired = True
        if ctypes.get_errno() != errno.EAGAIN:
            raise _last_error()
        return fired
