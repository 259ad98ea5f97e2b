"""The lab's Debian 12 root: a disk image for dom0, and the files that guests are made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import apt
from .config import BUILD
from .steps import Step, digest, fresh_directory

PACKAGES = (
    "bridge-utils busybox-static ebtables ethtool iperf3 iproute2 iptables iputils-ping jq kmod "
    "mount net-tools netbase netsniff-ng nftables nginx openvswitch-switch procps python3 "
    "python3-prometheus-client qemu-system-xen seabios sockperf tcpdump xen-utils-4.17 "
    "xenstore-utils"
).split()
UNWANTED = ("/usr/share/doc/*", "/usr/share/man/*", "/usr/share/locale/*")
IMAGE_SIZE = "8G"  # sparse; leaves room for `xl save`


@dataclass(frozen=True)
class Root:
    tree: Path
    image: Path

    @property
    def identity(self) -> str:
        return str(self.image.stat().st_mtime_ns)


HOME = BUILD / "lab/rootfs"
ROOTFS = Root(HOME / "tree", HOME / "root.img")


def bootstrap(
    step: Step, packages: Sequence[str], tarball: Path, options: Sequence[str] = ()
) -> None:
    command = ["mmdebstrap", "--verbose", "--variant=apt", f"--include={','.join(packages)}"]
    command += [f"--dpkgopt=path-exclude={pattern}" for pattern in UNWANTED]
    command += [*options, "--aptopt=Acquire::Retries 3", "bookworm", str(tarball)]
    step.run([*command, *(f"deb {line}" for line in apt.mirrors())], advice="Check the network. ")


def build() -> Root:
    inputs = digest(*PACKAGES, *UNWANTED, IMAGE_SIZE)
    step = Step("Making the lab's Debian root", "rootfs", inputs, [ROOTFS.tree, ROOTFS.image])
    if step.needed:
        with step:
            tarball = fresh_directory(HOME) / "root.tar"
            bootstrap(step, PACKAGES, tarball)
            # One fakeroot session carries the owners from the tarball into the image.
            ROOTFS.tree.mkdir()
            script = (
                'tar -xf "$1" -C "$2" --exclude="./dev/*" && mke2fs -q -t ext4 -d "$2" "$3" "$4"'
            )
            step.run(["fakeroot", "sh", "-c", script, "-", tarball, ROOTFS.tree, ROOTFS.image,
                      IMAGE_SIZE])  # fmt: skip
            tarball.unlink()
    return ROOTFS
