"""A simulated host of many busy guests. Run this file to time each command on 1,000 of them.

Its sysfs is plain files and its Xen answers at once, so the times are the command's own work.
"""

import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from fake_host import FakeHost, table
from watched_host import COLUMNS, qdisc
from xenio.__main__ import run
from xenio.reading import STATISTICS

VCPUS = QUEUES = 4
DOM0_VCPUS, CPUS, LLCS = 16, 512, 32
COUNTERS = (
    "tx_copied tx_mapped tx_batches tx_throttled tx_gso tx_unsegmented tx_unoffloaded polls "
    "poll_hits naps rx_direct rx_batches rx_deferred rx_spread rx_traced unmapped_direct steered "
    "rebinds wake_hints"
).split()
CAUSES = "qdisc mtu filter route socket ring malformed other".split()
FQ_CODEL = {"limit": 10240, "flows": 1024, "quantum": 1514, "target": 4999, "interval": 99999}
COMMANDS = (
    "status",
    "status --json",
    "top --count 1 --interval 1",
    "metrics",
    "why g7 --duration 1",
)


class LargeHost(FakeHost):
    """Between any two readings each guest carries traffic, and its vCPUs run and queue."""

    def __init__(self, sysfs, capsys, guests):
        super().__init__(sysfs, capsys)
        self.guests = range(5, 5 + guests)
        self.plug("eth0", "virtio0", 2)
        self.xen.names = {0: "Domain-0"} | {domid: f"g{domid}" for domid in self.guests}
        self.xen.domains = dict.fromkeys(self.xen.names, self.xen.domains[3])
        size = CPUS // LLCS
        llcs = (f"{n} {n * size}-{n * size + size - 1}" for n in range(LLCS))
        self.xen.files["/xenio/llcs"] = table("llc cpus", *llcs)
        self.control.cpus = list(range(CPUS))
        queues = []
        for domid in self.guests:
            vif = f"vif{domid}.0"
            self.plug(vif, f"vif-{domid}-0", 10 + domid)
            self.note(vif, **dict.fromkeys(COUNTERS, 10**9))
            self.drop(vif, **dict.fromkeys(CAUSES, (5, 5)))
            queues += [qdisc(vif, "mq", handle="0:")]
            queues += [qdisc(vif, "fq_codel", f":{n}", "0:", FQ_CODEL) for n in range(QUEUES)]
        self.qdiscs = json.dumps(queues)
        self.tables = [self._vcpus(step) for step in (1, 2)]
        self.advance()

    def _vcpus(self, step):
        keys = [(0, n) for n in range(DOM0_VCPUS)]
        keys += [(domid, n) for domid in self.guests for n in range(VCPUS)]
        rows = (
            f"{domid} {n} {(cpu := place % CPUS)} {cpu * LLCS // CPUS} 1 1 0 1 0 {place % 16} 0 0 "
            f"{step * 10**8} {step * 2 * 10**8} 0 0 {place % 16} capacity"
            for place, (domid, n) in enumerate(keys)
        )
        return table(COLUMNS, *rows)

    def advance(self):
        self.xen.files["/xenio/vcpus"] = self.tables.pop(0)
        for domid in self.guests:
            packets = 50 * (2 - len(self.tables))
            self.count(f"vif{domid}.0", **dict.fromkeys(STATISTICS[:4], packets))


def _time_one(pickled, command):
    """In a new process, as a user runs it. Prints the seconds for which it did not sleep."""
    host = pickle.loads(Path(pickled).read_bytes())
    started, sleep, slept = time.monotonic(), time.sleep, []

    def sleep_and_advance(seconds):
        before = time.monotonic()
        if not slept:
            host.advance()
        sleep(max(before + seconds - time.monotonic(), 0))
        slept.append(time.monotonic() - before)

    time.sleep = sleep_and_advance
    assert run(command.split(), host) == 0
    print(time.monotonic() - started - sum(slept), file=sys.stderr)


def _time_all():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        for command in COMMANDS:
            times = []
            for number in range(3):
                home = Path(tempfile.mkdtemp(dir=scratch), str(number))
                home.with_suffix(".host").write_bytes(pickle.dumps(LargeHost(home, None, 1000)))
                words = [sys.executable, __file__, home.with_suffix(".host"), command]
                with open(os.devnull, "w") as nowhere:
                    said = subprocess.run(words, stdout=nowhere, stderr=subprocess.PIPE, check=True)
                times.append(float(said.stderr))
            print(f"{sorted(times)[1]:.2f} s  xenio {command}")


if __name__ == "__main__":
    _time_one(*sys.argv[1:]) if sys.argv[1:] else _time_all()
