"""The packages install, step aside when they must, and leave nothing. No VM.

Building the modules takes a minute, so the tests share one installation, and the last purges it.
"""

import re
import shlex
from contextlib import closing, contextmanager

import pytest

from chroot import Chroot
from xenio_build import deb, xen
from xenio_build.steps import building
from xenio_lab.debian import image

INSTALL = "apt-get install -y /mnt/*.deb"
RECONFIGURE = "dpkg-reconfigure xenio-dkms"
RELEASE = "$(linux-version list | linux-version sort | tail -n 1)"
MODULES = f"modinfo -k {RELEASE} -n bridge xen-netback"
UNPACK_INITRAMFS = "rm -rf /tmp/initramfs; unmkinitramfs /boot/initrd.img-{} /tmp/initramfs"
# As after any change to a kernel. Unlike RECONFIGURE, it keeps what is compiled.
TRIGGER = "dpkg-trigger --by-package=dpkg /boot; dpkg --triggers-only --pending"
UNPACK_COMPILED = "tar -xf /tmp/compiled.tar -C /"
SECURE_BOOT = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
MENU = "/boot/grub/grub.cfg"
DEFAULTS = "/etc/default/grub.d/xenio.cfg"
MIRROR = "/etc/apt/sources.list"
XEN = "xen-hypervisor-common"
SOURCE = "linux-source-6.12"


@pytest.fixture(scope="module")
def system(packages, tmp_path_factory):
    with building():
        root = image.root("test", image.newest_kernel(), ["lintian"])
    with closing(Chroot(tmp_path_factory.mktemp("root"), root, packages)) as system:
        system.menu_before = system.succeed(f"update-grub 2>/dev/null; cat {MENU}")
        system.left_out = unverified(system)
        system.installing = system.succeed(INSTALL)
        system.succeed("cd /; tar -cf tmp/compiled.tar var/lib/dkms/xenio/[0-9]*/*/x86_64")
        yield system


def unverified(system):
    """The kernel's files that are not as Debian shipped them. The root leaves many drivers out."""
    return set(system.succeed(f"dpkg --verify linux-image-{RELEASE}").splitlines())


def debians_files_verify(system):
    return unverified(system) <= system.left_out


def whose_modules(system, release=RELEASE):
    """Those that modprobe would load, and the bridge that the initramfs's would."""
    paths = system.succeed(f"""
        {UNPACK_INITRAMFS.format(release)}
        modinfo -k {release} -n bridge xen-netback
        modinfo -k {release} -n bridge -b /tmp/initramfs""").split()
    assert len(paths) == 3
    return {"xenio" if "/updates/dkms/" in path else "debian" for path in paths}


def fallback(system, module, root="/"):
    """The files that modprobe's rule would load if the kernel refused the first choice."""
    release = system.succeed(f"echo {RELEASE}").strip()
    rules = system.succeed(f"chroot {root} modprobe -S {release} --showconfig | grep ^install")
    [rule] = re.findall(rf"^install {module} .*\|\| (.*)", rules, re.M)
    command = shlex.quote(rule.replace("$(uname -r)", release))
    said = system.succeed(f"MODPROBE_OPTIONS='-D -S {release}' chroot {root} sh -c {command}")
    files = re.findall(r"^insmod (\S+)", said, re.M)
    system.succeed(f"test -s {root}/{files[-1]}")
    return [file.partition(f"/{release}/")[2] for file in files]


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


def repack_kernel(system, version, change=""):
    """A package of the installed kernel's files, with that version."""
    return system.succeed(f"""
        release={RELEASE}
        cd $(mktemp -d)
        mkdir DEBIAN
        cp -a --parents /boot/{{vmlinuz,config,System.map}}-* \
            /usr/lib/modules/$release/{{kernel,modules.order,modules.builtin,*.modinfo}} .
        {change}
        for script in preinst postinst prerm postrm; do
            cp /var/lib/dpkg/info/linux-image-$release.$script DEBIAN/$script
        done
        dpkg -s linux-image-$release | sed '/^Status/d; s/^Version: .*/Version: {version}/' \
            >DEBIAN/control
        chmod 755 .
        dpkg-deb -Znone -b . $PWD.deb >/dev/null
        echo $PWD.deb""").strip()


def test_lintian_has_nothing_to_say(system):
    assert system.succeed("lintian --allow-root --fail-on=error,warning /mnt/*.deb") == ""


@pytest.fixture
def on_debian_12(system):
    """As far as the packages can tell, and with an earlier xenio installed."""
    system.succeed(r"""
        tar -cf /tmp/debian-13.tar -C / var/lib/dpkg/status usr/lib/os-release
        sed -i 's/^VERSION_ID=.*/VERSION_ID="12"/' /usr/lib/os-release
        sed -i -e '/^Package: base-files$/,/^$/ s/^Version: .*/Version: 12.4/' \
            -e '/^Breaks: / s/base-files (<< 13/base-files (<< 12/' \
            -e '/^Package: xenio-/,/^$/ { s/^Version: .*/Version: 0.1.0/; /^Pre-Dep\|^Breaks/d }' \
            /var/lib/dpkg/status""")
    yield
    system.succeed("tar -xmf /tmp/debian-13.tar -C /")


def versions_and_states(system):
    return system.succeed("dpkg-query -Wf '${Version} ${Status}\n' 'xenio-*'").splitlines()


@pytest.mark.parametrize("command", [INSTALL, "dpkg -i /mnt/*.deb"], ids=["apt", "dpkg"])
def test_debian_12_is_told_to_upgrade_and_its_xenio_is_not_touched(system, on_debian_12, command):
    files = "find /boot /usr/lib/modules/*/updates /var/lib/dkms -type f -printf '%p %C@\n'"
    before = system.succeed(files)
    result = system.run(command)
    assert result.returncode
    advice = r"(xenio-\w+)[ :]+pre-?depends\D+base-files \(>= 13\).*?upgrade-to-debian-13-first"
    assert set(re.findall(advice, result.stdout, re.I | re.S)) == set(deb.PACKAGES)
    assert versions_and_states(system) == ["0.1.0 install ok installed"] * 3
    assert system.succeed(files) == before


def test_debian_12_is_refused_when_dpkg_is_forced_too(system, on_debian_12):
    # The installed xenio-dkms would drop its modules and compile them again.
    scripts = "/var/lib/dpkg/info/xenio-dkms.prerm"
    system.succeed(f"mv {scripts} /tmp/prerm")
    result = system.run("dpkg -i --force-depends --force-breaks /mnt/*.deb")
    system.succeed(f"mv /tmp/prerm {scripts}")
    assert result.returncode
    for package in deb.PACKAGES:
        assert f"{package} needs Debian 13, and this is Debian 12" in result.stdout
    assert "Upgrade to Debian 13 first" in result.stdout
    assert versions_and_states(system) == ["0.1.0 install ok installed"] * 3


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
        assert re.search(r'Debian has 4.20.99-1.*"make deb"', update("4.20.99-1"), re.S)
    system.succeed(f"rm {MIRROR}")


def test_the_modules_take_the_place_of_debians_in_the_initramfs_too(system):
    assert whose_modules(system) == {"xenio"}
    assert "xenio_mode" in system.succeed(f"modinfo -k {RELEASE} -F parm bridge")


def test_the_modules_are_signed_and_compressed_as_the_kernel_can_read(system):
    for module in system.succeed(MODULES).split():
        assert "\tCRC32\t" in system.succeed(f"xz --robot --list {module}")
        assert system.succeed(f"modinfo -F signer {module}") == "DKMS module signing key\n"


def test_debians_modules_stay_in_place_to_fall_back_on(system):
    assert debians_files_verify(system)
    assert system.succeed("dkms status").endswith(": installed\n")
    assert fallback(system, "xen_netback")[-1] == "kernel/drivers/net/xen-netback/xen-netback.ko.xz"
    system.succeed(UNPACK_INITRAMFS.format(RELEASE))
    for root in ("/", "/tmp/initramfs"):
        *needs, bridge = fallback(system, "bridge", root)
        assert bridge == "kernel/net/bridge/bridge.ko.xz" and "kernel/net/802/stp.ko.xz" in needs


def test_an_installation_that_was_cut_short_gets_debians_modules_back(system):
    system.succeed(f"""
        archive=/var/lib/dkms/xenio/original_module/{RELEASE}/x86_64
        module=/lib/modules/{RELEASE}/kernel/net/bridge/bridge.ko.xz
        mkdir -p $archive
        mv $module $archive
        echo $module >$archive/bridge.ko.xz.origin""")
    assert not debians_files_verify(system)
    system.succeed(TRIGGER)
    assert debians_files_verify(system)


def test_debians_source_turns_no_path_off(system):
    assert "built off" not in system.installing
    parameters = system.succeed(f"modinfo -k {RELEASE} -F parm bridge xen-netback")
    assert parameters.count("xenio_built_off:") == 2


@pytest.mark.full
def test_a_changed_function_turns_its_path_off_and_apt_says_so(system):
    """Packing Linux again would take minutes, so a statement goes from the fingerprint instead."""
    hashes, function = "/usr/src/xenio-*/fingerprints/netback.hashes", "xenvif_rx_skb"
    system.succeed(f"cp {hashes} /tmp/hashes; sed -i '/ {function} / s/ [0-9a-f]*$//' {hashes}")
    try:
        said = system.succeed(RECONFIGURE)
    finally:
        system.succeed(f"cp /tmp/hashes {hashes}")
    [warning] = [line for line in said.splitlines() if "built off" in line]
    assert f"netback-rx is built off: {function} in" in warning
    assert whose_modules(system) == {"xenio"}
    system.succeed(f"xzcat $({MODULES} | tail -n 1) >/tmp/module")
    system.succeed(f"grep -qaP 'netback-rx\\t.*\\t{function}\\tchanged' /tmp/module")


@pytest.mark.full
def test_modules_that_secure_boot_would_reject_step_aside(system):
    system.write(SECURE_BOOT, r"\06\0\0\0\01")
    said = system.succeed(TRIGGER)
    assert "Secure Boot is on" in said and "mokutil --import" in said
    assert whose_modules(system) == {"debian"}
    system.run(f"dkms install xenio/$(ls /var/lib/dkms/xenio | head -n 1) -k {RELEASE}")
    assert whose_modules(system) == {"debian"}

    enrolled = '#!/bin/sh\n[ "$1" != --test-key ] || echo "$2 is already enrolled"\n'
    system.write("/usr/bin/mokutil", enrolled)
    system.succeed(f"chmod +x /usr/bin/mokutil; {TRIGGER}; rm /usr/bin/mokutil {SECURE_BOOT}")
    assert whose_modules(system) == {"xenio"}


def test_a_failed_build_leaves_debians_modules_and_says_why(system):
    patch = "/usr/src/xenio-*/patches/bridge-attach.patch"
    system.succeed(f"cp {patch} /tmp/patch; sed -i 's/^ \\t/ \\tother /' {patch}")
    said = system.succeed(RECONFIGURE)
    system.succeed(f"cp /tmp/patch {patch}")
    assert "keeps Debian's bridge and netback: bridge-attach.patch does not apply" in said
    assert "FAILED" in system.succeed("cat /var/log/xenio-dkms-*.log")
    assert whose_modules(system) == {"debian"} and debians_files_verify(system)
    assert "will load xenio's" in system.succeed(f"{UNPACK_COMPILED}; {TRIGGER}")


def test_a_kernel_that_is_replaced_keeps_the_modules_only_if_its_version_is_the_same(system):
    """The update keeps the kernel's release, so the modules built before it would still load."""
    version = version_of(system, SOURCE)
    same = repack_kernel(system, version)
    fix = "truncate -s +4 usr/lib/modules/*/kernel/net/bridge/bridge.ko.xz"
    newer = repack_kernel(system, f"{version}+fix1", fix)

    said = system.succeed(f"apt-get install -y --reinstall {same}")
    assert said.index("its modules go") < said.index("will load xenio's") and "building" not in said
    assert whose_modules(system) == {"xenio"} and debians_files_verify(system)

    said = system.succeed(f"dpkg -i {newer}")
    assert said.index("its modules go") < said.index("keeps Debian's bridge and netback")
    assert f"apt-get install {SOURCE}={version}+fix1" in said
    assert whose_modules(system) == {"debian"} and debians_files_verify(system)
    system.succeed(f"{UNPACK_COMPILED}; dpkg -i {same}")


@pytest.mark.full
def test_a_kernel_upgrade_gets_modules_and_the_earlier_kernel_keeps_its_own(
    packages, kernel_upgrade, compiled, tmp_path
):
    with building():
        root = image.disk_root()
    with closing(Chroot(tmp_path, root, [*packages, *kernel_upgrade, compiled])) as system:
        system.succeed("tar -xf /mnt/compiled.tar -C /; apt-get install -y /mnt/xenio-*.deb")
        said = system.succeed("apt-get install -y --reinstall /mnt/linux-*.deb")
        *earlier, newest = system.succeed("linux-version list | linux-version sort").split()
        # The nested host relies on the first.
        assert "building" not in said and f"Linux {newest} will load xenio's" in said
        for release in (*earlier, newest):
            assert whose_modules(system, release) == {"xenio"}
        for release in earlier:
            system.succeed(f"apt-get purge -y linux-image-{release}")
            places = "/boot /usr/lib/modules /var/lib/dkms"
            assert system.succeed(f"find {places} -name '*{release}*'") == ""


def test_settings_survive_an_upgrade(system):
    system.succeed("echo 'steal = off' >>/etc/xenio.conf")
    with pretending(system, "xenio-tools", "0"):
        assert "over (0)" in system.succeed("apt-get install -y /mnt/xenio-tools_*.deb")
    assert system.succeed("tail -n 1 /etc/xenio.conf") == "steal = off\n"


def test_a_purge_leaves_nothing(system):
    assert whose_modules(system) == {"xenio"}
    system.succeed(f"grub-reboot xenio; apt-get purge -y {' '.join(deb.PACKAGES)}")
    assert whose_modules(system) == {"debian"} and debians_files_verify(system)
    assert system.succeed(f"cat {MENU}") == system.menu_before
    assert "xenio" not in system.succeed("grub-editenv - list; lsinitramfs /boot/initrd.img-*")
    places = "/boot /etc /usr /var/lib/dkms /var/lib/dpkg /var/lib/systemd /var/log"
    assert system.succeed(f"find {places} -iname '*xenio*' -o -iname 'xenoprof*'") == ""
