"""One Debian kernel: its image, headers and source, all of exactly one version."""

import lzma
import re
import struct
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from xenio_fingerprint.ledger import outermost

from . import apt, fingerprints, toolchain
from .config import BUILD, KERNELS
from .steps import BuildError, Step, digest, fresh_directory

META_PACKAGES = {"6.12": "linux-headers-amd64"}
SELFTESTS = "tools/testing/selftests/net"
SOURCE_PARTS = ("net/bridge", "drivers/net/xen-netback", SELFTESTS)


@dataclass(frozen=True)
class Kernel:
    series: str
    release: str
    version: str

    @property
    def name(self) -> str:
        """In the names of build steps."""
        return self.series

    @property
    def home(self) -> Path:
        return BUILD / "linux" / self.series

    @property
    def root(self) -> Path:
        """The packages, unpacked."""
        return self.home / "root"

    @property
    def headers(self) -> Path:
        return self.root / f"usr/src/linux-headers-{self.release}"

    @property
    def source(self) -> Path:
        return self.home / f"linux-source-{self.series}"

    @property
    def vmlinux(self) -> Path:
        return self.home / "vmlinux"


def listed(series: str, version: str = "") -> Kernel:
    """Debian's kernel of that version, or its newest."""
    if series not in KERNELS:
        raise BuildError(f"KERNEL={series} is not supported; choose {' or '.join(KERNELS)}")
    meta = META_PACKAGES[series] + (f"={version}" if version else "")
    headers = apt.field(meta, "Depends").split()[0]
    release = headers.removeprefix("linux-headers-")
    return Kernel(series, release, version or apt.field(headers, "Version"))


def packages_of(kernel: Kernel) -> list[str]:
    headers = f"linux-headers-{kernel.release}"
    depends = apt.field(f"{headers}={kernel.version}", "Depends")
    names = [headers, f"linux-image-{kernel.release}", f"linux-source-{kernel.series}"]
    names += re.findall(r"linux-(?:headers-\S+-common|kbuild-[^\s,]+)", depends)
    return [f"{name}={kernel.version}" for name in names]


def _decompress(bzimage: bytes) -> bytes:
    """The ELF kernel in a bzImage. Unpacking it under emulation would slow every boot."""
    offset, length = struct.unpack_from("<II", bzimage, 0x248)
    start = (bzimage[0x1F1] + 1) * 512 + offset
    payload = bzimage[start : start + length - 4]  # its last four bytes are the unpacked size
    if payload.startswith(b"\xfd7zXZ"):
        return lzma.decompress(payload)
    return subprocess.run(["zstd", "-dc"], input=payload, capture_output=True, check=True).stdout


def unpack(step: Step, kernel: Kernel, packages: list[str], parts: Iterable[str] = ()) -> None:
    """Fill a fresh home with these packages, and with those parts of the source, or all of it."""
    apt.download(step, packages, fresh_directory(kernel.home))
    for package in kernel.home.glob("*.deb"):
        step.run(["dpkg-deb", "-x", package, kernel.root])
        package.unlink()
    (kernel.root / "lib").symlink_to("usr/lib")
    tarball = kernel.root / f"usr/src/{kernel.source.name}.tar.xz"
    members = [f"{kernel.source.name}/{part}" for part in parts]
    step.run(["tar", "--no-same-owner", "-I", "xz -T0", "-xf", tarball, *members], kernel.home)
    tarball.unlink()


def _source_parts() -> list[str]:
    """What we build and test, and what is fingerprinted."""
    ledgers = map(fingerprints.ledger, fingerprints.LINUX)
    return outermost({*SOURCE_PARTS, *(name for each in ledgers for name in each.directories())})


def fetch(series: str) -> Kernel:
    kernel, parts = listed(series), _source_parts()
    inputs = digest(repr(kernel), str(kernel.home), *parts)
    step = Step(f"Fetching Linux {kernel.version}", f"linux-{series}", inputs, [kernel.vmlinux])
    if not step.needed:
        return kernel
    toolchain.prepare()
    with step:
        unpack(step, kernel, packages_of(kernel), parts)
        makefile = kernel.headers / "Makefile"
        makefile.write_text(makefile.read_text().replace(" /usr/", f" {kernel.root}/usr/"))

        step.run(toolchain.command("depmod", "-b", kernel.root, kernel.release))
        image = kernel.root / f"boot/vmlinuz-{kernel.release}"
        kernel.vmlinux.write_bytes(_decompress(image.read_bytes()))
    return kernel
