"""Runs a bare-metal program in a real QEMU, with the plugin."""

import re
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

from xenio_build import plugin, programs
from xenio_build.steps import building
from xenio_meter import Counts
from xenio_meter.probe import Probe
from xenio_meter.symbols import SymbolTable

RUNTIME = Path(__file__).parent / "runtime.s"
ROM, HLT = 0xFFFF0000, 0xF4
MACHINE = "-nodefaults -display none -machine q35 -m 64 -S".split()
THREADS = ("-accel", "tcg,thread=multi")
ICOUNT = ("-accel", "tcg,thread=single", "-icount", "shift=1")


class Board:
    """A paused machine that will run one program."""

    def __init__(self, program: str, directory: Path, llcs: Sequence[int]):
        self.probe = Probe(built_plugin(), directory, llcs)
        self.directory = directory
        self.symbols = assemble(program, directory)
        self.process: subprocess.Popen[bytes]
        self._cpus = len(llcs)

    @contextmanager
    def powered(
        self, accel: Sequence[str] = THREADS, options: Sequence[str] = (), more: Sequence[str] = ()
    ) -> Iterator["Board"]:
        """`options` are for the plugin, and `more` for QEMU."""
        command = [*qemu(), *accel, "-smp", str(self._cpus), *more]
        command += ["-bios", "bios", "-debugcon", "file:finished"]
        command += self.probe.qemu_arguments(*options)
        with subprocess.Popen(command, cwd=self.directory) as self.process, closing(self.probe):
            try:
                yield self
            finally:
                self.process.kill()

    def wait(self, finishes: int = 1) -> None:
        deadline = time.monotonic() + 30
        while (self.directory / "finished").stat().st_size < finishes or self._about_to_halt():
            assert self.process.poll() is None, "QEMU ended"
            assert time.monotonic() < deadline, "the program did not finish"
            time.sleep(0.005)

    def _about_to_halt(self) -> bool:
        """QEMU ends a block at `out`, so a pause may come between a finish's two instructions."""
        with self.probe.paused():
            registers = self.probe.qmp.human("info registers -a")
        rom = (self.directory / "bios").read_bytes()
        running = [int(eip, 16) for eip in re.findall(r"EIP=(\w+) .* HLT=0", registers)]
        return any(rom[eip - ROM] == HLT for eip in running if eip >= ROM)

    def stop(self) -> dict[str, Counts]:
        parts: dict[str, Counts] = defaultdict(Counts)
        with self.probe.stop() as blocks:
            for block in blocks:
                symbol = self.symbols.find(block.virtual)
                parts[symbol.name if symbol else "elsewhere"] += block.counts
        return dict(parts)

    def measure(self, finishes: int = 1) -> dict[str, Counts]:
        self.probe.start()
        self.wait(finishes)
        return self.stop()


def assemble(program: str, directory: Path) -> SymbolTable:
    (directory / "program.s").write_text(program + "\n")
    link = f"ld -m elf_i386 -Ttext={ROM:#x} -e 0 -o bios.elf bios.o"
    for command in (
        ["as", "--32", "-o", "bios.o", str(RUNTIME)],
        link.split(),
        "objcopy -O binary -j .text bios.elf bios".split(),
    ):
        subprocess.run(command, cwd=directory, check=True)
    listing = subprocess.check_output(["nm", "bios.elf"], cwd=directory, text=True)
    return SymbolTable(listing, "the program")


def refusal(built: Path, option: str, directory: Path) -> str:
    """What QEMU says as it ends, when the plugin is given this option too."""
    command = [*qemu(), "-plugin", f"{built},socket=s,llcs=0,sets=1,ways=1,{option}"]
    result = subprocess.run(
        command, cwd=directory, capture_output=True, text=True, timeout=30, check=False
    )
    assert result.returncode == 1
    return result.stderr


@cache
def qemu() -> tuple[str, ...]:
    """The start of a board's command."""
    with building():
        return (str(programs.qemu()), *MACHINE)


@cache
def built_plugin() -> Path:
    with building():
        return plugin.build()
