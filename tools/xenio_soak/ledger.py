"""What the flows' receivers have reported, and what is wrong with it."""

import math
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from . import SoakError

FIRST_PORT = 7100
STALL_SECONDS = 90
TRIAL_PROBES = 20
"""A probe flow's first datagrams show that its path works. All later ones meet a drop rule."""
REPORT = re.compile(rb"(\d+) (\d+) (\d+) ([ -~]*)")


@dataclass
class Flow:
    kind: str
    """tcp, udp, surge or probe."""
    source: str
    sink: str
    port: int
    deadline: float
    """It has stalled if it is still at `verified` then."""
    verified: int = 0
    excuses: int = 0
    retired: bool = False

    def __str__(self) -> str:
        return f"{self.kind} from {self.source} to {self.sink}"


class Ledger:
    """It is also the file that the collector's output goes to."""

    def __init__(self, clock: Callable[[], float] = time.monotonic):
        self._clock = clock
        self._lock = threading.Lock()
        self._flows: dict[int, Flow] = {}
        self._partial = b""
        self._faults: list[str] = []

    def open(self, kind: str, source: str, sink: str) -> Flow:
        with self._lock:
            port = FIRST_PORT + len(self._flows)
            self._flows[port] = Flow(kind, source, sink, port, self._clock() + STALL_SECONDS)
            return self._flows[port]

    def flows(self, machine: str = "") -> list[Flow]:
        """Those that should be moving: all, or those with an end in one machine."""
        with self._lock:
            live = [f for f in self._flows.values() if not f.retired and f.kind != "probe"]
        return [flow for flow in live if machine in ("", flow.source, flow.sink)]

    def write(self, data: bytes) -> None:
        *lines, self._partial = (self._partial + data).split(b"\n")
        for line in lines:
            if (fault := self._enter(line)) and not self._faults:
                self._faults.append(fault)

    def flush(self) -> None:
        """Nothing waits."""

    def _enter(self, line: bytes) -> str | None:
        found = REPORT.fullmatch(line)
        if not found or not (flow := self._flows.get(int(found[1]))):
            return f"a receiver's report is itself corrupt: {line!r}"
        if (verified := int(found[2])) > flow.verified:
            flow.verified = verified
            flow.deadline = max(flow.deadline, self._clock() + STALL_SECONDS)
        if (fault := found[4].decode()) and ("corrupt" in fault or not flow.retired):
            return f"{flow}, after {verified} good bytes: {fault}"
        if flow.kind == "probe" and int(found[3]) > TRIAL_PROBES:
            return f"a frame from {flow.source} to {flow.sink} passed a drop rule in auto"
        return None

    @contextmanager
    def outage(self, flows: Iterable[Flow]) -> Iterator[None]:
        """These may stop. Afterwards TCP may back off for as long again, so they get that too."""
        excused, began = list(flows), self._clock()
        with self._lock:
            for flow in excused:
                flow.excuses += 1
        yield
        now = self._clock()
        with self._lock:
            for flow in excused:
                flow.deadline = max(flow.deadline, now + (now - began) + STALL_SECONDS)
                flow.excuses -= 1

    def check(self) -> None:
        if self._faults:
            raise SoakError(self._faults[0])
        now = self._clock()
        late = [str(f) for f in self.flows() if now > (math.inf if f.excuses else f.deadline)]
        if late:
            raise SoakError(f"a stall: no byte in {STALL_SECONDS} s of {'; '.join(late)}")

    def verified(self) -> dict[str, int]:
        """Bytes, by kind and direction."""
        totals: Counter[str] = Counter()
        with self._lock:
            for flow in self._flows.values():
                if flow.kind != "probe":
                    totals[str(flow)] += flow.verified
        return dict(totals)
