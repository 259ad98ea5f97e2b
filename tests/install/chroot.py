"""A Debian Xen host's files, in namespaces of their own: packages install with no emulation.

Nothing of this machine is inside but four harmless devices and a read-only /proc. /sys is an
ordinary directory, so a test may put there what a kernel would.
"""

import os
import shlex
import subprocess
import sys

SET_UP = r"""
    home=$1 tarball=$2
    shift 2
    mount -t tmpfs -o mode=755 root "$home"
    tar -xf "$tarball" -C "$home" --exclude='./dev/*'
    cp "$@" "$home/mnt"
    cd "$home"
    for device in null zero random urandom; do
        touch dev/$device
        mount --bind /dev/$device dev/$device
    done
    ln -s /proc/self/fd dev/fd
    mount -t proc -o ro proc proc

    # There is no disk to probe.
    mkdir -p boot/grub
    cat >usr/sbin/grub-probe <<-'END'
		#!/bin/sh
		case "$*" in
		*=device\ *) echo /dev/vda3 ;;
		*=fs\ * | *=fs) echo ext2 ;;
		esac
	END
    echo GRUB_DISTRIBUTOR=Debian >etc/default/grub
    echo ready
    read -r _
"""
ENVIRONMENT = ("PATH=/usr/sbin:/usr/bin", "LANG=C.UTF-8", "DEBIAN_FRONTEND=noninteractive")


class Chroot:
    """`files` appear in /mnt. All of it is gone once it is closed."""

    def __init__(self, home, tarball, files):
        self._home = home
        unshare = ["unshare", "--mount", "--net", "--pid", "--fork", "--kill-child"]
        self._user = ["--user"] if os.geteuid() else []
        if self._user:
            unshare += ["--map-root-user", "--map-auto"]
        self._holder = subprocess.Popen(
            [*unshare, "sh", "-ec", SET_UP, "-", home, tarball, *files],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline() == b"ready\n"

    def run(self, command, timeout=1200):
        pid = self._holder.pid
        enter = ["nsenter", f"--target={pid}", *self._user, "--mount", "--net"]
        enter += [f"--pid=/proc/{pid}/ns/pid_for_children", "/usr/sbin/chroot", self._home]
        result = subprocess.run(
            [*enter, "env", "-i", *ENVIRONMENT, "bash", "-eo", "pipefail", "-c", command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=timeout,
            check=False,
        )
        print(f"$ {command}\n{result.stdout[-3000:]}", file=sys.stderr)
        return result

    def succeed(self, command):
        """Both of its outputs."""
        result = self.run(command)
        assert not result.returncode, command
        return result.stdout

    def write(self, path, text):
        self.succeed(f"mkdir -p {os.path.dirname(path)}; printf %b {shlex.quote(text)} >{path}")

    def close(self):
        self._holder.communicate(b"\n", timeout=60)
