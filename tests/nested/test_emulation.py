"""The lab's host behaves as hardware would, and alike on every build machine."""

import base64
import subprocess
from pathlib import Path

import pytest

PROCESSES = 6
# RDTSCP, then RET.
RDTSCP = """python3 -IS -c '
import ctypes
libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_void_p
code = libc.mmap(None, 4096, 7, 0x22, -1, 0)
ctypes.memmove(code, bytes.fromhex("0f01f9c3"), 4)
read = ctypes.CFUNCTYPE(ctypes.c_uint)(code)
print(len({read() for _ in range(10)}))'"""


@pytest.mark.parametrize("where", ["dom0", "pvh"])
def test_vcpus_that_share_a_cpu_keep_their_vector_registers(host, guest, scheduler, where):
    source, program = Path(__file__).with_name("vectors.c"), host.out / "vectors"
    subprocess.run(["gcc", "-O1", "-s", "-Wall", "-Werror", "-o", program, source], check=True)
    machine = host if where == "dom0" else guest("pvh", 'type="pvh"')
    packed = base64.b64encode(program.read_bytes()).decode()
    machine.succeed(f"base64 -d <<< {packed} > /tmp/vectors; chmod +x /tmp/vectors")
    for each in {host, machine}:
        scheduler.pin(each, "0")
    run = f"for each in $(seq {PROCESSES}); do /tmp/vectors & done; wait"
    lines = machine.succeed(run).splitlines()
    rounds, changed = zip(*(map(int, line.split()) for line in lines), strict=True)
    assert all(rounds) and changed == (0,) * PROCESSES


def test_a_pvh_guest_may_use_rdtscp(guest):
    assert guest("pvh", 'type="pvh"').succeed(RDTSCP) == "10\n"


def test_outside_sends_with_debians_congestion_control(host, guest):
    report = host.outside.iperf3(guest("pv"), "-n 1M --verbose").succeed()
    assert "snd_tcp_congestion cubic" in report
