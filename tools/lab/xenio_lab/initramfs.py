"""The RAM disks that dom0 and the guests start from, cut from Debian's root."""

import importlib.util
import lzma
import marshal
import re
from collections.abc import Iterable
from pathlib import Path

from xenio_build.config import ROOT
from xenio_build.linux import Kernel
from xenio_build.steps import query

from .cpio import Archive
from .errors import LabError

FILES = Path(__file__).parent / "files"
AGENT = ROOT / "tools/lab/xenio_agent"
STDLIB = "usr/lib/python3.11"
LIBRARIES = "usr/lib/x86_64-linux-gnu"

DOM0_MODULES = "virtio_pci virtio_blk virtio_console crc32c_generic ext4 9pnet_virtio 9p".split()
# netback and the bridge let a guest be a driver domain; gntalloc and evtchn, run its own frontend.
GUEST_MODULES = (
    "xen-netfront xen-blkfront xen-privcmd xen-netback bridge xen-gntalloc xen-evtchn"
).split()
GUEST_PROGRAMS = (
    "bash ethtool ip iperf3 nginx ping python3.11 sockperf taskset tcpdump xenstore-read "
    "xenstore-write"
).split()
# glibc and ctypes open these at run time.
GUEST_LIBRARIES = ("libgcc_s.so.1", "libxenstore.so.4")
GUEST_FILES = ("etc/group", "etc/passwd", "etc/protocols", "etc/services")


def _bytecode(source: Path) -> bytes:
    """Compiling under emulation would cost seconds at each start."""
    code = compile(source.read_bytes(), source.name, "exec")
    unchecked = (1).to_bytes(4, "little") + bytes(8)
    return importlib.util.MAGIC_NUMBER + unchecked + marshal.dumps(code)


def _launcher(module: str) -> bytes:
    return f"#!/usr/bin/python3\nimport sys\nfrom {module} import main\nsys.exit(main())\n".encode()


def _base(tree: Path, kernel: Kernel, modules: Iterable[str], init: Path) -> Archive:
    archive = Archive()
    archive.directories("dev", "proc", "root", "run", "sys", "tmp")
    archive.file("init", init.read_bytes())
    archive.file("bin/busybox", (tree / "bin/busybox").read_bytes())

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
    for package in (AGENT, ROOT / "tools/xenio/xenio", ROOT / "tools/xenoprof/xenoprof"):
        for source in package.rglob("*"):
            path = f"overlay/usr/lib/python3/dist-packages/{source.relative_to(package.parent)}"
            if source.is_file() and source.suffix != ".pyc":
                archive.file(path, source.read_bytes())
            if source.suffix == ".py":
                archive.file(importlib.util.cache_from_source(path), _bytecode(source))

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
    """The agent, and as much of the standard library as it imports."""
    probe = (
        f"import sys; sys.path.append({str(AGENT.parent)!r}); import xenio_agent.guest\n"
        "for module in list(sys.modules.values()): print(getattr(module, '__file__', ''))"
    )
    files = [Path(line) for line in query(["/usr/bin/python3", "-IS", "-c", probe]).splitlines()]
    if AGENT / "guest.py" not in files:
        raise LabError("the guests' agent does not import under /usr/bin/python3")
    for file in files:
        path = str(file).lstrip("/")
        if file.parent == AGENT:
            archive.file(f"{STDLIB}/{AGENT.name}/{file.name}c", _bytecode(file))
        elif file.suffix == ".so":
            _add_elf(archive, tree, tree / path, path)
        elif file.suffix == ".py":
            archive.file(f"{path}c", _bytecode(tree / path))
    archive.symlink("usr/bin/python3", "python3.11")


def guest(tree: Path, kernel: Kernel) -> Archive:
    archive = _base(tree, kernel, GUEST_MODULES, FILES / "guest/init")
    for name in GUEST_PROGRAMS:
        places = (tree / "usr/bin" / name, tree / "usr/sbin" / name)
        _add_elf(archive, tree, next(filter(Path.exists, places)), f"usr/bin/{name}")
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
