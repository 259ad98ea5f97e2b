"""Xen's sample buffers: `struct xenoprof_buf` in xen/include/public/xenoprof.h."""

from ..profile import RECORD

HEAD, TAIL, SIZE, VCPU = range(4)  # 32-bit words
LOST = 5  # a 64-bit word
HEADER_BYTES = 48


class Ring:
    """One vCPU's samples. Xen moves the head, and we move the tail."""

    def __init__(self, domid: int, memory: memoryview):
        # Whole words, which Xen cannot see half written.
        self._words = memory[:HEADER_BYTES].cast("I")
        self._counts = memory[:HEADER_BYTES].cast("Q")
        self._records = memory[HEADER_BYTES:]
        self.domid = domid
        self.vcpu = self._words[VCPU]
        self.capacity = self._words[SIZE]
        self._lost_before = self._counts[LOST]  # a buffer outlives its sessions

    @property
    def lost(self) -> int:
        return self._counts[LOST] - self._lost_before

    def take(self) -> bytes:
        head, tail = self._words[HEAD], self._words[TAIL]
        if head >= tail:
            records = self._between(tail, head)
        else:
            records = self._between(tail, self.capacity) + self._between(0, head)
        self._words[TAIL] = head
        return records

    def _between(self, first: int, end: int) -> bytes:
        return bytes(self._records[first * RECORD.size : end * RECORD.size])
