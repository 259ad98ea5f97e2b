"""The disk image, and the root that it is made from."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from xenio_build import apt, chroot, host, linux, programs
from xenio_build.config import BUILD, option
from xenio_build.linux import Kernel
from xenio_build.series import read_tree, tree_digest
from xenio_build.steps import BuildError, Step, digest, fresh_directory, write_if_changed

from .. import qemu
from ..initramfs import FILES

HOME = BUILD / "lab/debian"
DISK = HOME / "disk/disk.img"

A_XEN_HOST = (
    "bridge-utils dosfstools e2fsprogs grub-efi-amd64-bin grub-pc-bin grub2-common ifupdown "
    "initramfs-tools iputils-ping procps systemd-sysv udev xen-system-amd64 zstd"
).split()
# The host reaches no mirror, so it comes with what apt would fetch for xenio's packages.
DEPENDENCIES = (
    "dkms ethtool libxenmisc4.20 nftables openssl patch python3-prometheus-client xz-utils"
).split()
# A small initramfs is quick to make and to load. It holds the bridge, as it does on a host that
# is unlocked over the network.
INITRAMFS = {
    "etc/initramfs-tools/conf.d/lab": "MODULES=list COMPRESSLEVEL=1 RESUME=none",
    "usr/share/initramfs-tools/modules.d/lab": (
        "virtio_pci virtio_blk virtio_net virtio_console crc32c_generic ext4 9pnet_virtio 9p bridge"
    ),
}
# Each run of depmod reads every module, and most are for real hardware.
MODULES = "/usr/lib/modules/*/kernel"
WANTED_DRIVERS = "block/* char/virtio* net/*failover* net/virtio* net/xen* virtio/* xen/*".split()
WANTED_FILESYSTEMS = (
    "9p autofs binfmt_misc configfs efivarfs ext4 fat fuse jbd2 mbcache netfs nls"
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
    tar -xf "$1" -C tree --exclude='./dev/*'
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


def newest_kernel() -> Kernel:
    return linux.fetch(option("KERNEL"))


def earlier_kernel() -> Kernel:
    """The one before the newest. Just after a point release, Debian may list only the newest."""
    newest = newest_kernel()
    for version in reversed(apt.source_versions("linux")):
        if apt.is_older(version, newest.version):
            with suppress(BuildError):
                return linux.listed(newest.series, version)
    return newest


def _kernel_packages(kernel: Kernel) -> list[str]:
    """Its image, headers and source, and the packages that bring their updates."""
    updates = [f"linux-{part}-amd64={kernel.version}" for part in ("image", "headers")]
    return [*updates, *linux.packages_of(kernel)]


def root(name: str, kernel: Kernel, extra: Sequence[str] = ()) -> Path:
    """A tarball of a host's files, with no boot loader installed and nothing of the lab's."""
    host.prepare(host.LAB_PACKAGES)
    options = [f"--dpkgopt={option}" for option in DPKG_OPTIONS] + [
        f'--setup-hook=mkdir -p "$1/{Path(path).parent}" && printf "%s\\n" {words} >"$1/{path}"'
        for path, words in INITRAMFS.items()
    ]
    packages = [*A_XEN_HOST, *DEPENDENCIES, *_kernel_packages(kernel), *extra]
    inputs = digest(apt.newest_source("xen"), *packages, *options, *chroot.UNWANTED)
    tarball = HOME / f"{name}-root/root.tar"
    title = f"Making a Debian Xen host's root with Linux {kernel.version}"
    if (step := Step(title, f"debian-{name}-root", inputs, [tarball])).needed:
        with step:
            fresh_directory(tarball.parent)
            chroot.bootstrap(step, packages, tarball, options)
    return tarball


def disk_root() -> Path:
    """Its kernel is due for an upgrade."""
    return root("disk", earlier_kernel())


def kernel_upgrade() -> list[Path]:
    """The packages that take the disk to the newest kernel."""
    packages, home = _kernel_packages(newest_kernel()), HOME / "upgrade"
    step = Step("Fetching a kernel upgrade", "debian-upgrade", digest(*packages), [home])
    if step.needed:
        with step:
            apt.download(step, packages, fresh_directory(home))
    return sorted(home.glob("*.deb"))


def ovmf() -> Path:
    """The directory of Debian 13's UEFI firmware."""
    home = HOME / "ovmf"
    step = Step("Fetching OVMF", "debian-ovmf", apt.field("ovmf", "Version"), [home])
    if step.needed:
        with step:
            apt.download(step, ["ovmf"], fresh_directory(home))
            step.run(["dpkg-deb", "-x", *home.glob("*.deb"), home])
    return home / "usr/share/OVMF"


def disk() -> Path:
    """It boots Debian's Xen, from BIOS or from UEFI."""
    host.prepare(["fdisk"])
    programs.qemu()
    tarball = disk_root()
    overlay = read_tree(FILES / "debian")
    grub = overlay["etc/default/grub"].replace(b"@XEN_ARGS@", qemu.XEN_ARGS.encode())
    overlay["etc/default/grub"] = grub.replace(b"@DOM0_ARGS@", qemu.DOM0_ARGS.encode())
    inputs = digest(str(tarball.stat().st_mtime_ns), tree_digest(overlay), FILL, FIRST_BOOT)
    if (step := Step("Making a Debian Xen host's disk", "debian-disk", inputs, [DISK])).needed:
        with step:
            home = fresh_directory(DISK.parent)
            for name, data in overlay.items():
                mode = 0o755 if data.startswith(b"#!") else 0o644
                write_if_changed(home / "overlay" / name, data, mode)
            step.run(["fakeroot", "sh", "-ec", FILL, "-", tarball], home)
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
