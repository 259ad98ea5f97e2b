"""What vif-locked costs a frame, in instructions counted by the meter."""

import shlex

import pytest

from vifs import Backend
from xenio_lab import Host, Options

PINGS, VIFS = 2000, 200
# Real vifs, whose frontends never come. Each has a lock of its own.
MORE_VIFS = """
import socket, subprocess, time
from xenio.lock import allowed, loader
words = []
for number in range(1, {count} + 1):
    front, back = f"/lab/idle/{{number}}", f"backend/vif/{domid}/{{number}}"
    keys = dict(frontend=front, handle=number, script="none", online=1, state=1)
    words += [f"{{front}}/state", "1", f"{{back}}/frontend-id", "{domid}"]
    words += [word for key, value in keys.items() for word in (f"{{back}}/{{key}}", str(value))]
subprocess.run(["xenstore-write", *words], check=True)
while len(socket.if_nameindex()) < {count} + 4:
    time.sleep(0.5)
for number in range(1, {count} + 1):
    loader.attach(f"vif{domid}.{{number}}", allowed.pack("02:00:00:00:00:01", f"10.0.0.{{number}}"))
"""


def cost(host, web):
    """The instructions for each ping in the filter, and in the function that holds tc's hook."""
    host.outside.succeed(f"ping -c 2 -i 0.2 {web.address}")
    host.meter.start()
    host.outside.succeed(f"ping -f -c {PINGS} {web.address}")
    rows = [row for row in host.meter.stop().to_json()["symbols"] if row["owner"] == "dom0"]
    program = sum(row["instructions"] for row in rows if row["module"] == "bpf")
    hook = sum(row["instructions"] for row in rows if "netif_receive_skb_core" in row["symbol"])
    return program / PINGS, hook / PINGS


@pytest.mark.full
def test_a_frame_costs_the_same_however_many_vifs_are_locked(lab):
    lab.close()
    with Host(Options(meter=True, model="none")) as host:
        web = host.guest("web")
        none, stock_hook = cost(host, web)
        vif = Backend(host, web).name
        # A change of modules makes the meter read dom0's symbols again, with the filter's.
        host.succeed(f"python3 -m xenio.lock {vif} {web.mac} {web.address}; modprobe dummy")
        one = cost(host, web)
        more = MORE_VIFS.format(count=VIFS - 1, domid=web.domid())
        host.succeed(f"python3 -c {shlex.quote(more)}", 1200)
        many = cost(host, web)
        host.check_consoles()
    for name, (program, hook) in (("1", one), (VIFS, many)):
        print(f"{name} locked: {program:.0f} in the filter, {hook - stock_hook:.0f} in tc's hook")
        assert none == 0 < program and hook > stock_hook
    assert sum(many) == pytest.approx(sum(one), rel=0.02)
