"""QEMU's slowed clock, and the yardstick that calibrates it."""

import re
import struct
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from meter.board import ICOUNT, Board
from xenio_build import programs
from xenio_build.steps import building
from xenio_lab.pace import set_slowdown
from xenio_meter import MeterError

PERIOD_NS = 20_000_000
# At each tick of the APIC's timer, this counts it, and notes the TSC and the HPET's 10 ns.
TICKING = f"""
    main: handle 32, tick
        movl $1, 0xfed00010
        movl $0x1ff, APIC + 0xf0; movl $0xb, APIC + 0x3e0
        movl $0x20000 + 32, APIC + 0x320; movl ${PERIOD_NS}, APIC + 0x380
    1:  sti; hlt; jmp 1b
    tick: rdtsc; mov %eax, DATA + 8; mov %edx, DATA + 12
        mov 0xfed000f0, %eax; mov %eax, DATA + 4
        incl DATA; movl $0, APIC + 0xb0; iret
"""


@pytest.fixture
def board():
    with tempfile.TemporaryDirectory() as directory:
        yield Board(TICKING, Path(directory), [0])


def last_tick(board):
    """Its number, its HPET in ns, and its TSC. Only a halted CPU has written them all."""
    deadline = time.monotonic() + 60
    while True:
        with board.probe.paused():
            halted = "HLT=1" in board.probe.qmp.human("info registers")
            words = re.findall(r"0x(\w{8})\b", board.probe.qmp.human("xp /4wx 0x1000000"))
        ticks, hpet, tsc = struct.unpack("=IIQ", struct.pack("=4I", *(int(w, 16) for w in words)))
        if halted and ticks:
            return ticks, 10 * hpet, tsc
        assert time.monotonic() < deadline


def interval(board, ticks):
    """The real seconds, and what the machine saw, over at least so many ticks."""
    began, first = time.monotonic(), last_tick(board)
    while (last := last_tick(board))[0] < first[0] + ticks:
        assert time.monotonic() < began + 60
        time.sleep(0.05)
    return time.monotonic() - began, *(new - old for old, new in zip(first, last, strict=True))


def test_the_timer_the_hpet_and_the_tsc_slow_together(board):
    with board.powered():
        board.probe.qmp.execute("cont")
        _, _, nanoseconds, cycles = interval(board, 50)
        set_slowdown(board.probe.qmp, 10)
        seconds, ticks, slow_nanoseconds, slow_cycles = interval(board, 10)
    assert slow_cycles / slow_nanoseconds == pytest.approx(cycles / nanoseconds, rel=0.02)
    # A busy build machine can delay a tick or lose one, but never hurries it.
    assert slow_nanoseconds >= (ticks - 1) * PERIOD_NS
    assert seconds >= 10 * (ticks - 1) * PERIOD_NS / 1e9


def test_it_refuses_a_clock_that_counts_instructions(board):
    with board.powered(ICOUNT), pytest.raises(MeterError, match="no -icount"):
        set_slowdown(board.probe.qmp, 10)


def test_the_yardstick_knows_its_length():
    with building():
        program = programs.yardstick()
    listing = subprocess.check_output(["objdump", "--disassemble=laps", program], text=True)
    # One instruction comes before the first lap, and one after the last.
    lap = len(re.findall(r"^ +\w+:\t.*\t\w", listing, re.MULTILINE)) - 2
    said = subprocess.check_output([program, str(1000 * lap + 1)], text=True)
    assert lap == 20 and int(said.split()[0]) == 1000 * lap
