"""A Debian 13 Xen host as an administrator has it: on a disk, with GRUB and systemd.

disk = Disk(directory, "uefi")
with DebianHost(disk, packages) as host:
    host.succeed("apt-get install -y /lab/boot/*.deb && grub-reboot xenio")
    host.go_down()
with DebianHost(disk) as host:
    host.succeed("xenio doctor")
"""

from .host import DebianHost, Disk

__all__ = ["DebianHost", "Disk"]
