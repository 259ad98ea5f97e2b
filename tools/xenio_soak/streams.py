"""Verified traffic between machines. stream.c runs at each end, and reports to `outside`."""

import base64
import gzip
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from xenio_lab import Host, Job, Machine

from . import SoakError
from .ledger import FIRST_PORT, TRIAL_PROBES, Flow, Ledger

COLLECTOR_PORT = FIRST_PORT - 1
# Beyond any of the ledger's own deadlines, which name the flow.
LONGEST_WAIT = 900

Running = AbstractContextManager[list[Flow]]


def compile_program(directory: Path) -> Path:
    program, flags = directory / "stream", ["-O2", "-s", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["gcc", *flags, "-o", program, Path(__file__).with_name("stream.c")], check=True)
    return program


def checksum_errors(snmp: str) -> int:
    """How many packets /proc/net/snmp says were dropped as damaged."""
    rows = [line.split() for line in snmp.splitlines()]
    return sum(
        int(value)
        for names, values in zip(rows[::2], rows[1::2], strict=True)
        for name, value in zip(names, values, strict=True)
        if name in ("InCsumErrors", "InHdrErrors")
    )


def _errors_so_far(machine: Machine) -> int:
    return checksum_errors(machine.succeed("cat /proc/net/snmp"))


class Streams:
    def __init__(self, host: Host, ledger: Ledger):
        self._host = host
        self.ledger = ledger
        self._machines: dict[str, Machine] = {}
        self._errors_before: dict[str, int] = {}
        with tempfile.TemporaryDirectory() as directory:
            program = compile_program(Path(directory)).read_bytes()
        self._packed = base64.b64encode(gzip.compress(program)).decode()
        self.install(host, host.outside)
        sink = cast(BinaryIO, ledger)
        self._collector = host.outside.start(f"./stream collect {COLLECTOR_PORT}", (sink, sink))

    def __enter__(self) -> "Streams":
        return self

    def __exit__(self, *_: object) -> None:
        self._collector.kill()

    def install(self, *machines: Machine) -> None:
        unpack = f"base64 -d <<< {self._packed} | gunzip > stream && chmod +x stream"
        for job in [machine.start(unpack) for machine in machines]:
            job.succeed()
        self._machines |= {machine.name: machine for machine in machines}
        self._errors_before |= {machine.name: _errors_so_far(machine) for machine in machines}

    def _receiver(self, flow: Flow) -> str:
        collector = self._host.outside.address
        return f"./stream receive {flow.kind} {collector} {flow.port} {COLLECTOR_PORT}"

    def _sender(self, flow: Flow) -> str:
        return f"./stream send {flow.kind} {self._machines[flow.sink].address} {flow.port}"

    def _start(self, flows: Iterable[Flow]) -> dict[str, Job]:
        commands = defaultdict(list)
        for flow in flows:
            commands[flow.sink].append(self._receiver(flow))
            if flow.kind != "probe":
                commands[flow.source].append(self._sender(flow))
        # A save ends the job, but not these processes.
        return {
            name: self._machines[name].start(f"exec &> /dev/null; {' & '.join(each)} & wait")
            for name, each in commands.items()
        }

    def flowing(self, pairs: Sequence[tuple[Machine, Machine]]) -> Running:
        """TCP and UDP, both ways between each pair."""
        flows = [
            self.ledger.open(kind, source.name, sink.name)
            for pair in pairs
            for source, sink in (pair, pair[::-1])
            for kind in ("tcp", "udp")
        ]
        return self._running(flows)

    def surging(self, source: Machine, sink: Machine) -> Running:
        """UDP one way, as fast as it can be sent."""
        return self._running([self.ledger.open("surge", source.name, sink.name)])

    @contextmanager
    def _running(self, flows: list[Flow]) -> Iterator[list[Flow]]:
        """After a fault they are left as they are."""
        jobs = self._start(flows)
        self.await_progress(flows)
        yield flows
        for flow in flows:
            flow.retired = True
        with ExitStack() as stack:
            for job in jobs.values():
                if job.running:
                    stack.enter_context(job)

    def await_progress(self, flows: Sequence[Flow]) -> None:
        marks = [flow.verified for flow in flows]

        def moved() -> bool:
            self.ledger.check()
            return all(flow.verified > mark for flow, mark in zip(flows, marks, strict=True))

        self._host.wait_until(moved, LONGEST_WAIT)

    @contextmanager
    def interrupted(self, machine: Machine) -> Iterator[None]:
        """A machine's flows may stop meanwhile, and must then go on where they were."""
        flows = self.ledger.flows(machine.name)
        with self.ledger.outage(flows):
            yield
        self.await_progress(flows)

    def open_probes(self, one: Machine, other: Machine) -> list[Flow]:
        """A flow each way that sends only when told to, and has been seen to get through."""
        ways = (one.name, other.name), (other.name, one.name)
        probes = [self.ledger.open("probe", source, sink) for source, sink in ways]
        self._start(probes)

        def through() -> bool:
            self._send(probes, 0, TRIAL_PROBES)
            return all(probe.verified for probe in probes)

        self._host.wait_until(through)
        return probes

    def _send(self, probes: Sequence[Flow], first: int, end: int) -> None:
        for probe in probes:
            self._machines[probe.source].succeed(f"{self._sender(probe)} {first} {end}")

    def send_forbidden(self, probes: Sequence[Flow], count: int) -> None:
        """Frames that must not arrive. The ledger objects if one ever does."""
        self._send(probes, TRIAL_PROBES, TRIAL_PROBES + count)

    def check_checksums(self, machine: Machine) -> None:
        """Since install(). TCP would hide a damaged packet by sending it again."""
        if count := _errors_so_far(machine) - self._errors_before[machine.name]:
            raise SoakError(f"{machine.name} dropped {count} corrupt packets")
