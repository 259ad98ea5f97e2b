"""The Debian 13 root that compiles every product, so that the build machine does not matter."""

from pathlib import Path

from . import apt, chroot
from .config import BUILD
from .steps import Step, digest, fresh_directory

TREE = BUILD / "toolchain/tree"
FOR_XEN_AND_LINUX = "bc bison build-essential flex kmod libelf-dev lsb-release python3 sparse"
FOR_PACKAGES = "debhelper dh-python go-md2man pybuild-plugin-pyproject python3-hatchling"
FOR_QEMU = "libglib2.0-dev meson pkgconf python3-venv qemu-system-data seabios zlib1g-dev"
FOR_BPF = "clang libbpf-dev"
PACKAGES = f"{FOR_XEN_AND_LINUX} {FOR_BPF} {FOR_PACKAGES} {FOR_QEMU}".split()


def identity() -> str:
    """It changes with whatever could change a product."""
    return digest(*(apt.field(name, "Version") for name in ("gcc-14", "binutils")))


def prepare() -> None:
    step = Step("Making a Debian 13 root to compile in", "toolchain", digest(identity(), *PACKAGES),
                [TREE])  # fmt: skip
    if step.needed:
        with step:
            tarball = fresh_directory(TREE.parent) / "root.tar"
            chroot.bootstrap(step, PACKAGES, tarball)
            TREE.mkdir()
            step.run(["tar", "-xf", tarball, "-C", TREE, "--no-same-owner", "--exclude=./dev/*"])
            tarball.unlink()


def command(*words: str | Path) -> list[str | Path]:
    """A command, as run there once it is prepared."""
    return chroot.inside(TREE, words)
