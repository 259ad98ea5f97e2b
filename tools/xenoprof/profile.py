"""The profile file: what it holds, and its writer. docs/profiling.md gives the layout."""

import json
import struct
import zlib
from typing import BinaryIO, NamedTuple

DEFAULT_FILE = "xenoprof.data"
MAGIC = b"XENOPROF"
VERSION = 1
PREAMBLE = struct.Struct("<8sI")  # magic, version
CHUNK = struct.Struct("<4sIiI")  # tag, length of what follows, owner, vCPU
CHECKSUM = struct.Struct("<I")
HEADER, SYMBOLS, SAMPLES, TOTALS = b"HEAD", b"SYMS", b"SAMP", b"DONE"
MAX_CHUNK_BYTES = 128 << 20
# A list of symbols shrinks about fivefold. Far more than that is meant to exhaust memory.
MAX_EXPANSION = 50

RECORD = struct.Struct("<QBB6x")  # address, mode, event: as in Xen's buffers
USER_MODE, KERNEL_MODE, XEN_MODE = range(3)

XEN = -1
IDLE = 0x7FFF


class Domain(NamedTuple):
    domid: int
    name: str
    kind: str  # "pv" or "hvm"
    vcpus: int


class Header(NamedTuple):
    host: str
    xen: str
    kernel: str
    started: float
    command: list[str]
    source: str  # "timer" or "pmu"
    rate: int  # samples a second on each CPU
    cpus: int
    domains: list[Domain]


class Vif(NamedTuple):
    """Packets during the profile, as dom0 counts them: it receives what the guest sends."""

    name: str
    domid: int
    rx_packets: int
    tx_packets: int


class Vcpu(NamedTuple):
    """Its times during the profile, by Xen's clock."""

    domid: int
    vcpu: int
    running_ns: int
    queued_ns: int
    capped_ns: int


class Totals(NamedTuple):
    seconds: float
    idle: int  # samples that found a CPU halted
    others: int  # samples in domains that were not profiled
    lost: dict[int, int]  # samples that found a domain's buffer full
    vifs: list[Vif]
    ended: list[int]  # domains destroyed meanwhile
    missed: int = 0  # samples that were due, and that the timer was too late to take
    vcpus: list[Vcpu] | None = None


class Writer:
    """Streams a profile to a buffered file, which may be a pipe. The caller closes it."""

    def __init__(self, file: BinaryIO, header: Header):
        self._file = file
        self._checksum = 0
        self._write(PREAMBLE.pack(MAGIC, VERSION))
        fields = header._asdict() | {"domains": [each._asdict() for each in header.domains]}
        self._chunk(HEADER, json.dumps(fields).encode())

    def symbols(self, owner: int, listing: str) -> None:
        """The symbols of a domain, or of XEN. They replace any given for it before."""
        text = listing.encode(errors="backslashreplace")
        # A guest chooses its own names, and must not make the reader refuse the profile.
        if len(packed := zlib.compress(text, 1)) * MAX_EXPANSION < len(text):
            packed = zlib.compress(text, 0)
        if max(len(text), len(packed)) < MAX_CHUNK_BYTES:
            self._chunk(SYMBOLS, packed, owner)

    def samples(self, domid: int, vcpu: int, records: bytes) -> None:
        if records:
            self._chunk(SAMPLES, records, domid, vcpu)

    def finish(self, totals: Totals) -> None:
        lists = {"vifs": totals.vifs, "vcpus": totals.vcpus}
        fields = totals._asdict() | {
            key: rows and [row._asdict() for row in rows] for key, rows in lists.items()
        }
        self._chunk(TOTALS, json.dumps(fields).encode())
        self._file.write(CHECKSUM.pack(self._checksum))
        self._file.flush()

    def _chunk(self, tag: bytes, body: bytes, owner: int = 0, vcpu: int = 0) -> None:
        self._write(CHUNK.pack(tag, len(body), owner, vcpu) + body)

    def _write(self, data: bytes) -> None:
        self._checksum = zlib.crc32(data, self._checksum)
        self._file.write(data)
