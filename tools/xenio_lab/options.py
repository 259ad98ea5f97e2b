"""The shape of a nested host."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from xenio_build.config import KERNELS, option

from .errors import LabError, as_lab_error

SHAPES = ("sockets", "numa", "chiplet")
DOM0_TYPES = ("pv", "pvh")
SCHEDULERS = ("credit", "credit2")
MAX_CPUS = 128
MIN_MEMORY = 1536


@as_lab_error()
def _configured_kernel() -> str:
    return option("KERNEL")


@dataclass(frozen=True)
class Options:
    stock: bool = False
    sched: str = "credit2"
    llcs: int = 2
    cores: int = 2
    """In each LLC."""
    threads: int = 1
    """In each core."""
    host: str = "sockets"
    memory: int = 4096
    """MiB, of which dom0 takes 1,024."""
    dom0_vcpus: int = 2
    xen_args: str = ""
    kernel: str = field(default_factory=_configured_kernel)
    debug: bool = False
    lockdep: bool = False
    """dom0's kernel checks its locks, its slabs, and that nothing sleeps when it must not."""
    meter: bool = False
    model: str = "llc"
    """The meter's caches: "llc", "none", or a machine's name or file."""
    out: Path | None = None
    nic_queues: int = 1
    icount: bool = False
    """The clock advances with the instructions run, and the CPUs take turns."""
    dom0: str = "pv"
    copy: tuple[Path, ...] = ()
    """Files and directories that dom0 finds under $IN."""
    kvm: bool = False
    """No Xen: Debian's kernel is the host, in dom0's place, and its guests are KVM's."""
    next_rip: bool = True
    """Without it, a hypervisor must decode the instruction that caused a VM exit."""
    nic_rss: bool = False
    """A hash chooses each flow's receive queue. Otherwise it is the queue that the flow left by."""

    def __post_init__(self) -> None:
        chosen = {"sched": SCHEDULERS, "host": SHAPES, "kernel": KERNELS, "dom0": DOM0_TYPES}
        for name, choices in chosen.items():
            if (value := getattr(self, name)) not in choices:
                raise LabError(f"{name} must be {' or '.join(choices)}, not {value!r}")
        for name in ("llcs", "cores", "threads", "dom0_vcpus", "nic_queues"):
            if not 1 <= (value := getattr(self, name)) <= MAX_CPUS:
                raise LabError(f"{name.replace('_', '-')} must be 1 to {MAX_CPUS}, not {value}")
        if self.cpus > MAX_CPUS:
            raise LabError(f"that makes {self.cpus} CPUs, and the lab runs at most {MAX_CPUS}")
        if self.nic_rss and self.nic_queues == 1:
            raise LabError("RSS needs several queues; add --nic-queues N")
        if self.model != Options.model and not self.meter:
            raise LabError("a model needs the meter; add --meter")
        if self.dom0 == "pvh" and (self.host == "chiplet" or self.meter):
            raise LabError("a PVH dom0 works neither on the chiplet host nor with the meter")
        if self.kvm and (self.host == "chiplet" or self.dom0 == "pvh" or self.xen_args):
            raise LabError("KVM runs neither on the chiplet host, nor with Xen's options")
        if self.memory < MIN_MEMORY:
            raise LabError(f"memory must be at least {MIN_MEMORY} MiB, not {self.memory}")
        self._check_copies()

    def _check_copies(self) -> None:
        named: dict[str, Path] = {}
        for name, path in zip(self.copy_names, self.copy, strict=True):
            if not os.path.exists(path):
                raise LabError(f"cannot copy {path}: there is no such file")
            if (other := named.setdefault(name, path)) != path:
                raise LabError(f"{other} and {path} would both be $IN/{name}; rename one")

    @property
    def copy_names(self) -> list[str]:
        """What each is called in dom0. A link keeps its own name, and `.` takes its directory's."""
        return [os.path.basename(os.path.abspath(path)) for path in self.copy]

    @property
    def cpus(self) -> int:
        return self.llcs * self.cores * self.threads

    @property
    def llc_of_cpu(self) -> list[int]:
        return [cpu // (self.cores * self.threads) for cpu in range(self.cpus)]

    def __str__(self) -> str:
        xen = ("stock Xen" if self.stock else "xenio") + (" (debug)" if self.debug else "")
        kernel = self.kernel + (" (lockdep)" if self.lockdep else "")
        kernel += " in a PVH dom0" if self.dom0 == "pvh" else ""
        hypervisor = "KVM" if self.kvm else f"{xen}, {self.sched}"
        return (
            f"{hypervisor}, Linux {kernel}, "
            f"{self.llcs} x {self.cores * self.threads} CPUs ({self.host})"
        )
