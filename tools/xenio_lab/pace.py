"""Slows the nested clock until the emulated CPUs run as many instructions a second as real ones.

Ticks, slices, polls and planning periods then have the weight that they have on hardware.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from xenio_build import programs
from xenio_build.steps import building, say
from xenio_meter.probe import TIMEOUT_SECONDS
from xenio_meter.qmp import Qmp

from .errors import as_lab_error
from .machine import Machine
from .qemu import escape

PACES = ("real", "hardware")
HARDWARE_RATE = 8e9
"""yardstick.c's instructions in a nested second, on one CPU."""
YARDSTICK = "/lab/boot/yardstick"
TRIALS, TRIAL_INSTRUCTIONS = 5, 20_000_000
# The host beyond the NIC keeps real time, and must not take a late ACK or ARP reply for a loss.
PATIENCE = """ip route change {route} rto_min {rto}ms
sysctl -qw net.ipv4.tcp_early_retrans={tlp} net.ipv4.neigh.eth0.mcast_solicit={arps}"""
ROUTE = "192.0.2.0/24 dev eth0 congctl cubic"
RTO_MIN_MS, TAIL_LOSS_PROBES, ARP_REQUESTS = 200, 3, 3


def set_slowdown(qmp: Qmp, factor: float) -> None:
    """A nested second then takes `factor` real ones. The machine runs afterwards."""
    qmp.execute("stop")
    try:
        percent = round(100 * factor)
        qmp.execute("qom-set", path="/machine", property="x-clock-slowdown", value=percent)
    finally:
        qmp.execute("cont")


class Clock:
    def __init__(self, dom0: Machine, outside: Machine, sockets: Path, boot: Path):
        """`boot` is dom0's /lab/boot."""
        self.factor = 1.0
        """The real seconds that a nested one takes."""
        self._dom0, self._outside = dom0, outside
        self._socket = sockets / "clock.qmp"
        self._rate: float | None = None
        with as_lab_error(), building():
            shutil.copy(programs.yardstick(), boot)

    def qemu_arguments(self) -> list[str]:
        return ["-qmp", f"unix:{escape(self._socket)},server=on,wait=off"]

    @cached_property
    def _qmp(self) -> Qmp:
        return Qmp(self._socket, TIMEOUT_SECONDS)

    def close(self) -> None:
        if qmp := vars(self).pop("_qmp", None):
            qmp.close()

    def rate(self) -> float:
        """Instructions in a nested second, now. The best trial is the one least disturbed."""
        trials = f"for n in $(seq {TRIALS}); do {YARDSTICK} {TRIAL_INSTRUCTIONS}; done"
        rows = (map(int, line.split()) for line in self._dom0.succeed(trials).splitlines())
        return max(1e9 * instructions / nanoseconds for instructions, nanoseconds in rows)

    def _set(self, factor: float) -> None:
        with as_lab_error():
            set_slowdown(self._qmp, factor)
        self.factor = factor
        probes = TAIL_LOSS_PROBES if factor == 1 else 0
        rto, arps = round(RTO_MIN_MS * factor), round(ARP_REQUESTS * factor)
        self._outside.succeed(PATIENCE.format(route=ROUTE, rto=rto, tlp=probes, arps=arps))

    def calibrate(self) -> None:
        """If the clock is slowed, fit it to the CPUs' present speed, which the meter changes."""
        if self._rate:
            self._set(max(self.factor * self._rate / self.rate(), 1))
            say(f"  the nested clock is {self.factor:.1f} times slower than the real one")

    @contextmanager
    def slowed(self, rate: float = HARDWARE_RATE) -> Iterator[None]:
        """Hardware's pace, inside the `with`. After a failure the clock is left as it is."""
        self._rate = rate
        self.calibrate()
        yield
        self._rate = None
        self._set(1)
