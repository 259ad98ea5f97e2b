"""The lab's QEMU and iperf3: Debian's sources, with the fixes in tools/xenio_lab/patches."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from . import apt, chroot, toolchain
from .config import BUILD, ROOT
from .series import apply_in_place, patches_in
from .steps import JOBS, Step, digest, fresh_directory

QUEUES = ROOT / "tools/xenio_lab/patches"
HOME = BUILD / "programs"
QEMU = HOME / "qemu/qemu-system-x86_64"
QEMU_PLUGIN_HEADER = HOME / "qemu/qemu-plugin.h"
IPERF3 = HOME / "iperf3/iperf3"
YARDSTICK = ROOT / "tools/xenio_lab/yardstick.c"

QEMU_DEVICES = (
    "AMD_IOMMU HPET ISA_DEBUG Q35 VIRTIO_9P VIRTIO_BLK VIRTIO_NET VIRTIO_PCI VIRTIO_SERIAL VTD"
).split()
_LIBRARIES = toolchain.TREE / chroot.LIBRARIES
QEMU_OPTIONS = (
    *"--target-list=x86_64-softmmu --without-default-features --without-default-devices".split(),
    *"--with-devices-x86_64=lab --enable-tcg --enable-plugins --enable-attr".split(),
    *"--disable-download --disable-debug-info --disable-qom-cast-debug".split(),
    *"--enable-virtfs --disable-werror --disable-install-blobs".split(),
    f"--firmwarepath={toolchain.TREE}/usr/share/qemu:{toolchain.TREE}/usr/share/seabios",
    # It runs outside the root that compiled it, on that root's libraries.
    f"--extra-ldflags=-Wl,--dynamic-linker={_LIBRARIES}/ld-linux-x86-64.so.2",
    f"--extra-ldflags=-Wl,--disable-new-dtags,-rpath={_LIBRARIES}",
)
# One static program serves dom0, the guests and the host beyond the NIC.
IPERF3_OPTIONS = "--enable-static-bin --without-openssl --without-sctp CFLAGS=-O2".split()

Maker = Callable[[Step, Path], None]


def _build(package: str, recipe: Sequence[str], products: Sequence[Path], make: Maker) -> None:
    toolchain.prepare()
    version, queue, home = apt.newest_source(package), QUEUES / package, HOME / package
    inputs = digest(version, toolchain.identity(), *recipe, *patches_in(queue))
    step = Step(f"Building {package} {version} for the lab", package, inputs, products)
    if step.needed:
        with step:
            source = fresh_directory(home) / "source"
            apt.unpack_source(step, package, version, source)
            apply_in_place(source, queue, f"{package} {version}")
            make(step, source)
            shutil.rmtree(source)


def _make_qemu(step: Step, source: Path) -> None:
    devices = "".join(f"CONFIG_{name}=y\n" for name in QEMU_DEVICES)
    (source / "configs/devices/x86_64-softmmu/lab.mak").write_text(devices)
    step.run(toolchain.command("./configure", *QEMU_OPTIONS), source)
    step.run(toolchain.command("ninja", JOBS, "-C", "build", QEMU.name), source)
    shutil.copy(source / "build" / QEMU.name, QEMU)
    shutil.copy(source / "include/qemu" / QEMU_PLUGIN_HEADER.name, QEMU_PLUGIN_HEADER)


def _make_iperf3(step: Step, source: Path) -> None:
    step.run(toolchain.command("./configure", *IPERF3_OPTIONS), source)
    step.run(toolchain.command("make", JOBS, "-C", "src", IPERF3.name), source)
    step.run(toolchain.command("strip", "-o", IPERF3, f"src/{IPERF3.name}"), source)


def qemu() -> Path:
    _build("qemu", [*QEMU_DEVICES, *QEMU_OPTIONS], [QEMU, QEMU_PLUGIN_HEADER], _make_qemu)
    return QEMU


def yardstick() -> Path:
    """The program by which the lab calibrates its clock."""
    toolchain.prepare()
    program, flags = HOME / YARDSTICK.stem, "-O2 -Wall -Wextra -Werror".split()
    inputs = digest(toolchain.identity(), *flags, YARDSTICK)
    if (step := Step("Building the lab's yardstick", program.name, inputs, [program])).needed:
        with step:
            HOME.mkdir(exist_ok=True)
            step.run(toolchain.command("gcc", *flags, "-o", program, YARDSTICK))
    return program


def iperf3() -> Path:
    _build("iperf3", IPERF3_OPTIONS, [IPERF3], _make_iperf3)
    return IPERF3
