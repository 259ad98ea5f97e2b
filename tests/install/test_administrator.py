"""An administrator installs xenio on a Debian host, tries it, and goes back. Five boots."""

import base64
import json
import re
import subprocess
from contextlib import closing, contextmanager

import pytest

from chroot import Chroot
from xenio_build import apt, deb, xen
from xenio_build.steps import Step, building
from xenio_lab.debian import DebianHost, Disk, image
from xenoprof import analysis

pytestmark = pytest.mark.full

INSTALL_SECONDS = 1800
SLOW_SECONDS = 900
CREATE_IMAGE = (
    "lab-guest-root /tmp/root; xen-create-image --hostname=web --dir=/srv --size=200M --noswap "
    "--memory=256M --ip=192.0.2.10 --netmask=255.255.255.0 --gateway=192.0.2.1 --nohosts "
    "--install-method=copy --install-source=/tmp/root --hooks=0 --genpass=0 --dist=bookworm "
    "--mirror=file:/none --role=lab"
)
CREATE, SHUT_DOWN = "xl create /etc/xen/web.cfg", "xl shutdown -ww web"
SAVE, RESTORE = "xl save web /srv/web.saved", "xl restore /srv/web.saved"
SETTINGS = r"\xef\xbb\xbfCosched-Followers = 3 \r\n[domain db, we*]\r\n  STEAL=No\r\n"
FAST = "cat /sys/class/net/xenbr0/xenio/fast"
REBOOT = "console.log: (XEN) Hardware Dom0 shutdown: rebooting machine"
SIGNATURES = "/etc/default/grub.d/signatures.cfg"


@pytest.fixture(scope="module")
def promtool(tmp_path_factory):
    """Unpacked, as installing Debian's package would start a server."""
    home = tmp_path_factory.mktemp("prometheus")
    with building(), Step("Fetching promtool", "promtool") as step:
        apt.download(step, ["prometheus"], home)
        step.run(["dpkg-deb", "-x", *home.glob("*.deb"), home])
    return home / "usr/bin/promtool"


@pytest.fixture(scope="module")
def compiled(packages, tmp_path_factory):
    """What DKMS compiles from these packages on the disk's root, with no emulation to slow it."""
    with building():
        root = image.root()
    with closing(Chroot(tmp_path_factory.mktemp("root"), root, packages)) as system:
        system.succeed("apt-get install -y /mnt/*.deb")
        packed = system.succeed("cd /; tar -c var/lib/dkms/xenio/[0-9]*/*/x86_64 | base64")
    tarball = tmp_path_factory.mktemp("dkms") / "compiled.tar"
    tarball.write_bytes(base64.b64decode(packed))
    return tarball


@contextmanager
def booted(disk, files=()):
    with DebianHost(disk, files) as host:
        # A dom0 sees the firmware's tables either way, and this directory only under UEFI.
        assert host.run("test -d /sys/firmware/efi").status == (disk.firmware != "uefi")
        yield host
        host.go_down()
        assert [fault.strip() for fault in host.logs.faults()] == [REBOOT]


def is_xenio(host):
    return "xenio" in re.search(r"xen_version +: (.*)", host.succeed("xl info"))[1]


def findings(host):
    report = json.loads(host.run("xenio doctor --json", SLOW_SECONDS).out)
    return {finding["id"]: finding for finding in report["findings"]}


def carry_traffic(host, web):
    host.outside.succeed(f"until ping -c 20 -i 0.05 -s 500 -w 30 {web.address}; do sleep 0.2; done")
    assert "receiver" in host.outside.iperf3(web, "-n 4M").succeed(SLOW_SECONDS)


def fast_frames(host, web):
    before = int(host.succeed(FAST))
    carry_traffic(host, web)
    return int(host.succeed(FAST)) - before


def copied(host):
    """Packets that netback took its shortcut for."""
    return sum(vif["tx_copied"] for vif in host.status()["vifs"].values())


def install(host):
    assert not is_xenio(host)
    host.succeed(CREATE_IMAGE, SLOW_SECONDS)
    web = host.adopt("web", 10, CREATE)
    carry_traffic(host, web)
    web.succeed("echo stock >/dev/booted-on")
    host.succeed(SAVE, SLOW_SECONDS)

    host.succeed("tar -xf /lab/boot/compiled.tar -C /")
    said = host.succeed("apt-get install -y /lab/boot/*.deb", INSTALL_SECONDS)
    assert "will load xenio's bridge and netback" in said
    host.succeed(f"printf '{SETTINGS}' >/etc/xenio.conf")
    found = findings(host)
    assert set(found) == {"stock-xen", "stock-modules"}
    [fix] = found["stock-xen"]["fixes"]
    host.succeed(fix["command"].removesuffix(" && reboot"))


def use_xenio(host, promtool):
    assert is_xenio(host)
    web = host.adopt("web", 10, RESTORE)
    assert web.succeed("cat /dev/booted-on") == "stock\n"
    assert fast_frames(host, web) >= 40

    host.succeed(SHUT_DOWN, SLOW_SECONDS)
    web = host.adopt("web", 10, CREATE)
    assert fast_frames(host, web) >= 40
    assert copied(host) >= 20
    status = host.status()
    assert status["settings"]["cosched-followers"] == 3
    assert [row["steal"] for row in status["domains"] if row["name"] == "web"] == ["off"]
    host.succeed("sed -i /Followers/d /etc/xenio.conf; systemctl reload xenio", SLOW_SECONDS)
    assert host.status()["settings"]["cosched-followers"] == 4
    assert host.succeed("systemctl --failed --no-legend") == ""

    with host.outside.stream_to(web):
        host.succeed("xenoprof record -o $OUT/profile --duration 5", SLOW_SECONDS)
    rows = analysis.load(host.out / "profile").rows()
    assert {"restore_all_guest", "iret_exit_to_guest"} & {
        row["symbol"] for row in rows if row["owner"] == "xen"
    }

    metrics = host.succeed("xenio metrics")
    assert re.search(r'xenio_guest_network_receive_packets_total{domain="web".*} [1-9]', metrics)
    subprocess.run([promtool, "check", "metrics"], input=metrics.encode(), check=True, timeout=60)

    debians = host.succeed("dpkg-query -Wf '${source:Version}' xen-utils-4.17")
    assert set(findings(host)) == ({"old-xen"} if deb.is_older(xen.version(), debians) else set())

    web.succeed("echo xenio >/dev/booted-on")
    host.succeed(SAVE, SLOW_SECONDS)


def use_debians_entry(host):
    """Nobody chose this entry: xenio's was for one boot."""
    assert not is_xenio(host)
    web = host.adopt("web", 10, RESTORE)
    assert web.succeed("cat /dev/booted-on") == "xenio\n"
    assert fast_frames(host, web) == 0
    assert host.succeed("cat /sys/module/xen_netback/parameters/xenio") == "off\n"
    assert host.succeed("systemctl --failed --no-legend") == ""
    assert set(findings(host)) == {"stock-xen"}
    host.succeed(SHUT_DOWN, SLOW_SECONDS)

    enforce = 'GRUB_CMDLINE_LINUX="$GRUB_CMDLINE_LINUX module.sig_enforce=1"'
    host.succeed(f"echo '{enforce}' >{SIGNATURES}; update-grub; grub-reboot xenio", SLOW_SECONDS)


def lose_the_modules_and_purge(host):
    """The kernel now rejects the installed modules, as if Secure Boot had been switched on."""
    assert is_xenio(host)
    carry_traffic(host, host.adopt("web", 10, CREATE))
    assert "stock-modules" in findings(host)
    host.fail(FAST)

    host.succeed(f"rm {SIGNATURES}; apt-get purge -y {' '.join(deb.PACKAGES)}", SLOW_SECONDS)
    host.succeed(SHUT_DOWN, SLOW_SECONDS)


def use_stock(host):
    assert not is_xenio(host)
    carry_traffic(host, host.adopt("web", 10, CREATE))
    host.fail(FAST)
    assert host.succeed("cat /proc/sys/kernel/tainted") == "0\n"
    assert "xenio" not in host.succeed("cat /boot/grub/grub.cfg; lsinitramfs /boot/initrd.img-*")
    host.succeed(SHUT_DOWN, SLOW_SECONDS)


@pytest.mark.parametrize("firmware", ["bios", "uefi"])
def test_there_and_back(firmware, packages, compiled, promtool, tmp_path, lab):
    lab.close()
    disk = Disk(tmp_path, firmware)
    with booted(disk, [*packages, compiled]) as host:
        install(host)
    with booted(disk) as host:
        use_xenio(host, promtool)
    for step in (use_debians_entry, lose_the_modules_and_purge, use_stock):
        with booted(disk) as host:
            step(host)
