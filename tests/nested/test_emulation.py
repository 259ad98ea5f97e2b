"""The lab's host behaves as hardware would, and alike on every build machine."""

import subprocess
from pathlib import Path

PROCESSES = 6


def test_vcpus_that_share_a_cpu_keep_their_vector_registers(host, scheduler):
    source, program = Path(__file__).with_name("vectors.c"), host.out / "vectors"
    subprocess.run(["gcc", "-O1", "-Wall", "-Werror", "-o", program, source], check=True)
    scheduler.pin(host, "0")
    lines = host.succeed(
        f"cp $OUT/vectors /tmp; for each in $(seq {PROCESSES}); do /tmp/vectors & done; wait"
    ).splitlines()
    rounds, changed = zip(*(map(int, line.split()) for line in lines), strict=True)
    assert all(rounds) and changed == (0,) * PROCESSES


def test_outside_sends_with_debians_congestion_control(host, guest):
    report = host.outside.iperf3(guest("pv"), "-n 1M --verbose").succeed()
    assert "snd_tcp_congestion cubic" in report
