"""netback's sampled packets. dom0-kernel/netback/xenio_trace.h is the other side."""

import errno
import io
import struct
from collections.abc import Iterator

from . import XenioError

VERSION = 1
EVERY_MAX = 1_000_000
# An end of a packet's path is a guest's domid, or one of these.
HOST, NIC = 0x7FF0, 0x7FF4
ANY_GUEST = 0x7FF4

REQUEST = struct.Struct("=III")
LOST = struct.Struct("=Q")
RECORD = struct.Struct("=6QHHI")
CAPACITY = 16384

REFUSALS = {
    errno.EBUSY: "another `xenio trace` is running, and only one can at a time",
    errno.EPROTO: "the loaded netback module is from another version of xenio; reboot",
    errno.EOPNOTSUPP: "netback cannot attach to this kernel's network tracepoints",
}

Sample = tuple[list[int], int, int, int]
"""Its stamps in ns, with 0 for a step that it did not take; source; target; frames."""


class Sampler:
    """Packets are sampled from now until the file is closed, however that happens."""

    def __init__(self, file: io.FileIO, every: int, domid: int | None) -> None:
        self._file = file
        self._buffer = bytearray(LOST.size + CAPACITY * RECORD.size)
        self.lost = 0
        try:
            file.write(REQUEST.pack(VERSION, every, ANY_GUEST if domid is None else domid))
        except OSError as error:
            cause = REFUSALS.get(error.errno or 0, f"cannot start to trace: {error.strerror}")
            raise XenioError(cause) from error

    def read(self) -> Iterator[Sample]:
        """All that have ended since the last call. It does not wait."""
        size = self._file.readinto(self._buffer)
        [self.lost] = LOST.unpack_from(self._buffer)
        for *stamps, source, target, frames in RECORD.iter_unpack(self._buffer[LOST.size : size]):
            yield stamps, source, target, frames
