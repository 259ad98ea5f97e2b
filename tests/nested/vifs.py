"""What netback's tests have in common."""

import re
import shlex
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import bursts
import echo
import queue_stats
from bridging import read
from xenio_soak.ledger import Ledger
from xenio_soak.streams import Streams

SWITCH = "/sys/module/xen_netback/parameters/xenio"
EOI_DELAY = "jiffies_eoi_delayed"
COUNTERS = ("xenio/*", f"device/xenbus/{EOI_DELAY}", "statistics/?x_packets")
SECOND_MAC = "00:16:3e:00:01:01"


def program(module):
    """A command that runs one of these files on any machine."""
    return f"python3 -IS -c {shlex.quote(Path(module.__file__).read_text())}"


def nic_packets(host, direction):
    return [
        int(count) for count in host.succeed(f"{program(queue_stats)} eth0 {direction}").split()
    ]


def burst(count, size, *flows):
    return f"{program(bursts)} {count} {size} {' '.join(flows)}"


ECHO = program(echo)


class Backend:
    """A guest's vif, as dom0 sees it."""

    def __init__(self, host, guest, index=0):
        self.host = host
        self._domid, self._index = guest.domid(), index
        self.name = f"vif{self._domid}.{index}"
        self.files = f"/sys/class/net/{self.name}"

    @classmethod
    def attach(cls, host, guest, options):
        """Give a guest a second vif, which is its eth1 and is up."""
        backend = cls(host, guest, 1)
        host.succeed(f"xl network-attach {guest.name} mac={SECOND_MAC} {options}")
        guest.succeed("until [ -e /sys/class/net/eth1 ]; do sleep 0.1; done; ip link set eth1 up")
        host.wait_until(lambda: "state UP" in host.succeed(f"ip link show {backend.name}"))
        return backend

    def detach_command(self):
        gone = f"while [ -e {self.files} ]; do sleep 0.1; done"
        return f"xl network-detach {self._domid} {self._index}; {gone}"

    def _transmit_ring(self):
        return self.host.succeed(f"cat /sys/kernel/debug/xen-netback/{self.name}/io_ring_q0")

    def responses(self):
        """For each queue, how many slots netback has answered: out of the guest, and into it."""
        rings = f"/sys/kernel/debug/xen-netback/{self.name}/io_ring_q*"
        lines = self.host.succeed(f"grep -h '^rsp prod' {rings}").splitlines()
        counts = [int(line.split()[2]) for line in lines]
        return list(zip(counts[::2], counts[1::2], strict=True))

    def slots_held(self):
        return int(re.search(r"nr_pending_reqs (\d+)", self._transmit_ring())[1])

    def transmit_ring_is_empty(self):
        """Whether the guest can see an answer to each of its requests."""
        return re.search(r"req prod \d+ \((-?\d+)\)", self._transmit_ring())[1] == "0"

    def responses_are_collected(self):
        """Whether the guest has asked for an event at a response that is yet to come."""
        return re.search(r"rsp prod .* event \d+ \((-?\d+)\)", self._transmit_ring())[1] == "1"

    def rate_limited(self, size, microseconds):
        """What xl writes for rate=: so many bytes in each interval."""
        key = f"backend/vif/{self._domid}/{self._index}/rate"
        return changed(
            self.host, f"xenstore-write {key} {size},{microseconds}", f"xenstore-rm {key}"
        )

    def counters(self, order=COUNTERS):
        counts = read(self.host, " ".join(f"{self.files}/{pattern}" for pattern in order))
        return Counter({name: int(count) for name, count in counts.items()})

    @contextmanager
    def counting(self):
        """At the end, holds the counters that rose meanwhile.

        A stray frame may pass between two reads. The statistics are read first and last, so
        that they have every frame that another counter has.
        """
        before, risen = self.counters(reversed(COUNTERS)), Counter()
        yield risen
        risen.update(self.counters() - before)

    def wait_for(self, counter, more=10):
        goal = self.counters()[counter] + more
        self.host.wait_until(lambda: self.counters()[counter] >= goal)


@contextmanager
def changed(machine, command, undo):
    machine.succeed(command)
    try:
        yield
    finally:
        machine.succeed(undo)


def switched_off(host):
    return changed(host, f"echo off > {SWITCH}", f"echo on > {SWITCH}")


@contextmanager
def echoing(machine):
    with machine.start(ECHO):
        machine.wait_for_port(echo.PORT)
        yield


def exchange(client, server):
    """Fails unless datagrams and a stream, of every awkward size, come back intact and in order."""
    assert client.succeed(f"{ECHO} {server.address}", 240).strip() == "intact"


@contextmanager
def verified_streams(host, pairs):
    """TCP and UDP, both ways between each pair. Every byte is checked where it arrives."""
    machines = {machine for pair in pairs for machine in pair}
    with Streams(host, Ledger()) as streams:
        streams.install(*machines - {host, host.outside})
        with streams.flowing(pairs) as flows:
            yield streams
            streams.await_progress(flows)
            for machine in machines:
                streams.check_checksums(machine)
        streams.ledger.check()


def mapping_large_packets(host):
    return changed(host, "xenio set copy-large=off", "xenio set copy-large=on")
