"""The meter of one QEMU machine that runs Xen."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from .capture import Origin, Spool, copy_code
from .engine import Engine, Wiring, plugin_options
from .errors import MeterError
from .image import XenImage
from .machine import load
from .memory import QemuMemory
from .probe import Probe
from .sample import Sample, Site
from .xen import XEN_VIRT_END, XEN_VIRT_START, Owner, RunningXen

LLCS_ONLY, NO_CACHES = "llc", "none"


class Meter:
    """Give qemu_arguments() to QEMU, then measure from each start() to its stop().

    `directory` is private to this machine, and takes the sockets. `llc_of_cpu`
    has an LLC's number for each of QEMU's CPUs. `xen_symbols` is the xen-syms
    of the hypervisor that will run. `model` is LLCS_ONLY; NO_CACHES, to count
    instructions alone; or a machine's name or file, for the full model.
    """

    def __init__(
        self,
        plugin: Path,
        directory: Path,
        llc_of_cpu: Sequence[int],
        xen_symbols: Path,
        model: str = LLCS_ONLY,
    ):
        self._probe = Probe(plugin, directory, llc_of_cpu)
        self._image = XenImage.load(xen_symbols)
        self._scratch = directory / "meter.page"
        self._spool = directory.absolute() / "meter.raw"
        self._capturing = False
        self._llc_of_cpu = tuple(llc_of_cpu)
        self._default_model = model == LLCS_ONLY
        self._options = ["caches=off"] if model == NO_CACHES else []
        self._engine: Engine | None = None
        if model not in (LLCS_ONLY, NO_CACHES):
            machine = load(model)
            if machine.llc_of_cpu != list(llc_of_cpu):
                raise MeterError(
                    f"the machine {machine.name} needs a host with {machine.llcs} LLCs, "
                    f"and {machine.cores_per_llc} of its CPUs in each"
                )
            switch = self._image.symbols.address("context_switch")
            self._options = plugin_options(machine, range(XEN_VIRT_START, XEN_VIRT_END), switch)
            self._engine = Engine(self._probe, machine)

    @property
    def has_full_model(self) -> bool:
        return self._engine is not None

    def qemu_arguments(self) -> list[str]:
        return self._probe.qemu_arguments(*self._options)

    def start(self, wiring: Wiring | None = None) -> None:
        """Begin an interval. From the first call on, the machine runs instrumented, and slower."""
        if self._engine:
            if not wiring:
                raise MeterError("the full model cannot start without the host's wiring")
            self._probe.start()  # the engine can keep up with a ring only once it is armed
            with self._probe.paused():
                self._engine.program(QemuMemory(self._probe.qmp, self._scratch), wiring)
        self._probe.start()

    def freeze_map(self, frozen: bool = True) -> None:
        """Give the policies the core map as it is now, until it is thawed. Call start() first."""
        if not self._engine:
            raise MeterError("only the full model reads the core map")
        with self._probe.paused():
            self._engine.freeze_map(frozen)

    def capture(self, kallsyms: str) -> None:
        """After start(): empty the caches, and record until stop(). `kallsyms` is the guests'."""
        if not self._engine:
            raise MeterError("only the full model takes captures; give the meter a machine")
        copies = copy_code(self._image.symbols, kallsyms)
        with self._probe.paused():
            self._engine.begin_capture(self._spool, copies)
        self._capturing = True
        self.mark()

    def mark(self) -> None:
        """Begin the interval again, with the same wiring. A capture so far becomes warm-up."""
        self._probe.start()

    def packets(self) -> int:
        """The frames in the capture since its last mark."""
        if not self._engine or not self._capturing:
            raise MeterError("no capture is being taken")
        return self._engine.captured()

    def stop(self) -> Sample:
        """End the interval. Code goes to whoever owns its page now, so destroy guests later."""
        with self._probe.stop() as blocks:
            captured, self._capturing = self._capturing, False
            noted = self._engine.end_capture() if self._engine and captured else []
            memory = QemuMemory(self._probe.qmp, self._scratch)
            xen = RunningXen(memory, self._image)

            @cache
            def owner_of(virtual: int, host: int) -> Owner:
                physical = memory.physical(host)
                return "unknown" if physical is None else xen.owner(virtual, physical)

            sites = [Site(owner_of(virtual, host), virtual, n) for virtual, host, n, _ in blocks]
            entries: Counter[tuple[Owner, int]] = Counter()
            for site, block in zip(sites, blocks, strict=True):
                entries[site.owner, site.virtual] += block.entries
            reading = self._engine.read(owner_of) if self._engine else None
            origins = [Origin(n, owner_of(virtual, host), virtual) for n, virtual, host in noted]
        spool = Spool(self._spool, len(self._llc_of_cpu), origins) if captured else None
        symbols = self._image.symbols
        return Sample(
            sites, symbols, self._llc_of_cpu, reading, self._default_model, spool, entries
        )

    def close(self) -> None:
        self._probe.close()
