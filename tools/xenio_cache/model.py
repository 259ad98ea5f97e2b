"""The full model as the meter and the lab see it. They import nothing else of this folder."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from xenio_meter import MeterError
from xenio_meter.image import XenImage
from xenio_meter.memory import QemuMemory
from xenio_meter.probe import Probe
from xenio_meter.sample import Site
from xenio_meter.symbols import Symbol
from xenio_meter.xen import XEN_VIRT_END, XEN_VIRT_START, Owner

from . import build, machine, wiring
from .capture import Origin, Spool, copy_code
from .dca import DcaReport
from .engine import Engine, Reading, plugin_options

FullReport = DcaReport


class Target(NamedTuple):
    """Where a capture is to go."""

    path: Path
    packer: Path
    note: str


class Interval:
    """What the model saw up to a stop mark, before its owners and code have names."""

    def __init__(self, reading: Reading, unsaved: tuple[Spool, Target] | None = None):
        self._reading = reading
        self._unsaved = unsaved
        # Some ran only in a capture's warm-up, which the meter's counts leave out.
        self.owners = [origin.owner for origin in unsaved[0].origins] if unsaved else []

    def report(
        self,
        sites: Sequence[Site],
        names: Mapping[Owner, str],
        symbol_of: Callable[[Owner, int], Symbol],
    ) -> DcaReport:
        """The first call also saves the capture, which has waited for these names."""
        if self._unsaved:
            (spool, target), self._unsaved = self._unsaved, None
            spool.save(target.path, target.packer, sites, names, symbol_of, target.note)
        return DcaReport(self._reading, sites, names, symbol_of)


class FullModel:
    """`name` is a machine's, or its file's. The other arguments are the meter's own."""

    def __init__(
        self, name: str, probe: Probe, image: XenImage, llc_of_cpu: Sequence[int], directory: Path
    ):
        shape = machine.load(name)
        if shape.llc_of_cpu != list(llc_of_cpu):
            raise MeterError(
                f"the machine {shape.name} needs a host with {shape.llcs} LLCs, "
                f"and {shape.cores_per_llc} of its CPUs in each"
            )
        switch = image.symbols.address("context_switch")
        self.plugin_options = plugin_options(shape, range(XEN_VIRT_START, XEN_VIRT_END), switch)
        self._cores = shape.cores
        self._probe = probe
        self._engine = Engine(probe, shape)
        self._xen_symbols = image.symbols
        self._scratch = directory / "engine.page"
        self._spool = directory.absolute() / "meter.raw"
        self._target: Target | None = None

    def prepare(self, in_dom0: Callable[[str], str] | None) -> None:
        """Before a start mark: tell the engine of the host's RAM, rings, MACs and core map."""
        if not in_dom0:
            raise MeterError("the full model cannot start without a way to run commands in dom0")
        found = wiring.read(in_dom0)
        self._probe.start()  # the engine can keep up with a ring only once it is armed
        with self._probe.paused():
            self._engine.program(QemuMemory(self._probe.qmp, self._scratch), found)

    @contextmanager
    def frozen_map(self) -> Iterator[None]:
        """After a start: inside the `with`, the policies see the core map as it was on entry."""
        with self._probe.paused():
            self._engine.freeze_map(True)
        try:
            yield
        finally:
            with self._probe.paused():
                self._engine.freeze_map(False)

    def capture(self, path: Path, kallsyms: str, note: str = "") -> None:
        """After a start: empty the caches, and record until the stop. `kallsyms` is the guests'.

        What comes before a later mark is warm-up.
        """
        if not path.parent.is_dir():
            raise MeterError(f"cannot save a capture in {path.parent}, which is not a directory")
        target = Target(path, build.packer(), note)
        copies = copy_code(self._xen_symbols, kallsyms)
        with self._probe.paused():
            self._engine.begin_capture(self._spool, copies)
        self._target = target
        self._probe.start()

    def packets(self) -> int:
        """The frames in the capture since its last mark."""
        if not self._target:
            raise MeterError("no capture is being taken")
        return self._engine.captured()

    def stop(self, owner_of: Callable[[int, int], Owner]) -> Interval:
        """The machine must be paused. `owner_of` is as for Engine.read()."""
        target, self._target = self._target, None
        unsaved = None
        if target:
            noted = self._engine.end_capture()
            origins = [Origin(n, owner_of(virtual, host), virtual) for n, virtual, host in noted]
            unsaved = Spool(self._spool, self._cores, origins), target
        return Interval(self._engine.read(owner_of), unsaved)
