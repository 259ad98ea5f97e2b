"""The lab's Debian 13 root: a disk image for dom0, and the files that guests are made from."""

from dataclasses import dataclass
from pathlib import Path

from . import apt, chroot
from .config import BUILD
from .steps import Step, digest, fresh_directory

PACKAGES = (
    "bridge-utils busybox-static ebtables ethtool iproute2 iptables iputils-ping jq kmod "
    "mount net-tools netbase netsniff-ng nftables nginx openvswitch-switch procps python3 "
    "python3-prometheus-client qemu-system-xen seabios sockperf tcpdump xen-utils-4.20 "
    "xenstore-utils"
).split()
KVM_PACKAGES = ["qemu-system-x86"]
IMAGE_SIZE = "8G"  # sparse; leaves room for `xl save`


@dataclass(frozen=True)
class Root:
    tree: Path
    image: Path

    @property
    def identity(self) -> str:
        return str(self.image.stat().st_mtime_ns)


def build(kvm: bool = False) -> Root:
    """A KVM host has a root of its own, as few runs need its packages."""
    name, packages = ("rootfs-kvm", PACKAGES + KVM_PACKAGES) if kvm else ("rootfs", PACKAGES)
    home = BUILD / "lab" / name
    root = Root(home / "tree", home / "root.img")
    inputs = digest(apt.newest_source("xen"), *packages, *chroot.UNWANTED, IMAGE_SIZE)
    step = Step("Making the lab's Debian root", name, inputs, [root.tree, root.image])
    if step.needed:
        with step:
            tarball = fresh_directory(home) / "root.tar"
            chroot.bootstrap(step, packages, tarball)
            # One fakeroot session carries the owners from the tarball into the image.
            root.tree.mkdir()
            script = (
                'tar -xf "$1" -C "$2" --exclude="./dev/*" && mke2fs -q -t ext4 -d "$2" "$3" "$4"'
            )
            step.run(["fakeroot", "sh", "-c", script, "-", tarball, root.tree, root.image,
                      IMAGE_SIZE])  # fmt: skip
            tarball.unlink()
    return root
