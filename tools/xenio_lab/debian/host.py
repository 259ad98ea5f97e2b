"""One boot of the disk."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from xenio_build import programs, rootfs
from xenio_build.steps import building, fresh_directory, write_if_changed

from .. import initramfs, qemu
from ..errors import LabError, as_lab_error
from ..host import GUEST_SECONDS, Host
from ..machine import Guest
from ..options import Options
from . import image

FIRMWARES = ("bios", "uefi")
DOWN_SECONDS = 300
LAB_EXEC = b"""#!/usr/bin/python3
import sys
sys.path.append("/lab/boot")
from xenio_agent.client import main
sys.exit(main())
"""


class Disk:
    """A copy of the image in `directory`. It keeps what each boot writes."""

    def __init__(self, directory: Path, firmware: str):
        if firmware not in FIRMWARES:
            raise LabError(f"firmware must be {' or '.join(FIRMWARES)}, not {firmware!r}")
        self.firmware = firmware
        self._image, self._variables = directory / "disk.img", directory / "variables.fd"
        with as_lab_error(), building():
            subprocess.run(["cp", "--sparse=always", image.disk(), self._image], check=True)
            self._ovmf = image.ovmf()
        shutil.copy(self._ovmf / "OVMF_VARS_4M.fd", self._variables)

    def qemu_arguments(self) -> list[str]:
        drives = [f"if=virtio,cache=unsafe,file={qemu.escape(self._image)}"]
        if self.firmware == "uefi":
            drives += [
                f"if=pflash,readonly=on,file={qemu.escape(self._ovmf)}/OVMF_CODE_4M.fd",
                f"if=pflash,file={qemu.escape(self._variables)}",
            ]
        return [word for drive in drives for word in ("-drive", f"{drive},format=raw")]


class DebianHost(Host):
    """Boots whatever GRUB chooses. `files` appear in /lab/boot.

    Its guests are the lab's, on the newest kernel, and are PV or PVH: it has no QEMU.
    """

    boot_seconds = 900

    def __init__(self, disk: Disk, files: Sequence[Path] = ()):
        self._disk, self._files = disk, files
        super().__init__(Options(cores=1))

    def _prepare(self, scratch: Path) -> list[str]:
        boot = fresh_directory(scratch / "boot")
        with building():
            kernel = image.newest_kernel()
            guest = initramfs.guest(rootfs.build().tree, kernel)
            commands = {
                "iperf3": programs.iperf3().read_bytes(),
                "lab-exec": LAB_EXEC,
                "lab-guest": (initramfs.FILES / "dom0/lab-guest").read_bytes(),
            }
        (boot / "guest.cpio").write_bytes(bytes(guest))
        for name, data in commands.items():
            write_if_changed(boot / "bin" / name, data, 0o755)
        shutil.copytree(initramfs.AGENT, boot / initramfs.AGENT.name)
        for file in (kernel.vmlinux, *self._files):
            shutil.copy(file, boot)
        machine = qemu.machine(self.options, scratch, boot, self.logs.directory, self.out)
        return [*machine, *self._disk.qemu_arguments()]

    def __str__(self) -> str:
        return f"a Debian host from {self._disk.firmware.upper()}"

    def adopt(self, name: str, number: int, command: str) -> Guest:
        """The guest that `command` restores, or creates again, and that lab-guest first made."""
        node = f"/lab/{name}"
        self.succeed(f"xenstore-write {node} {number}; xenstore-chmod {node} r0")
        self.succeed(command, GUEST_SECONDS)
        guest = Guest(self._emulator, name, number, self)
        guest.succeed("true", GUEST_SECONDS)
        return guest

    def go_down(self) -> None:
        """Reboot as far as the firmware. The next DebianHost on this disk goes on from there."""
        self.start("systemctl reboot")
        self._emulator.wait_for_exit(DOWN_SECONDS)
