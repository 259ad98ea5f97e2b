"""What the scheduler's tests have in common."""

from collections import Counter
from contextlib import contextmanager

import pytest

CREDIT2, CREDIT = {}, {"sched": "credit"}
with_each_scheduler = pytest.mark.parametrize(
    "host", [CREDIT2, CREDIT], ids=["credit2", "credit"], indirect=True
)
with_credit_in_full = pytest.mark.parametrize(
    "host",
    [
        pytest.param(CREDIT2, id="credit2"),
        pytest.param(CREDIT, id="credit", marks=pytest.mark.full),
    ],
    indirect=True,
)
LLC_CPUS = ("0-1", "2-3")


# iperf3's options for a stream that leaves dom0 time for the test's own commands.
LIGHT = "-u -b 1M -l 1000"


def _table(text):
    columns, *rows = (line.split("\t") for line in text.strip().splitlines())
    number = {"-": None}
    return [
        {
            column: int(cell) if cell.isdigit() else number.get(cell, cell)
            for column, cell in zip(columns, row, strict=True)
        }
        for row in rows
    ]


class Scheduler:
    """A host's scheduler. It reads hypfs, as starting `xenio` in a busy dom0 takes seconds."""

    def __init__(self, host):
        self.host = host
        self._undo = {}
        self._names = {0: "dom0"}

    def _read(self, leaf):
        return _table(self.host.succeed(f"xenhypfs cat /xenio/{leaf}"))

    def all_vcpus(self):
        vcpus = self._read("vcpus")
        for domid in {v["domid"] for v in vcpus} - set(self._names):
            self._names[domid] = self.host.succeed(f"xenstore-read /local/domain/{domid}/name")[:-1]
        return [{**v, "name": self._names[v["domid"]]} for v in vcpus]

    def vcpus(self, name):
        return [v for v in self.all_vcpus() if v["name"] == name]

    def domains(self):
        return self._read("domains")

    def counters(self):
        return Counter({row["name"]: row["value"] for row in self._read("counters")})

    @contextmanager
    def counting(self):
        """At the end, holds the counters that rose meanwhile."""
        before, risen = self.counters(), Counter()
        yield risen
        risen.update(self.counters() - before)

    def wait_for(self, counter, before):
        self.host.wait_until(lambda: self.counters()[counter] > before[counter])

    def paired(self, guest):
        """The guest's vCPUs that are at home in their peer's LLC, each with that peer."""
        vcpus = self.all_vcpus()
        by_id = {(v["domid"], v["vcpu"]): v for v in vcpus}
        pairs = [
            (v, by_id.get((v["peer_domid"], v["peer_vcpu"])))
            for v in vcpus
            if v["name"] == guest.name
        ]
        return [
            (v, peer)
            for v, peer in pairs
            if peer and v["io"] and peer["io"] and v["llc"] == v["home"] == peer["llc"]
        ]

    def wait_until_paired(self, guest, llc=None):
        def pairs():
            return [pair for pair in self.paired(guest) if llc in (None, pair[0]["llc"])]

        return self.host.wait_until(pairs)[0]

    def wait_until_let_go(self):
        def let_go():
            return not any(v["io"] or v["home"] is not None for v in self.all_vcpus())

        self.host.wait_until(let_go)

    def change(self, command, undo):
        """Run a command now, and another when the test ends."""
        self._undo[undo] = True
        self.host.succeed(command)

    def set(self, key, value, domain=None):
        if domain:
            command, old = f"xenio set --domain {domain.name} {key}=", "default"
        else:
            command = f"xl set-parameters {key}="
            old = self.host.succeed(f"xenhypfs cat /params/{key}").strip()
        self.change(f"{command}{value}", f"{command}{old}")

    def pin(self, machine, hard, soft="all"):
        name = "0" if machine is self.host else machine.name
        self.change(f"xl vcpu-pin {name} all {hard} {soft}", f"xl vcpu-pin {name} all all all")

    def restore(self):
        if self._undo:
            self.host.succeed("; ".join(reversed(self._undo)))
