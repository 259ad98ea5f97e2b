"""A small dom0 kernel with lockdep and the slab and atomic-sleep checks, from Debian's source."""

from collections.abc import Iterable
from pathlib import Path

from . import linux, toolchain
from .steps import JOBS, BuildError, Step, digest, fresh_directory

WANTED = Path(__file__).with_name("lockdep.config")


class LockdepKernel(linux.Kernel):
    """It lives inside the home of the kernel whose source it has, and goes when that does."""

    @property
    def name(self) -> str:
        return f"{self.series}-lockdep"

    @property
    def home(self) -> Path:
        return super().home / "lockdep"

    @property
    def headers(self) -> Path:
        return self.home / "objects"


def refused(wanted: Iterable[str], config: Iterable[str]) -> list[str]:
    """Kconfig drops an option whose dependencies are not met, and says nothing."""
    return sorted({line for line in wanted if line.startswith("CONFIG_")} - set(config))


def _fetch(kernel: LockdepKernel) -> None:
    inputs = digest(repr(kernel), str(kernel.home))
    step = Step("Fetching all of Linux's source", f"source-{kernel.name}", inputs, [kernel.source])
    if not step.needed:
        return
    with step:
        linux.unpack(step, kernel, [f"{kernel.source.name}={kernel.version}"])


def build(debians: linux.Kernel) -> LockdepKernel:
    kernel = LockdepKernel(debians.series, f"{debians.release}-lockdep", debians.version)
    toolchain.prepare()
    _fetch(kernel)
    step = Step(
        f"Building Linux {kernel.version} with lockdep",
        f"linux-{kernel.name}",
        digest(repr(kernel), WANTED, Path(__file__)),
        [kernel.vmlinux],
        incremental=kernel.headers,
    )
    if not step.needed:
        return kernel
    objects = kernel.headers
    make = toolchain.command("make", JOBS, "-C", kernel.source, f"O={objects}")
    make += [f"KERNELRELEASE={kernel.release}", f"INSTALL_MOD_PATH={kernel.root}"]
    with step:
        step.run([*make, f"KCONFIG_ALLCONFIG={WANTED}", "allnoconfig"])
        wanted, got = (path.read_text().splitlines() for path in (WANTED, objects / ".config"))
        if missing := refused(wanted, got):
            raise BuildError(f"Linux {kernel.version} does not accept {', '.join(missing)}")
        step.run([*make, "vmlinux", "modules"])
        fresh_directory(kernel.root)
        step.run([*make, "modules_install"])
        step.run(toolchain.command("strip", "-o", kernel.vmlinux, objects / "vmlinux"))
    return kernel
