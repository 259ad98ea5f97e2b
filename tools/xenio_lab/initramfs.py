"""The RAM disks that dom0 and the guests start from, cut from Debian's root."""

import lzma
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from xenio_build import bpf, chroot, programs
from xenio_build.chroot import LIBRARIES
from xenio_build.config import BUILD, ROOT
from xenio_build.linux import Kernel
from xenio_build.series import read_tree
from xenio_build.steps import query

from .cpio import Archive
from .errors import LabError

FILES = Path(__file__).parent / "files"
AGENT = ROOT / "tools/xenio_agent"
DOM0_PACKAGES = (AGENT, ROOT / "tools/xenio", ROOT / "tools/xenoprof")
VIF_LOCKED = ROOT / "tools/system/vif-locked"
SITE = "usr/lib/python3/dist-packages"

DOM0_MODULES = "virtio_pci virtio_blk virtio_console crc32c_generic ext4 9pnet_virtio 9p".split()
# netback and the bridge let a guest be a driver domain; gntalloc and evtchn, run its own frontend.
# e1000 is for an emulated NIC.
GUEST_MODULES = (
    "xen-netfront xen-blkfront xen-privcmd xen-netback bridge xen-gntalloc xen-evtchn e1000"
).split()
KVM_GUEST_MODULES = "virtio_pci virtio_console virtio_net".split()
GUEST_PROGRAMS = (
    "bash ethtool ip nginx ping python3 sockperf taskset tcpdump xenstore-read xenstore-write"
).split()
# Of Python's library, guests have these and what they import.
GUEST_IMPORTS = (
    "binascii contextlib ctypes fcntl json locale math selectors signal socket struct subprocess "
    "termios threading typing warnings"
).split()
# glibc and ctypes open these at run time.
GUEST_LIBRARIES = ("libgcc_s.so.1", "libxenstore.so.4")
GUEST_FILES = ("etc/group", "etc/passwd", "etc/protocols", "etc/services")


def _python(tree: Path, *arguments: str | Path) -> str:
    """Run the root's Python, whose bytecode need not be this machine's."""
    command = chroot.inside(tree, ["python3", "-IS", *arguments])
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise LabError(f"the lab's Python failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def _add_packages(archive: Archive, tree: Path, packages: Iterable[Path], home: str) -> None:
    """With their bytecode: compiling under emulation would cost seconds at each start."""
    with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
        for package in packages:
            skip = shutil.ignore_patterns("__pycache__")
            shutil.copytree(package, Path(scratch, package.name), ignore=skip)
        _python(tree, "-m", "compileall", "-q", "--invalidation-mode=unchecked-hash", scratch)
        for name, data in read_tree(Path(scratch), f"{home}/").items():
            archive.file(name, data)


def _launcher(module: str) -> bytes:
    return f"#!/usr/bin/python3\nimport sys\nfrom {module} import main\nsys.exit(main())\n".encode()


def _base(tree: Path, kernel: Kernel, modules: Iterable[str], init: Path) -> Archive:
    archive = Archive()
    archive.directories("dev", "proc", "root", "run", "sys", "tmp")
    archive.file("init", init.read_bytes())
    archive.file("bin/busybox", (tree / "usr/bin/busybox").read_bytes())

    home = f"lib/modules/{kernel.release}"
    needs = {}
    for line in (kernel.root / home / "modules.dep").read_text().splitlines():
        module, *others = line.replace(":", "").split()
        needs[module] = others
    wanted = [path for path in needs if Path(path).name.partition(".")[0] in modules]
    index = ""
    for path in sorted({each for one in wanted for each in (one, *needs[one])}):
        data = (kernel.root / home / path).read_bytes()
        data = lzma.decompress(data) if path.endswith(".xz") else data
        archive.file(f"{home}/{path.removesuffix('.xz')}", data)
        index += f"{path}: {' '.join(needs[path])}\n".replace(".ko.xz", ".ko")
    archive.file(f"{home}/modules.dep", index.encode())
    archive.file(f"{home}/modules.builtin", (kernel.root / home / "modules.builtin").read_bytes())
    return archive


def dom0(tree: Path, kernel: Kernel, shared: Path, modules: Path) -> Archive:
    """`shared` is where dom0 sees the kernel's root.

    `modules` holds the index of dom0's modules, and ours if it is to have them.
    """
    archive = _base(tree, kernel, DOM0_MODULES, FILES / "initramfs-init")
    for script in (FILES / "dom0").iterdir():
        archive.file(f"overlay/usr/local/sbin/{script.name}", script.read_bytes())
    archive.file("overlay/usr/local/sbin/lab-exec", _launcher("xenio_agent.client"))
    archive.file("overlay/usr/local/sbin/xenio", _launcher("xenio.__main__"))
    archive.file("overlay/usr/local/sbin/xenoprof", _launcher("xenoprof.__main__"))
    archive.file("overlay/usr/bin/iperf3", programs.iperf3().read_bytes())
    archive.file("overlay/etc/xen/scripts/vif-locked", VIF_LOCKED.read_bytes())
    for program in bpf.build():
        archive.file(f"overlay/usr/lib/xenio/{program.name}", program.read_bytes())
    _add_packages(archive, tree, DOM0_PACKAGES, f"overlay/{SITE}")

    home = f"lib/modules/{kernel.release}"
    archive.symlink(f"overlay/usr/{home}/kernel", f"{shared}/{home}/kernel")
    for file in (*modules.glob("modules.*"), *modules.glob("updates/*")):
        archive.file(f"overlay/usr/{home}/{file.relative_to(modules)}", file.read_bytes())
    return archive


def _add_library(archive: Archive, tree: Path, name: str) -> None:
    if (path := f"{LIBRARIES}/{name}") not in archive:
        _add_elf(archive, tree, tree / path, path)


def _add_elf(archive: Archive, tree: Path, file: Path, path: str) -> None:
    archive.file(path, file.read_bytes())
    for name in re.findall(r"\(NEEDED\).*\[(.*)\]", query(["readelf", "-d", file])):
        _add_library(archive, tree, name)


def _add_python(archive: Archive, tree: Path) -> None:
    """The agent, and part of the standard library."""
    probe = (
        f"import sys; sys.path.append({str(AGENT.parent)!r})\n"
        f"import xenio_agent.guest, {', '.join(GUEST_IMPORTS)}\n"
        "for module in list(sys.modules.values()): print(getattr(module, '__file__', ''))"
    )
    stdlib = Path("/usr/lib", (tree / "usr/bin/python3").readlink())
    for file in map(Path, _python(tree, "-B", "-c", probe).splitlines()):
        path = Path(str(file).lstrip("/"))
        if file.is_relative_to(stdlib) and file.suffix == ".so":
            _add_elf(archive, tree, tree / path, str(path))
        elif file.is_relative_to(stdlib):
            compiled = next((tree / path.parent).glob(f"__pycache__/{path.stem}.*.pyc"))
            archive.file(f"{path}c", compiled.read_bytes())
    _add_packages(archive, tree, [AGENT], str(stdlib).lstrip("/"))


def guest(tree: Path, kernel: Kernel, kvm: bool = False) -> Archive:
    archive = _base(tree, kernel, KVM_GUEST_MODULES if kvm else GUEST_MODULES, FILES / "guest/init")
    for name in GUEST_PROGRAMS:
        places = (tree / "usr/bin" / name, tree / "usr/sbin" / name)
        _add_elf(archive, tree, next(filter(Path.exists, places)), f"usr/bin/{name}")
    archive.file("usr/bin/iperf3", programs.iperf3().read_bytes())
    for name in GUEST_LIBRARIES:
        _add_library(archive, tree, name)
    for name in GUEST_FILES:
        archive.file(name, (tree / name).read_bytes())
    for name in ("poweroff", "reboot"):
        archive.file(f"sbin/{name}", f"#!/bin/sh\nexec /bin/busybox {name} -f\n".encode())
    archive.symlink("bin/bash", "/usr/bin/bash")
    archive.symlink("lib64/ld-linux-x86-64.so.2", f"/{LIBRARIES}/ld-linux-x86-64.so.2")
    _add_python(archive, tree)
    return archive
