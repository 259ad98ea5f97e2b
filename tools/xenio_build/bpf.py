"""The BPF program behind `script=vif-locked`."""

from pathlib import Path

from . import chroot, toolchain
from .config import BUILD, ROOT
from .steps import Step, digest, fresh_directory

LOCK = ROOT / "dom0-kernel/lock"
HOME = BUILD / "bpf"
# -g makes the type information by which libbpf fits the program to the running kernel.
FLAGS = [
    *"-target bpf -mcpu=v3 -std=gnu11 -O2 -g -Wall -Wextra -Werror".split(),
    f"-isystem/usr/include/{Path(chroot.LIBRARIES).name}",
]


def vif_lock() -> Path:
    toolchain.prepare()
    program = HOME / "vif-lock.bpf.o"
    inputs = digest(*FLAGS, toolchain.identity(), *sorted(LOCK.glob("*.[ch]")))
    if (step := Step("Building vif-locked's filter", "bpf", inputs, [program])).needed:
        with step:
            fresh_directory(HOME)
            compiler = toolchain.command("clang", *FLAGS, f"-ffile-prefix-map={LOCK}=.")
            step.run([*compiler, "-c", "vif-lock.bpf.c", "-o", program], LOCK)
    return program
