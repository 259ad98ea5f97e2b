"""The BPF programs behind `script=vif-locked` and `xenio trace`."""

from pathlib import Path

from . import chroot, toolchain
from .config import BUILD, ROOT
from .steps import Step, digest

LOCK = ROOT / "dom0-kernel/lock"
SOURCES = (LOCK / "vif-lock.bpf.c", ROOT / "dom0-kernel/trace/trace.bpf.c")
HOME = BUILD / "bpf"
# -g makes the type information by which libbpf fits the program to the running kernel.
FLAGS = [
    *"-target bpf -mcpu=v3 -std=gnu11 -O2 -g -Wall -Wextra -Werror".split(),
    f"-isystem/usr/include/{Path(chroot.LIBRARIES).name}",
]


def _compile(source: Path) -> Path:
    program = HOME / source.with_suffix(".o").name
    inputs = digest(*FLAGS, toolchain.identity(), *sorted(source.parent.glob("*.[ch]")))
    if (step := Step(f"Building {program.name}", source.stem, inputs, [program])).needed:
        with step:
            HOME.mkdir(exist_ok=True)
            compiler = toolchain.command("clang", *FLAGS, f"-ffile-prefix-map={source.parent}=.")
            step.run([*compiler, "-c", source.name, "-o", program], source.parent)
    return program


def build() -> list[Path]:
    """What goes in /usr/lib/xenio."""
    toolchain.prepare()
    return [_compile(source) for source in SOURCES]
