"""The packages install, step aside when they must, and leave nothing. No VM.

Building the modules takes a minute, so the tests share one installation, and the last purges it.
"""

import re
import subprocess
from contextlib import contextmanager

import pytest

from chroot import Chroot
from xenio_build import deb, host, xen
from xenio_build.steps import building
from xenio_lab.debian import image

INSTALL = "apt-get install -y /mnt/*.deb"
RECONFIGURE = "dpkg-reconfigure xenio-dkms"
MODULES = "modinfo -k $(ls /lib/modules) -n bridge xen-netback"
INITRAMFS = "lsinitramfs /boot/initrd.img-* | grep /bridge.ko"
SECURE_BOOT = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
MENU = "/boot/grub/grub.cfg"
DEFAULTS = "/etc/default/grub.d/xenio.cfg"
MIRROR = "/etc/apt/sources.list.d/mirror.list"
XEN = "xen-hypervisor-common"
SOURCE = "linux-source-6.1"


@pytest.fixture(scope="module")
def system(packages, tmp_path_factory):
    with building():
        root = image.root()
    system = Chroot(tmp_path_factory.mktemp("root"), root, packages)
    try:
        system.menu_before = system.succeed(f"update-grub 2>/dev/null; cat {MENU}")
        system.installing = system.succeed(INSTALL)
        yield system
    finally:
        system.close()


def whose_modules(system):
    """Those that modprobe would load, and the initramfs's bridge."""
    paths = system.succeed(f"{MODULES}; {INITRAMFS}").split()
    assert len(paths) == 3
    return {"xenio" if "/updates/dkms/" in path else "debian" for path in paths}


def version_of(system, package):
    return system.succeed(f"dpkg-query -Wf '${{Version}}' {package}")


@contextmanager
def pretending(system, package, version):
    """That another version of a package is installed."""
    edit = "sed -i '/^Package: {}$/,/^$/ s/^Version: .*/Version: {}/' /var/lib/dpkg/status"
    real = version_of(system, package)
    system.succeed(edit.format(package, version))
    try:
        yield real
    finally:
        system.succeed(edit.format(package, real))


def test_lintian_has_nothing_to_say(packages):
    with building():
        host.prepare(["lintian"])
    command = ["lintian", "--allow-root", "--fail-on=error,warning", *packages]
    result = subprocess.run(command, capture_output=True, text=True, timeout=900, check=False)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr


def test_the_tools_need_nothing_from_the_checkout(system):
    for command in ("top", "doctor", "metrics", "ab -- true"):
        result = system.run(f"xenio {command}")
        [line] = result.stdout.splitlines()
        assert result.returncode and "Xen" in line
    assert "record" in system.succeed("xenoprof --help")
    system.succeed("xenio apply --check; systemctl is-enabled xenio.service")
    files = system.succeed("dpkg -L xenio-tools")
    for name in ("xenio.8.gz", "xenoprof.1.gz", "completions/xenio", "completions/xenoprof"):
        assert f"/{name}\n" in files


def test_the_menu_gains_one_entry_and_is_otherwise_the_same(system):
    menu = system.succeed(f"cat {MENU}")
    [ours] = re.findall(r"### BEGIN /etc/grub.d/50_xenio.*50_xenio ###\n", menu, re.S)
    assert menu.replace(ours, "").split() == system.menu_before.split()
    assert ours.count("menuentry '") == 1
    assert re.search(r"multiboot2 \S*/xenio/xen-xenio.gz.*module2\s+\S*/vmlinuz-", ours, re.S)
    assert "grub-reboot xenio" in system.installing


def test_xenio_becomes_the_default_only_when_told_to(system):
    edit = f"sed -i 's/^XENIO_BOOT_BY_DEFAULT=.*/XENIO_BOOT_BY_DEFAULT={{}}/' {DEFAULTS}"
    menu = "grub-mkconfig"
    assert 'set default="xenio"' in system.succeed(f"{edit.format('yes')}; {menu}")
    said = system.succeed(f"{edit.format('sure')}; {menu}")
    assert "must be yes or no" in said and 'set default="xenio"' not in said
    system.succeed(edit.format("no"))


def test_apt_warns_once_debians_xen_is_newer(system):
    def update(version):
        system.write("/srv/Packages", f"Package: {XEN}\nArchitecture: all\nVersion: {version}\n")
        return system.succeed("rm -f /var/lib/apt/lists/*Packages*; apt-get update")

    system.write(MIRROR, "deb [trusted=yes] copy:/srv ./\n")
    with pretending(system, XEN, xen.version()):
        assert "xenio" not in update(xen.version())
        assert "make deb XEN_VERSION=4.17.99-1" in update("4.17.99-1")
    system.succeed(f"rm {MIRROR}")


def test_the_modules_take_the_place_of_debians_in_the_initramfs_too(system):
    assert whose_modules(system) == {"xenio"}
    assert "xenio_mode" in system.succeed("modinfo -k $(ls /lib/modules) -F parm bridge")


def test_debians_source_turns_no_path_off(system):
    assert "built off" not in system.installing
    parameters = system.succeed("modinfo -k $(ls /lib/modules) -F parm bridge xen-netback")
    assert parameters.count("xenio_built_off:") == 2


@pytest.mark.full
def test_a_changed_function_turns_its_path_off_and_apt_says_so(system):
    """Packing Linux again would take minutes, so a statement goes from the fingerprint instead."""
    hashes, function = "/usr/src/xenio-*/fingerprints/netback.hashes", "xenvif_rx_skb"
    rebuild = f"dkms remove xenio/$(ls /var/lib/dkms/xenio | head -n 1) --all; {RECONFIGURE}"
    system.succeed(f"cp {hashes} /tmp/hashes; sed -i '/ {function} / s/ [0-9a-f]*$//' {hashes}")
    try:
        said = system.succeed(rebuild)
    finally:
        system.succeed(f"cp /tmp/hashes {hashes}")
    [warning] = [line for line in said.splitlines() if "built off" in line]
    assert f"netback-rx is built off: {function} in" in warning
    assert whose_modules(system) == {"xenio"}
    system.succeed(f"grep -qaP 'netback-rx\\t.*\\t{function}\\tchanged' $({MODULES} | tail -n 1)")


@pytest.mark.full
def test_modules_that_secure_boot_would_reject_step_aside(system):
    system.write(SECURE_BOOT, r"\06\0\0\0\01")
    said = system.succeed(RECONFIGURE)
    assert "Secure Boot is on" in said and "mokutil --import" in said
    assert whose_modules(system) == {"debian"}
    system.run("dkms install xenio/$(ls /var/lib/dkms/xenio | head -n 1) -k $(ls /lib/modules)")
    assert whose_modules(system) == {"debian"}

    enrolled = '#!/bin/sh\n[ "$1" != --test-key ] || echo "$2 is already enrolled"\n'
    system.write("/usr/bin/mokutil", enrolled)
    system.succeed(f"chmod +x /usr/bin/mokutil; {RECONFIGURE}; rm /usr/bin/mokutil {SECURE_BOOT}")
    assert whose_modules(system) == {"xenio"}


def test_a_kernel_update_without_its_source_succeeds_and_gets_debians_modules(system):
    """The update keeps the kernel's release, so the modules built before it would still load."""
    release = system.succeed("ls /lib/modules").strip()
    newer = version_of(system, SOURCE) + "+fix1"
    system.succeed(f"""
        cd $(mktemp -d)
        mkdir DEBIAN
        cp -a --parents /boot/{{vmlinuz,config,System.map}}-* \
            /lib/modules/{release}/{{kernel,modules.order,modules.builtin,*.modinfo}} .
        for script in preinst postinst; do
            cp /var/lib/dpkg/info/linux-image-{release}.$script DEBIAN/$script
        done
        dpkg -s linux-image-{release} | sed '/^Status/d; s/^Version: .*/Version: {newer}/' \
            >DEBIAN/control
        chmod 755 .
        dpkg-deb -Znone -b . /tmp/kernel.deb
        dpkg -r linux-image-amd64""")
    said = system.succeed("apt-get install -y /tmp/kernel.deb")
    assert said.index("its modules go") < said.index("keeps Debian's bridge and netback")
    assert f"apt-get install {SOURCE}={newer}" in said
    assert whose_modules(system) == {"debian"}


def test_settings_survive_an_upgrade(system):
    system.succeed("echo 'steal = off' >>/etc/xenio.conf")
    with pretending(system, "xenio-tools", "0"):
        assert "over (0)" in system.succeed("apt-get install -y /mnt/xenio-tools_*.deb")
    assert system.succeed("tail -n 1 /etc/xenio.conf") == "steal = off\n"


def test_a_purge_leaves_nothing(system):
    system.succeed(f"grub-reboot xenio; apt-get purge -y {' '.join(deb.PACKAGES)}")
    assert whose_modules(system) == {"debian"}
    assert system.succeed(f"cat {MENU}") == system.menu_before
    assert "xenio" not in system.succeed("grub-editenv - list; lsinitramfs /boot/initrd.img-*")
    places = "/boot /etc /usr /var/lib/dkms /var/lib/dpkg /var/lib/systemd"
    assert system.succeed(f"find {places} -iname '*xenio*' -o -iname 'xenoprof*'") == ""
