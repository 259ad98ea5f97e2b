"""Moves samples from Xen's buffers to a profile, and accounts for those that are not in it."""

import time
from collections import Counter, defaultdict

from ..profile import IDLE, RECORD, Totals, Writer
from .extent import Extent
from .guest_memory import KERNEL_START
from .machine import Machine, VifCounter, cpu_hertz
from .session import TIMER, Session

MIN_POLL_SECONDS, MAX_POLL_SECONDS = 0.005, 0.25
VIF_POLL_SECONDS = 2.0
KERNEL = range(KERNEL_START, 1 << 64)
MOST_ADDRESSES = 1 << 17  # of one guest, which can run wherever it likes


class Recorder:
    def __init__(self, machine: Machine, session: Session, writer: Writer):
        self._machine = machine
        self._session = session
        self._writer = writer
        self.stored = 0
        self.sampled: dict[int, set[int]] = defaultdict(set)
        """The addresses in each guest's kernel that will need a name."""

    def _drain(self) -> None:
        for ring in self._session.rings:
            records = ring.take()
            self._writer.samples(ring.domid, ring.vcpu, records)
            self.stored += len(records) // RECORD.size
            if (
                ring.domid not in (0, IDLE)
                and len(known := self.sampled[ring.domid]) < MOST_ADDRESSES
            ):
                known.update(filter(KERNEL.__contains__, memoryview(records).cast("Q")[::2]))

    def run(self, extent: Extent, vifs: VifCounter, rate: int) -> Totals:
        session = self._session
        quarter_full = min(ring.capacity for ring in session.rings) / rate / 4
        poll = min(max(quarter_full, MIN_POLL_SECONDS), MAX_POLL_SECONDS)
        domids, before = self._machine.domids(), self._machine.counts()

        times = self._machine.vcpu_times()
        session.start(rate, cpu_hertz())
        started = looked = time.monotonic()
        extent.begin()
        while extent.goes_on_after(poll):
            self._drain()
            if time.monotonic() > looked + VIF_POLL_SECONDS:
                vifs.look()
                looked = time.monotonic()
        session.stop()
        seconds = time.monotonic() - started
        vcpus = self._machine.vcpu_times(since=times)
        vifs.look()
        self._drain()

        due, idle, others = (b - a for a, b in zip(before, self._machine.counts(), strict=True))
        lost: Counter[int] = Counter()
        for ring in session.rings:
            lost[ring.domid] += ring.lost
        busy = self.stored + others + lost.total()
        if session.source == TIMER:
            missed = max(due - idle - busy, 0)
        else:  # a halted CPU's counter stands still, so its idle time is what remains
            idle, missed = max(round(self._machine.cpus * rate * seconds) - busy, 0), 0
        ended = sorted(domids - self._machine.domids())
        return Totals(seconds, idle, others, dict(+lost), vifs.vifs(), ended, missed, vcpus)
