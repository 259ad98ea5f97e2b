"""Reading the core map, whose layout is in xen/include/public/xenio-map.h."""

import struct

from . import XenioError
from .table import Row

MAGIC = 0x50414D58
VERSION = 1
HEADER = struct.Struct("=8I")
ROW = struct.Struct("=HBBHH")
VALID, RUNNING, BY_NIC = 1, 2, 4


class CoreMap:
    def __init__(self, pages: memoryview) -> None:
        magic, version, index, domids, rows, row_size, count, left_out = HEADER.unpack_from(pages)
        if magic != MAGIC:
            raise XenioError("the pages that Xen names hold no core map")
        if version != VERSION:
            raise XenioError(
                f"the core map has version {version}, and this command knows version {VERSION}; "
                "install the two from one build"
            )
        self.summary: Row = {"version": version, "rows": count, "left_out": left_out}
        self._index = pages[index : index + 2 * domids].cast("H")
        # Xen goes on writing, so each row is read as one word.
        self._words = pages[rows : rows + row_size * count].cast("Q")[:: row_size // ROW.size]

    def place(self, domid: int, vcpu: int) -> Row | None:
        """What the map says of a vCPU, if it has it."""
        if domid >= len(self._index) or (row := self._index[domid] + vcpu) >= len(self._words):
            return None
        cpu, llc, flags, *name = ROW.unpack(self._words[row].to_bytes(ROW.size, "little"))
        if not flags & VALID or name != [vcpu, domid]:
            return None
        return {
            "cpu": cpu,
            "llc": llc,
            "running": bool(flags & RUNNING),
            "touched_by": "nic" if flags & BY_NIC else "scheduler",
        }
