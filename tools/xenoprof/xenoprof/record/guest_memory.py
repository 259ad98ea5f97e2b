"""Reading a guest's memory by virtual address."""

import ctypes
from ctypes import c_int, c_uint32, c_ulong, c_ulonglong, c_void_p

from xenio.libxen import PAGE_BYTES, ForeignMemory, quiet_logger

from .. import XenoprofError

# No stable library walks a guest's page tables. This one comes with xl.
LIBRARY = "libxenctrl.so.4.20"


class GuestMemory:
    """Each page is read once, through the page tables that the guest's first vCPU has then."""

    def __init__(self, memory: ForeignMemory, domid: int):
        try:
            self._lib = lib = ctypes.CDLL(LIBRARY)
        except OSError as error:
            raise XenoprofError(f"cannot load {LIBRARY}; install libxenmisc4.20") from error
        lib.xc_interface_open.restype = c_void_p
        lib.xc_translate_foreign_address.argtypes = [c_void_p, c_uint32, c_int, c_ulonglong]
        lib.xc_translate_foreign_address.restype = c_ulong
        self._handle = c_void_p(lib.xc_interface_open(c_void_p(quiet_logger(lib)), None, 0))
        if not self._handle:
            raise XenoprofError(f"cannot open {LIBRARY}")
        self._memory = memory
        self._domid = domid
        self._pages: dict[int, bytes] = {}

    def __enter__(self) -> "GuestMemory":
        return self

    def __exit__(self, *_: object) -> None:
        self._lib.xc_interface_close(self._handle)

    def _page(self, address: int) -> bytes:
        frame = self._lib.xc_translate_foreign_address(self._handle, self._domid, 0, address)
        if not frame:
            return b""
        try:
            page = self._memory.map(self._domid, frame, 1)
        except OSError:  # the guest wrote those tables, and may name any frame
            return b""
        data = bytes(page)
        self._memory.unmap(page)
        return data

    def read(self, address: int, length: int) -> bytes | None:
        data, skip = b"", address % PAGE_BYTES
        for page in range(address - skip, address + length, PAGE_BYTES):
            if page not in self._pages:
                self._pages[page] = self._page(page % (1 << 64))
            if not self._pages[page]:
                return None
            data += self._pages[page]
        return data[skip : skip + length]
