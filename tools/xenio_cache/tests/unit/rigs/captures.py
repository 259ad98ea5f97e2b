"""Captures that a test writes, from the description in plugin/capture/format.h."""

import struct
import subprocess
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

from xenio_cache import build, machine
from xenio_cache.dca import PARTS
from xenio_cache.machine import Cache
from xenio_cache.replay import Replayer

LOAD, STORE, DMA, MARK, END = range(5)
READ_DESCRIPTOR, WRITE_DATA, WRITE_STATUS = range(3)
LABEL = b"XENIOCAP" + struct.pack("<I", 1)
SITES = {
    "other": ("dom0", "netif_rx", "other"),
    "metadata": ("dom0", "page_to_skb.isra.0", "other"),
    "domain_copy": ("xen", "memcpy", "domain_copy"),
    "user_copy": ("web", "copy_user_generic_string", "user_copy"),
    "hungry": ("hog", "clear_user", "other"),
}
INSTRUCTIONS = 1000  # of each site

# L1 has 64 sets of one line, and the LLC 64 sets of four. So lines 64 apart compete in both.
SETS = 64
SHARED = replace(
    machine.load("table-4.1"), prefetch=0, l1=Cache(4 << 10, 1, 3), llc=Cache(16 << 10, 4, 14)
)
SPLIT = replace(SHARED, cores_per_llc=2)


@cache
def replayer():
    return Replayer(build.replay())


def tcp(address=1, port=1, options=0):
    """The headers of a TCP frame over IPv4: 54 bytes, and the options."""
    ip = struct.pack(">B8xB2xI4x", 0x45, 6, address)
    return bytes(12) + b"\x08\0" + ip + struct.pack(">H10xB7x", port, 0x50 + options * 4)


def compressed(data):
    return LABEL + subprocess.check_output(["zstd", "-1", "--check", "-c"], input=data)


class Capture:
    """Of a host with four CPUs. Its methods add records, and can be chained."""

    def __init__(self):
        self.records = bytearray()

    def record(self, kind, core=0, instructions=0, site=0, line=0):
        self.records += struct.pack("<BBHIQ", kind, core, instructions, site, line)
        return self

    def access(self, kind, lines, core=0, site="other", instructions=0):
        for line in lines:
            self.record(kind, core, instructions, list(SITES).index(site), line)
        return self

    def load(self, *lines, **how):
        return self.access(LOAD, lines, **how)

    def store(self, *lines, **how):
        return self.access(STORE, lines, **how)

    def copy(self, source, destination, lines, site, core=0):
        """Each line in two pieces, and four instructions before each access."""
        for n in range(2 * lines):
            self.load(source + n // 2, core=core, site=site, instructions=4)
            self.store(destination + n // 2, core=core, site=site, instructions=4)
        return self

    def mark(self):
        return self.record(MARK)

    def dma(self, transfers, head=None, core=0, guest=None, ms=0, prefix=0):
        """A transfer is its kind, address and bytes. `guest` is the core in the map."""
        head = tcp() if head is None else head
        row = 0 if guest is None else guest | 1 << 24
        self.record(DMA)
        self.records += struct.pack(
            "<QQiHHII128s", ms * 10**6, row, 1, core, len(transfers), prefix, len(head), head
        )
        for kind, address, size in transfers:
            self.records += struct.pack("<QQII", address, address, size, kind)
        return self

    def frame(self, line, lines=1, status=None, **how):
        """`status` is the line of its used entry."""
        entry = [] if status is None else [(WRITE_STATUS, 64 * status, 8)]
        return self.dma([(WRITE_DATA, 64 * line, 64 * lines), *entry], **how)

    def frames(self, *first_lines, **how):
        for line in first_lines:
            self.frame(line, **how)
        return self

    def plain(self):
        start = struct.pack("<III", 4, len(SITES), 8) + b"on paper"
        for owner, function, part in SITES.values():
            start += struct.pack(
                "<QIHH", INSTRUCTIONS, PARTS.index(part), len(owner), len(function)
            )
            start += (owner + function).encode()
        return start + self.records + struct.pack("<B15x", END)

    def save(self, path):
        path.write_bytes(compressed(self.plain()))
        return path

    def replay(self, policies, on=SHARED):
        with tempfile.TemporaryDirectory() as directory:
            return replayer().run(self.save(Path(directory, "paper.capture")), on, policies)
