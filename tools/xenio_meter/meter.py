"""The meter of one QEMU machine that runs Xen, or Linux with KVM."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from . import full
from .errors import MeterError
from .image import XenImage
from .kvm import RunningKvm
from .memory import QemuMemory
from .probe import Probe
from .sample import Sample, Site
from .xen import Owner, RunningXen

LLCS_ONLY, NO_CACHES = "llc", "none"


class Meter:
    """Give qemu_arguments() to QEMU, then measure from each start() to its stop().

    `directory` is private to this machine, and takes the sockets. `llc_of_cpu`
    has an LLC's number for each of QEMU's CPUs. `xen_symbols` is the xen-syms
    of the hypervisor that will run, or None for KVM. `model` is LLCS_ONLY; NO_CACHES,
    to count instructions alone; or a machine's name or file, for the full model.
    """

    def __init__(
        self,
        plugin: Path,
        directory: Path,
        llc_of_cpu: Sequence[int],
        xen_symbols: Path | None,
        model: str = LLCS_ONLY,
    ):
        self._probe = Probe(plugin, directory, llc_of_cpu)
        self._image = XenImage.load(xen_symbols) if xen_symbols else None
        self._scratch = directory / "meter.page"
        self._llc_of_cpu = tuple(llc_of_cpu)
        self._default_model = model == LLCS_ONLY
        self._options = ["caches=off"] if model == NO_CACHES else []
        self._full: full.FullModel | None = None
        if model not in (LLCS_ONLY, NO_CACHES):
            if not self._image:
                raise MeterError("the full model needs Xen")
            self._full = full.load(model, self._probe, self._image, llc_of_cpu, directory)
            self._options = self._full.plugin_options

    @property
    def has_full_model(self) -> bool:
        return self._full is not None

    @property
    def full_model(self) -> "full.FullModel":
        if not self._full:
            raise MeterError("only the full model does this; give the meter a machine as its model")
        return self._full

    def qemu_arguments(self) -> list[str]:
        return self._probe.qemu_arguments(*self._options)

    def start(self, in_dom0: Callable[[str], str] | None = None) -> None:
        """Begin an interval. From the first call on, the machine runs instrumented, and slower.

        The full model needs `in_dom0`, which runs a shell command there and returns its output.
        """
        if self._full:
            self._full.prepare(in_dom0)
        self.mark()

    def mark(self) -> None:
        """Begin the interval again, and ask nothing of dom0."""
        self._probe.start()

    def stop(self, kvm_guests: Mapping[int, Iterable[int]] | None = None) -> Sample:
        """End the interval. Code goes to whoever owns its page now, so destroy guests later.

        Xen knows its guests' pages. For KVM's, give each one's huge pages, by a number above 0.
        """
        with self._probe.stop() as blocks:
            memory = QemuMemory(self._probe.qmp, self._scratch)
            host = RunningXen(memory, self._image) if self._image else RunningKvm(kvm_guests or {})

            @cache
            def owner_of(virtual: int, in_qemu: int) -> Owner:
                physical = memory.physical(in_qemu)
                return "unknown" if physical is None else host.owner(virtual, physical)

            sites = [Site(owner_of(virtual, at), virtual, n) for virtual, at, n, _ in blocks]
            entries: Counter[tuple[Owner, int]] = Counter()
            for site, block in zip(sites, blocks, strict=True):
                entries[site.owner, site.virtual] += block.entries
            interval = self._full.stop(owner_of) if self._full else None
        symbols = self._image.symbols if self._image else None
        return Sample(sites, symbols, self._llc_of_cpu, interval, self._default_model, entries)

    def close(self) -> None:
        self._probe.close()
