"""A fake host on which time passes: two seconds between readings, in which counters rise."""

import json
from collections import Counter, defaultdict

from fake_host import FakeHost, failure, table
from xenio import why
from xenio.reading import Reading
from xenio.why.watch import Watch

SECONDS = 2
COLUMNS = (
    "domid vcpu cpu llc running io backend home peer_domid peer_vcpu lent borrowed "
    "running_ns queued_ns capped_ns server_domid server_vcpu refused"
)


def qdisc(device, kind, parent="root", handle="1:", options=None, **counts):
    place = {"root": True} if parent == "root" else {"parent": parent}
    zeros = dict.fromkeys(("packets", "bytes", "drops", "overlimits", "backlog"), 0)
    return (
        {"kind": kind, "handle": handle, "dev": device, "options": options or {}}
        | place
        | zeros
        | counts
    )


class Watched(FakeHost):
    """web, on vif3.0, receives a stream from eth0. The attributes say what happens meanwhile."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.plug("vif3.0", "vif-3-0", 7)
        self.plug("eth0", "virtio0", 2)
        self.xen.names[4] = "hog"
        self.xen.pages[4096:] = bytes(4096)
        self.store, hypfs = {"backend/vif/3/0/state": "4"}, self.xen.read
        self.xen.read = lambda path: hypfs(path) if path[0] == "/" else self._stored(path)
        self.traffic = {
            "tx_packets": 2000,
            "tx_bytes": 2_800_000,
            "rx_packets": 1000,
            "rx_bytes": 52000,
        }
        self.counters = {"rx_direct": 2000, "tx_throttled": 0, "tx_gso": 0, "tx_unsegmented": 0}
        self.frames = Counter(fast=3000)
        self.drops, self.backlogs, self.rising, self.queues = {}, {}, {}, []
        # By domain: its CPU, and its shares of time running, queueing and held.
        self.times = {0: (1, 0.5, 0.01, 0), 3: (0, 0.4, 0.01, 0), 4: (3, 0, 0, 0)}
        self.ticks = [0] * 10  # of dom0's vCPU, in the order of /proc/stat
        self.refused = "-"
        self.debians = False

    def _stored(self, path):
        if path not in self.store:
            raise failure(2)
        return self.store[path]

    def boot_debians(self):
        self.boot_stock_xen()
        self.load_debians_bridge()
        self.load_debians_netback()
        self.debians = True

    def _set_time(self, step):
        self.count("vif3.0", **{name: step * n for name, n in self.traffic.items()})
        self.write({path: step * n for path, n in self.rising.items()})
        self.write({"proc/stat": f"cpu0 {' '.join(str(step * n) for n in self.ticks)}"})
        stats = ("packets", "bytes", "drops", "overlimits")
        self.qdiscs = json.dumps([q | {key: step * q[key] for key in stats} for q in self.queues])
        nanoseconds = defaultdict(list)
        for domid, (cpu, *shares) in self.times.items():
            nanoseconds[domid] = [int(step * SECONDS * 1e9 * share) for share in shares]
            self.control.vcpus[domid, 0] = self.control.vcpu(domid, 0)._replace(
                cpu=cpu, running_ns=nanoseconds[domid][0]
            )
        if self.debians:
            return
        self.note(
            "vif3.0", **{name: step * n for name, n in self.counters.items()}, **self.backlogs
        )
        self.drop("vif3.0", **{name: (step * a, step * b) for name, (a, b) in self.drops.items()})
        files = {name if name == "fast" else f"slow_{name}": n for name, n in self.frames.items()}
        self.write({name: step * n for name, n in files.items()}, "class/net/br0/xenio")
        rows = (
            f"{d} 0 {cpu} 0 0 1 0 - - - 0 0 {' '.join(map(str, nanoseconds[d]))} "
            + (f"0 0 {self.refused}" if d == 3 else "- - -")
            for d, (cpu, *_) in self.times.items()
        )
        self.xen.files["/xenio/vcpus"] = table(COLUMNS, *rows)

    def readings(self):
        for step in (1, 2):
            self._set_time(step)
            reading = Reading(self)
            reading.time = reading.vcpus_read = step * SECONDS
            yield reading

    def causes(self):
        return why.causes_of(Watch(self, *self.readings()).guest(3))

    def ids(self):
        return [cause.id for cause in self.causes()]
