"""Builds what a nested host boots from."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from xenio_build import host, linux, lockdep, modules, plugin, programs, rootfs, toolchain, xen
from xenio_build.steps import Step, building, digest, fresh_directory

from . import initramfs
from .errors import as_lab_error
from .options import Options


@dataclass(frozen=True)
class Images:
    boot: Path
    """This run's own copies, so that a rebuild does not disturb it."""
    kernel: linux.Kernel
    """Debian's, which the guests run."""
    dom0_kernel: linux.Kernel
    disk: Path

    @property
    def xen(self) -> Path:
        return self.boot / "xen"

    @property
    def xen_symbols(self) -> Path:
        return self.boot / "xen-syms"

    @property
    def initramfs(self) -> Path:
        return self.boot / "dom0.cpio"

    @property
    def plugin(self) -> Path:
        return self.boot / "meter.so"


def _module_index(kernel: linux.Kernel, stock: bool) -> Path:
    """dom0's /lib/modules/RELEASE, in which ours take the place of Debian's."""
    debians = kernel.root / "lib/modules" / kernel.release
    if stock:
        return debians
    ours = modules.build(kernel)
    root = kernel.home / "lab"
    home = root / "lib/modules" / kernel.release
    inputs = digest(repr(kernel), *ours)
    step = Step("Indexing dom0's modules", f"depmod-{kernel.name}", inputs, [home])
    if step.needed:
        with step:
            modules.install(kernel, ours, fresh_directory(root))
            for name in ("kernel", "modules.order", "modules.builtin", "modules.builtin.modinfo"):
                (home / name).symlink_to(debians / name)
            step.run(toolchain.command("depmod", "-b", root, kernel.release))
    return home


def build(options: Options, into: Path) -> Images:
    with as_lab_error(), building():
        host.prepare(host.LAB_PACKAGES)
        programs.qemu()
        root, kernel = rootfs.build(options.kvm), linux.fetch(options.kernel)
        dom0s = lockdep.build(kernel) if options.lockdep else kernel
        images = Images(fresh_directory(into), kernel, dom0s, root.image)
        if not options.kvm:
            hypervisor = xen.build(stock=options.stock, debug=options.debug)
            shutil.copy(hypervisor.image, images.xen)
            if options.meter:
                shutil.copy(hypervisor.symbols, images.xen_symbols)
        if options.meter:
            shutil.copy(plugin.build(), images.plugin)
        index = _module_index(dom0s, options.stock or options.kvm)
        shared = "/lab/kernel" / dom0s.root.relative_to(kernel.home)
        images.initramfs.write_bytes(bytes(initramfs.dom0(root.tree, dom0s, shared, index)))
        (into / "guest.cpio").write_bytes(bytes(initramfs.guest(root.tree, kernel, options.kvm)))
    return images
