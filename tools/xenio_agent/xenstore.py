"""The little of libxenstore that the mailboxes need."""

import ctypes
from ctypes import POINTER, byref, c_bool, c_char_p, c_uint, c_void_p
from typing import Any


class Xenstore:
    def __init__(self) -> None:
        self._library = ctypes.CDLL("libxenstore.so.4", use_errno=True)
        self._free = self._function("free", None, c_void_p)
        self._handle = self._function("xs_open", c_void_p, ctypes.c_ulong)(0)
        if not self._handle:
            raise OSError(ctypes.get_errno(), "cannot open xenstore")
        path, count = (c_void_p, c_uint, c_char_p), POINTER(c_uint)
        self._read = self._function("xs_read", c_void_p, *path, count)
        self._write = self._function("xs_write", c_bool, *path, c_char_p, c_uint)
        self._remove = self._function("xs_rm", c_bool, *path)
        self._list = self._function("xs_directory", POINTER(c_char_p), *path, count)
        self._watch = self._function("xs_watch", c_bool, c_void_p, c_char_p, c_char_p)
        self._unwatch = self._function("xs_unwatch", c_bool, c_void_p, c_char_p, c_char_p)
        self._wait = self._function("xs_read_watch", POINTER(c_char_p), c_void_p, count)

    def _function(self, name: str, result: Any, *arguments: Any) -> Any:
        function = self._library[name]
        function.restype, function.argtypes = result, arguments
        return function

    def read(self, path: str) -> bytes | None:
        length = c_uint()
        value = self._read(self._handle, 0, path.encode(), byref(length))
        data = ctypes.string_at(value, length.value) if value else None
        self._free(value)
        return data

    def write(self, path: str, data: bytes) -> None:
        if not self._write(self._handle, 0, path.encode(), data, len(data)):
            raise OSError(ctypes.get_errno(), f"cannot write {path} in xenstore")

    def remove(self, path: str) -> None:
        self._remove(self._handle, 0, path.encode())

    def _strings(self, vector: Any, count: c_uint) -> list[str]:
        strings = [vector[index].decode() for index in range(count.value if vector else 0)]
        self._free(vector)
        return strings

    def children(self, path: str) -> list[str]:
        count = c_uint()
        return self._strings(self._list(self._handle, 0, path.encode(), byref(count)), count)

    def watch(self, path: str, token: str) -> None:
        if not self._watch(self._handle, path.encode(), token.encode()):
            raise OSError(ctypes.get_errno(), f"cannot watch {path} in xenstore")

    def unwatch(self, path: str, token: str) -> None:
        self._unwatch(self._handle, path.encode(), token.encode())

    def wait(self) -> str:
        """The token of the next watch to fire. Each fires once when it is set."""
        count = c_uint()
        event = self._strings(self._wait(self._handle, byref(count)), count)
        if not event:
            raise OSError(ctypes.get_errno(), "lost xenstore")
        return event[1]
