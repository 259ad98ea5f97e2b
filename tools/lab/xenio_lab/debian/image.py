"""The disk image, and the root that it is made from."""

import shlex
from pathlib import Path

from xenio_build import host, linux, rootfs
from xenio_build.config import BUILD
from xenio_build.series import read_tree, tree_digest
from xenio_build.steps import BuildError, Step, digest, fresh_directory, write_if_changed

from .. import qemu
from ..initramfs import FILES

HOME = BUILD / "lab/debian"
ROOT = HOME / "root.tar"
DISK = HOME / "disk/disk.img"
TOOLS = ("fdisk", "ovmf")
SERIES = "6.1"

A_XEN_HOST = (
    "bridge-utils dosfstools e2fsprogs grub-efi-amd64-bin grub-pc-bin grub2-common ifupdown "
    "initramfs-tools iperf3 iputils-ping linux-image-amd64 procps systemd-sysv udev "
    "xen-hypervisor-common xen-system-amd64 xen-tools zstd"
).split()
# The host reaches no mirror, so it comes with what apt would fetch for xenio's packages.
DEPENDENCIES = (
    "dkms ethtool libxenmisc4.17 linux-headers-amd64 linux-source-6.1 nftables openssl patch "
    "python3-prometheus-client xz-utils"
).split()
# A small initramfs is quick to make and to load. It holds the bridge, as it does on a host that
# is unlocked over the network. xen-tools boots guests from it too.
INITRAMFS = {
    "etc/initramfs-tools/conf.d/lab": "MODULES=list COMPRESSLEVEL=1 RESUME=none",
    "usr/share/initramfs-tools/modules.d/lab": (
        "virtio_pci virtio_blk virtio_net virtio_console crc32c_generic ext4 9pnet_virtio 9p "
        "xen-blkfront xen-netfront bridge"
    ),
}
# Each run of depmod reads every module, and most are for real hardware.
MODULES = "/lib/modules/*/kernel"
WANTED_DRIVERS = "block/* char/virtio* net/*failover* net/virtio* net/xen* virtio/* xen/*".split()
WANTED_FILESYSTEMS = (
    "9p autofs binfmt_misc configfs efivarfs ext4 fat fscache fuse jbd2 mbcache netfs nls"
).split()
DPKG_OPTIONS = [
    "force-unsafe-io",
    *(f"path-exclude={MODULES}/{part}/*" for part in ("drivers", "fs", "sound")),
    *(f"path-include={MODULES}/drivers/{pattern}" for pattern in WANTED_DRIVERS),
    *(f"path-include={MODULES}/fs/{name}*" for name in WANTED_FILESYSTEMS),
]

ROOT_MIB = 64
PARTITIONS = f"""label: gpt
start=1MiB, size=1MiB, type=21686148-6449-6E6F-744E-656564454649
start=2MiB, size={ROOT_MIB - 2}MiB, type=uefi
start={ROOT_MIB}MiB, size=7GiB, type=linux
"""
# One fakeroot session carries the owners from the tarball into the image.
FILL = f"""
    mkdir tree
    tar -xf ../root.tar -C tree --exclude='./dev/*'
    cp -R overlay/. tree
    cp tree/boot/vmlinuz-* vmlinuz
    cp tree/boot/initrd.img-* initrd
    truncate -s 8G disk.img
    echo {shlex.quote(PARTITIONS)} | sfdisk -q disk.img
    mke2fs -q -t ext4 -E offset={ROOT_MIB << 20} -d tree disk.img 7G
    rm -rf tree overlay
"""
FIRST_BOOT = (
    "root=/dev/vda3 rw init=/usr/local/sbin/lab-first-boot console=ttyS0 quiet panic=-1 norandmaps"
)
FIRST_BOOT_SECONDS = 900


def root() -> Path:
    """A tarball of the host's files, with no boot loader installed and nothing of the lab's."""
    host.prepare(host.LAB_PACKAGES)
    options = [f"--dpkgopt={option}" for option in DPKG_OPTIONS] + [
        f'--setup-hook=mkdir -p "$1/{Path(path).parent}" && printf "%s\\n" {words} >"$1/{path}"'
        for path, words in INITRAMFS.items()
    ]
    packages = [*A_XEN_HOST, *DEPENDENCIES]
    inputs = digest(repr(linux.fetch(SERIES)), *packages, *options, *rootfs.UNWANTED)
    if (step := Step("Making a Debian Xen host's root", "debian-root", inputs, [ROOT])).needed:
        with step:
            fresh_directory(HOME)
            rootfs.bootstrap(step, packages, ROOT, options)
    return ROOT


def disk() -> Path:
    """It boots Debian's Xen, from BIOS or from UEFI."""
    host.prepare(TOOLS)
    overlay = read_tree(FILES / "debian")
    grub = overlay["etc/default/grub"].replace(b"@XEN_ARGS@", qemu.XEN_ARGS.encode())
    overlay["etc/default/grub"] = grub.replace(b"@DOM0_ARGS@", qemu.DOM0_ARGS.encode())
    inputs = digest(str(root().stat().st_mtime_ns), tree_digest(overlay), FILL, FIRST_BOOT)
    if (step := Step("Making a Debian Xen host's disk", "debian-disk", inputs, [DISK])).needed:
        with step:
            home = fresh_directory(DISK.parent)
            for name, data in overlay.items():
                mode = 0o755 if data.startswith(b"#!") else 0o644
                write_if_changed(home / "overlay" / name, data, mode)
            step.run(["fakeroot", "sh", "-ec", FILL], home)
            _install_grub(step)
    return DISK


def _install_grub(step: Step) -> None:
    command = [
        *("timeout", str(FIRST_BOOT_SECONDS), *qemu.BARE, "-m", "1024", "-serial", "stdio"),
        *("-kernel", "vmlinuz", "-initrd", "initrd", "-append", FIRST_BOOT),
        *("-drive", f"file={DISK.name},format=raw,if=virtio,cache=unsafe"),
    ]
    step.run(command, DISK.parent)
    if b"lab-first-boot: done" not in step.log.read_bytes():
        raise BuildError(f"GRUB could not be installed on the disk; see {step.log}")
