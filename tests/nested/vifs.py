"""What netback's tests have in common."""

import shlex
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

import echo

SWITCH = "/sys/module/xen_netback/parameters/xenio"
EOI_DELAY = "jiffies_eoi_delayed"
ECHO = f"python3 -IS -c {shlex.quote(Path(echo.__file__).read_text())}"

on_each_kernel = pytest.mark.parametrize(
    "host",
    [
        pytest.param({}, id="6.1"),
        pytest.param({"kernel": "6.12"}, id="6.12", marks=pytest.mark.full),
    ],
    indirect=True,
)


class Backend:
    """A guest's first vif, as dom0 sees it."""

    def __init__(self, host, guest):
        self.host = host
        self.name = f"vif{guest.domid()}.0"
        self.files = f"/sys/class/net/{self.name}"

    def counters(self):
        files = f"xenio/* statistics/?x_packets device/xenbus/{EOI_DELAY}"
        script = f"cd {self.files}; for f in {files}; do read n < $f; echo ${{f##*/}} $n; done"
        rows = map(str.split, self.host.succeed(script).splitlines())
        return Counter({name: int(count) for name, count in rows})

    @contextmanager
    def counting(self):
        """At the end, holds the counters that rose meanwhile."""
        before, risen = self.counters(), Counter()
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
