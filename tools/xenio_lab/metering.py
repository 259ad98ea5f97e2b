"""The meter on a nested host, for Python callers and for `lab-meter`."""

import binascii
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from xenio_agent.kvm import RECORD
from xenio_agent.switch import Endpoint, Message, spawn
from xenio_meter import Meter, Report

from .errors import LabError, as_lab_error
from .images import Images
from .machine import Machine
from .options import Options


def make_meter(options: Options, images: Images, sockets: Path) -> Meter:
    symbols = None if options.kvm else images.xen_symbols
    with as_lab_error():
        meter = Meter(images.plugin, sockets, options.llc_of_cpu, symbols, options.model)
    if meter.has_full_model and (options.stock or options.host == "numa"):
        raise LabError("the full model needs xenio's core map and one NUMA node")
    return meter


class HostMeter:
    def __init__(self, meter: Meter, dom0: Machine, logs: Path, on_armed: Callable[[], None]):
        """`logs` is dom0's /lab/logs. `on_armed` is called once the meter has slowed the host."""
        self._on_armed = on_armed
        self._logs = logs
        self._kallsyms = logs / "kallsyms"
        self._meter = meter
        self._dom0 = dom0
        self._symbols = ("", "")
        self._armed = False

    def _dom0_symbols(self) -> str:
        """Reading them takes seconds, and they change only with the modules."""
        modules = self._dom0.succeed("cut -d' ' -f1,2,6 /proc/modules")
        if modules != self._symbols[0]:
            self._dom0.succeed("dd if=/proc/kallsyms of=/lab/logs/kallsyms obs=256K")
            self._symbols = (modules, self._kallsyms.read_text())
            self._kallsyms.unlink()
        return self._symbols[1]

    def _guest_symbols(self) -> str:
        """Guests run dom0's kernel, but not with its modules."""
        return "\n".join(line for line in self._symbols[1].splitlines() if "[" not in line)

    def start(self) -> None:
        with as_lab_error():
            if not self._armed:
                self._dom0_symbols()  # while the host is still quick
            self._meter.start(self._dom0.succeed)
            if not self._armed:
                self._armed = True
                self._on_armed()
                self._meter.mark()

    def capture(self, path: Path, note: str = "") -> None:
        """Start, and record all that the full model sees. stop() saves it."""
        with as_lab_error():
            model = self._meter.full_model
            self.start()
            model.capture(path, self._guest_symbols(), note)

    def mark(self) -> None:
        """As start() once more, but it runs nothing in dom0. It ends a capture's warm-up."""
        with as_lab_error():
            self._meter.mark()

    def packets(self) -> int:
        """The frames in the capture since its last mark."""
        with as_lab_error():
            return self._meter.full_model.packets()

    @contextmanager
    def frozen_map(self) -> Iterator[None]:
        """Inside the `with`, the full model sees the core map as it was on entry."""
        with as_lab_error():
            model = self._meter.full_model
            self.start()
            with model.frozen_map():
                yield

    def stop(self, guest_symbols: bool = False) -> Report:
        """`guest_symbols` names the guests' kernel code too, which takes longer."""
        records = [json.loads(path.read_bytes()) for path in self._logs.glob(RECORD.format("*"))]
        with as_lab_error():
            sample = self._meter.stop({each["number"]: each["pages"] for each in records})
        names = {each["number"]: each["name"] for each in records}
        if sample.xen_symbols:
            rows = [line.split() for line in self._dom0.succeed("xl list").splitlines()[2:]]
            names = {int(row[1]): row[0] for row in rows}
        kallsyms = {0: self._dom0_symbols()}
        if guest_symbols or self._meter.has_full_model:  # which must find their user copy
            kallsyms |= dict.fromkeys(names, self._guest_symbols())
        names[0] = "dom0"
        with as_lab_error():
            return sample.report(names, kallsyms)


class MeterService:
    """Answers `lab-meter start`, `lab-meter capture [NAME]` and `lab-meter stop [NAME]`."""

    def __init__(
        self,
        meter: Callable[[], HostMeter],
        out: Path,
        deliver: Callable[[Endpoint, Message], None],
    ):
        self._meter = meter
        self._out = out
        self._deliver = deliver
        self.reports: dict[str, Report] = {}

    def _obey(self, verb: str, name: str = "meter", *rest: str) -> str:
        if verb == "start":
            self._meter().start()
            return ""
        if rest or not re.fullmatch(r"\w[\w.-]*", name):
            raise LabError("a report's name is one word of letters, digits, '.', '-' and '_'")
        if verb == "capture":
            self._meter().capture(self._out / f"{name}.capture")
            return ""
        self.reports[name] = report = self._meter().stop()
        (self._out / f"{name}.json").write_text(json.dumps(report.to_json(), indent=1) + "\n")
        return report.summary().rstrip() + "\n"

    def _answer(self, job: Message) -> None:
        try:
            op, status, text = "out", 0, self._obey(*job["command"].split())
        except (LabError, OSError) as error:
            op, status, text = "err", 1, f"lab-meter: {error}\n"
        data = binascii.b2a_base64(text.encode()).decode()
        self._deliver(self, {"op": op, "id": job["id"], "data": data})
        self._deliver(self, {"op": "exit", "id": job["id"], "status": status})

    def send(self, message: Message) -> None:
        if message["op"] == "run":
            spawn(self._answer, message)
