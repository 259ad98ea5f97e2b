"""What any Xen 4.20 says of domains and vCPUs, through the library that comes with xl.

None of Xen's stable libraries has these calls. A domain may end at any moment, so a question
about one that is not there gives None.
"""

import ctypes
import struct
from ctypes import c_void_p
from typing import NamedTuple

from . import XenioError
from .libxen import quiet_logger

LIBRARY = "libxenctrl.so.4.20"
# The fields that are read of xen_domctl_getdomaininfo, xen_domctl_getvcpuinfo, the schedulers'
# parameters and vcpu_guest_context. ROOM is larger than any of those structures.
DOMAIN = struct.Struct("=H2xI60xI20xI")
VCPU = struct.Struct("=4x???xQI")
SCHEDULING = struct.Struct("=HH")
CONTROL_REGISTERS = struct.Struct("=4984x8Q")
ROOM = 8192
DYING, PAUSED = 1 << 0, 1 << 3
NO_VCPU = 0xFFFFFFFF
HARD_AND_SOFT = 3


class Domain(NamedTuple):
    paused: bool
    vcpus: int
    pool: int


class Vcpu(NamedTuple):
    cpu: int
    waiting: bool
    """It wants a CPU and has none."""
    running_ns: int


class Scheduling(NamedTuple):
    scheduler: str
    weight: int
    cap: int
    """In percent of a CPU. 0 is none."""


class Affinity(NamedTuple):
    hard: set[int]
    soft: set[int]

    @property
    def preferred(self) -> set[int]:
        """Xen ignores a soft affinity that lies outside the hard one."""
        return self.hard & self.soft or self.hard


def _cpus(bitmap: bytes) -> set[int]:
    bits = f"{int.from_bytes(bitmap, 'little'):b}"
    return {cpu for cpu, bit in enumerate(reversed(bits)) if bit == "1"}


class XenControl:
    """The handle lasts as long as the process."""

    def __init__(self) -> None:
        try:
            self._lib = lib = ctypes.CDLL(LIBRARY)
        except OSError as error:
            raise XenioError(f"cannot load {LIBRARY}; install libxenmisc4.20") from error
        lib.xc_interface_open.restype = c_void_p
        self._handle = c_void_p(lib.xc_interface_open(c_void_p(quiet_logger(lib)), None, 0))
        if not self._handle:
            raise XenioError(f"cannot open {LIBRARY}")
        self._room = ctypes.create_string_buffer(ROOM)

    def domains(self) -> dict[int, Domain]:
        """One at a time, so that the size of Xen's structure does not matter."""
        found, first = {}, 0
        while self._lib.xc_domain_getinfolist(self._handle, first, 1, self._room) == 1:
            domid, flags, last_vcpu, pool = DOMAIN.unpack_from(self._room)
            if not flags & DYING and last_vcpu != NO_VCPU:
                found[domid] = Domain(bool(flags & PAUSED), last_vcpu + 1, pool)
            first = domid + 1
        if not found:
            raise XenioError(f"Xen does not answer {LIBRARY}; is another version of Xen running?")
        return found

    def vcpu(self, domid: int, vcpu: int) -> Vcpu | None:
        """None for one that is offline, too."""
        if self._lib.xc_vcpu_getinfo(self._handle, domid, vcpu, self._room):
            return None
        online, blocked, running, running_ns, cpu = VCPU.unpack_from(self._room)
        return Vcpu(cpu, not (blocked or running), running_ns) if online else None

    def scheduling(self, domid: int) -> Scheduling | None:
        """None under any other scheduler, too."""
        for scheduler in ("credit2", "credit"):
            if not self._lib[f"xc_sched_{scheduler}_domain_get"](self._handle, domid, self._room):
                return Scheduling(scheduler, *SCHEDULING.unpack_from(self._room))
        return None

    def affinity(self, domid: int, vcpu: int) -> Affinity | None:
        """It may name CPUs that are offline, or that the host does not have."""
        size = self._lib.xc_get_cpumap_size(self._handle)
        hard, soft = (ctypes.create_string_buffer(max(size, 1)) for _ in range(2))
        if self._lib.xc_vcpu_getaffinity(self._handle, domid, vcpu, hard, soft, HARD_AND_SOFT):
            return None
        return Affinity(_cpus(hard.raw), _cpus(soft.raw))

    def pools(self) -> dict[int, set[int]]:
        """Each cpupool's CPUs."""
        self._lib.xc_cpupool_getinfo.restype = ctypes.POINTER(_Pool)
        size, found, first = self._lib.xc_get_cpumap_size(self._handle), {}, 0
        while pool := self._lib.xc_cpupool_getinfo(self._handle, first):
            found[pool.contents.id] = _cpus(ctypes.string_at(pool.contents.cpumap, size))
            first = pool.contents.id + 1
            self._lib.xc_cpupool_infofree(self._handle, pool)
        return found

    def control_registers(self, domid: int, vcpu: int) -> tuple[int, ...] | None:
        """A 64-bit vCPU's, by number. Xen pauses the vCPU to read them."""
        if self._lib.xc_vcpu_getcontext(self._handle, domid, vcpu, self._room):
            return None
        return CONTROL_REGISTERS.unpack_from(self._room)


class _Pool(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_uint32) for name in ("id", "scheduler", "domains")),
        ("cpumap", c_void_p),
    )
