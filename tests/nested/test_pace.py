"""At hardware's pace, all of a host's clocks agree, and its CPUs keep the stated rate."""

import shlex
import time

import pytest

from xenio_lab.pace import HARDWARE_RATE

SECONDS = 0.5
TICKS_A_SECOND = 250
# It spins, since an idle CPU stops its tick. The machine code is RDTSC.
CLOCKS = f"""
import ctypes, mmap, os, time
os.sched_setaffinity(0, [0])
code = mmap.mmap(-1, 4096, prot=7)
code.write(bytes.fromhex("0f31 48c1e220 4809d0 c3"))
tsc = ctypes.CFUNCTYPE(ctypes.c_uint64)(ctypes.addressof(ctypes.c_char.from_buffer(code)))
def ticks():
    return next(int(row.split()[1]) for row in open("/proc/interrupts") if "timer0" in row)
start, cycles = time.monotonic(), tsc()
time.sleep({SECONDS})
slept, cycles = time.monotonic() - start, tsc() - cycles
start, before = time.monotonic(), ticks()
while time.monotonic() < start + {SECONDS}:
    sum(range(10000))
print(slept, cycles, ticks() - before)
"""


def test_a_sleep_a_tick_and_the_tsc_agree(host):
    megahertz = float(host.succeed("xl info cpu_mhz"))
    with host.clock.slowed():
        factor, began = host.clock.factor, time.monotonic()
        said = host.succeed(f"python3 -c {shlex.quote(CLOCKS)}")
        real = time.monotonic() - began
        rate = host.clock.rate()
    slept, cycles, ticks = map(float, said.split())
    assert factor > 2 and real > 2 * SECONDS * factor
    assert slept == pytest.approx(SECONDS, rel=0.05)
    assert cycles / slept == pytest.approx(megahertz * 1e6, rel=0.02)
    assert ticks == pytest.approx(SECONDS * TICKS_A_SECOND, rel=0.2)
    assert HARDWARE_RATE / 2 < rate < HARDWARE_RATE * 2
    assert host.clock.factor == 1
