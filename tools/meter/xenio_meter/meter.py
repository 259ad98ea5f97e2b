"""The meter of one QEMU machine that runs Xen."""

from collections.abc import Sequence
from pathlib import Path

from .image import XenImage
from .memory import QemuMemory
from .probe import Probe
from .sample import Sample, Site
from .xen import Owner, RunningXen


class Meter:
    """Give qemu_arguments() to QEMU, then measure from each start() to its stop().

    `directory` is private to this machine, and takes the sockets. `llc_of_cpu`
    has an LLC's number for each of QEMU's CPUs. `xen_symbols` is the xen-syms
    of the hypervisor that will run.
    """

    def __init__(self, plugin: Path, directory: Path, llc_of_cpu: Sequence[int], xen_symbols: Path):
        self._probe = Probe(plugin, directory, llc_of_cpu)
        self._image = XenImage.load(xen_symbols)
        self._scratch = directory / "meter.page"
        self._llc_of_cpu = tuple(llc_of_cpu)

    def qemu_arguments(self) -> list[str]:
        return self._probe.qemu_arguments()

    def start(self) -> None:
        """Begin an interval. From the first call on, the machine runs instrumented, and slower."""
        self._probe.start()

    def stop(self) -> Sample:
        """End the interval. Code goes to whoever owns its page now, so destroy guests later."""
        sites = []
        with self._probe.stop() as blocks:
            memory = QemuMemory(self._probe.qmp, self._scratch)
            xen = RunningXen(memory, self._image)
            for block in blocks:
                physical = memory.physical(block.host)
                owner: Owner = "unknown" if physical is None else xen.owner(block.virtual, physical)
                sites.append(Site(owner, block.virtual, block.counts))
        return Sample(sites, self._image.symbols, self._llc_of_cpu)

    def close(self) -> None:
        self._probe.close()
