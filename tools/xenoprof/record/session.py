"""A session of the xenoprof hypercall, whose ABI is in xen/include/public/xenoprof.h."""

import errno
import struct
from contextlib import suppress
from enum import IntEnum

from xenio.libxen import DOMID_SELF, PAGE_BYTES, ForeignMemory, Hypercalls

from .. import XenoprofError
from ..profile import IDLE
from .buffers import Ring

XENOPROF_OP = 31
MAX_GUESTS = 24  # the ABI holds 25 passive domains, and the idle domain is one
MOST_SAMPLES = 1 << 16  # Xen cuts this down to 32 pages a domain, or one a vCPU
BUSY = "another profiler is running"

INIT = struct.Struct("=ii64s")
GET_BUFFER = struct.Struct("=iii4xQ")
PASSIVE = struct.Struct("=H2xiiiQ")
COUNTER = struct.Struct("=I4xQ5I4xQ")

TIMER, PMU = "timer", "pmu"
# Unhalted cycles. Xen names AMD's CPUs x86-64/..., and Intel's i386/...
CYCLES = {"x86-64": 0x76, "i386": 0x3C}


class Op(IntEnum):
    INIT = 0
    SET_ACTIVE = 3
    SET_PASSIVE = 4
    RESERVE_COUNTERS = 5
    COUNTER = 6
    SETUP_EVENTS = 7
    ENABLE_VIRQ = 8
    START = 9
    STOP = 10
    SHUTDOWN = 13
    GET_BUFFER = 14


EXPLANATIONS = {
    (Op.INIT, errno.EBUSY): BUSY,
    (Op.INIT, errno.ENOSYS): "Xen offers xenoprof only to a PV dom0, and only with CONFIG_XENOPROF",
    (Op.INIT, errno.EPERM): "only the control domain may profile",
    (Op.GET_BUFFER, errno.EBUSY): "a guest is using the performance counters; use --source timer",
}


class Session:
    """Xen keeps a session for as long as its buffers are mapped, so it ends with this process."""

    def __init__(self, hypercalls: Hypercalls, memory: ForeignMemory, timer: bool):
        self._hypercalls = hypercalls
        self._memory = memory
        self._mapped: list[memoryview] = []
        self.rings: list[Ring] = []
        answer = self._call(Op.INIT, INIT.pack(0, 0, TIMER.encode() if timer else b""))
        self._cpu_type = INIT.unpack(answer)[2].partition(b"\0")[0].decode()
        self.source = TIMER if self._cpu_type == TIMER else PMU

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.rings = []
        while self._mapped:
            self._memory.unmap(self._mapped.pop())
        with suppress(XenoprofError):  # Xen ends it soon in any case
            self._call(Op.SHUTDOWN)

    def _call(self, op: Op, argument: bytes = b"") -> bytes:
        try:
            return self._hypercalls.call(XENOPROF_OP, op, argument)
        except OSError as error:
            refusal = f"Xen refused XENOPROF_{op.name.lower()}: {error.strerror}"
            raise XenoprofError(EXPLANATIONS.get((op, error.errno or 0), refusal)) from error

    def _map(self, domid: int, count: int, size: int, address: int) -> None:
        pages = -(-count * size // PAGE_BYTES)
        try:
            memory = self._memory.map(DOMID_SELF, address // PAGE_BYTES, pages, writable=True)
        except OSError as error:
            raise XenoprofError(f"cannot map Xen's sample buffers: {error.strerror}") from error
        self._mapped.append(memory)
        self.rings += [Ring(domid, memory[i * size : (i + 1) * size]) for i in range(count)]

    def add_host(self) -> None:
        """dom0, and the work that Xen does in no domain's time."""
        answer = self._call(Op.GET_BUFFER, GET_BUFFER.pack(MOST_SAMPLES, 0, 0, 0))
        self._map(0, *GET_BUFFER.unpack(answer)[1:])
        self._call(Op.SET_ACTIVE, struct.pack("=H", 0))
        self.add(IDLE)

    def add(self, domid: int) -> None:
        answer = self._call(Op.SET_PASSIVE, PASSIVE.pack(domid, MOST_SAMPLES, 0, 0, 0))
        self._map(domid, *PASSIVE.unpack(answer)[2:])

    def start(self, rate: int, cpu_hertz: float) -> None:
        if self.source == TIMER:
            count, event = 10**9 // rate, 0
        else:
            count, event = int(cpu_hertz / rate), CYCLES[self._cpu_type.partition("/")[0]]
        self._call(Op.RESERVE_COUNTERS)
        self._call(Op.COUNTER, COUNTER.pack(0, count, True, event, True, True, True, 0))
        self._call(Op.SETUP_EVENTS)
        self._call(Op.ENABLE_VIRQ)
        self._call(Op.START)

    def stop(self) -> None:
        self._call(Op.STOP)
