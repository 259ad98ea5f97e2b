"""An administrator installs xenio on a Debian host, upgrades Linux, and goes back. Five boots.

The commands of docs/install.md are run as the page has them, and in its order.
"""

import json
import re
import subprocess
from contextlib import contextmanager

import pytest

from pages import blocks
from xenio.settings import FEATURES
from xenio_build import apt, deb, xen
from xenio_build.steps import Step, building
from xenio_lab.debian import DebianHost, Disk, image
from xenoprof import analysis

pytestmark = pytest.mark.full

INSTALL_SECONDS = 1800
SLOW_SECONDS = 900
WEB, MAIL = 10, 11
PVH = ('type="pvh"', 'tsc_mode="native"')
SAVE, RESTORE = "xl save web /srv/web.saved", "xl restore /srv/web.saved"
SETTINGS = r"\xef\xbb\xbfCosched-Followers = 3 \r\n[domain db, we*]\r\n  STEAL=No\r\n"
FAST = "cat /sys/class/net/xenbr0/xenio/fast"
REBOOT = "console.log: (XEN) Hardware Dom0 shutdown: rebooting machine"
SIGNATURES = "/etc/default/grub.d/signatures.cfg"
ANSWER_YES = """echo 'APT::Get::Assume-Yes "true";' >/etc/apt/apt.conf.d/yes"""
BY_DEFAULT = """grep 'set default="xenio"' /boot/grub/grub.cfg"""

INSTALL, BASELINE, BOOT_ONCE, CHECK, WATCH, MEASURE, KEEP, GO_BACK, REMOVE = (
    # What the page leaves to its reader. booted() does the rebooting.
    f"""cd /lab/boot
    GUEST=web LOAD="lab-exec outside iperf3 -c 192.0.2.{WEB} -n 1M"
    reboot() {{ :; }}
    {block}"""
    for block in blocks("install.md", "sh")
)


@pytest.fixture(scope="module")
def promtool(tmp_path_factory):
    """Debian 13's, unpacked."""
    home = tmp_path_factory.mktemp("promtool")
    with building(), Step("Fetching promtool", "promtool") as step:
        apt.download(step, ["promtool"], home)
        step.run(["dpkg-deb", "-x", *home.glob("*.deb"), home])
    return home / "usr/bin/promtool"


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


def pinged(host, guest):
    return host.outside.start(f"ping -q -i 0.05 {guest.address}")


def fast_frames(host, web):
    before = int(host.succeed(FAST))
    carry_traffic(host, web)
    return int(host.succeed(FAST)) - before


def copied(host):
    """Packets that netback took its shortcut for."""
    return sum(vif["tx_copied"] for vif in host.status()["vifs"].values())


def save(host, web, note):
    web.succeed(f"echo {note} >/dev/saved-on")
    host.succeed(SAVE, SLOW_SECONDS)


def restore(host, note):
    web = host.adopt("web", WEB, RESTORE)
    assert web.succeed("cat /dev/saved-on") == f"{note}\n"
    return web


def assert_fast(host, guest):
    before = copied(host)
    assert fast_frames(host, guest) >= 40
    assert copied(host) - before >= 20


def shut_down(host, guest):
    host.succeed(f"xl shutdown -ww {guest.name}", SLOW_SECONDS)


def install(host):
    assert not is_xenio(host)
    web = host.guest("web", *PVH, number=WEB)
    carry_traffic(host, web)

    host.succeed(f"tar -xf /lab/boot/compiled.tar -C /; {ANSWER_YES}")
    assert "will load xenio's bridge and netback" in host.succeed(INSTALL, INSTALL_SECONDS)
    with pinged(host, web):
        baseline = host.succeed(BASELINE, SLOW_SECONDS)
    assert re.search(r"^web +\d", baseline, re.MULTILINE)
    assert re.search("web received [1-9]", baseline)
    save(host, web, "stock")

    host.succeed(f"printf '{SETTINGS}' >/etc/xenio.conf")
    found = findings(host)
    assert set(found) == {"stock-xen", "stock-modules"}
    [fix] = found["stock-xen"]["fixes"]
    assert fix["command"] in BOOT_ONCE
    host.succeed(BOOT_ONCE)

    host.succeed("modprobe -r xen-netback; modprobe xen-netback")
    assert host.succeed("cat /sys/module/xen_netback/parameters/xenio") == "off\n"


def use_xenio(host, promtool):
    assert is_xenio(host)
    web = restore(host, "stock")
    assert_fast(host, web)
    mail = host.guest("mail", 'type="pv"', number=MAIL)
    assert_fast(host, mail)

    status = host.status()
    assert status["settings"]["cosched-followers"] == 3
    assert [row["steal"] for row in status["domains"] if row["name"] == "web"] == ["off"]
    host.succeed("sed -i /Followers/d /etc/xenio.conf; systemctl reload xenio", SLOW_SECONDS)
    assert host.status()["settings"]["cosched-followers"] == 1024
    assert host.succeed("systemctl --failed --no-legend") == ""

    with host.outside.stream_to(mail):
        host.succeed("xenoprof record -o $OUT/profile --duration 5", SLOW_SECONDS)
    rows = analysis.load(host.out / "profile").rows()
    assert {"restore_all_guest", "iret_exit_to_guest"} & {
        row["symbol"] for row in rows if row["owner"] == "xen"
    }

    metrics = host.succeed("xenio metrics")
    assert re.search(r'xenio_guest_network_receive_packets_total{domain="web".*} [1-9]', metrics)
    subprocess.run([promtool, "check", "metrics"], input=metrics.encode(), check=True, timeout=60)

    learn_whether_it_helps(host, web)
    shut_down(host, web)
    shut_down(host, mail)


def learn_whether_it_helps(host, web):
    debians = host.succeed("dpkg-query -Wf '${source:Version}' xen-utils-4.20")
    old = apt.is_older(xen.version(), debians)
    assert set(findings(host)) == ({"old-xen"} if old else set())
    checked = host.run(CHECK, SLOW_SECONDS)
    assert re.search("^xen_version.*-xenio$", checked.out, re.MULTILINE)
    assert checked.status == old

    with pinged(host, web):
        watched = host.succeed(WATCH, SLOW_SECONDS)
    assert "FAST%" in watched and "PEER" in watched

    # Timed under emulation, the ratio itself says nothing.
    settings = host.status()["settings"]
    assert re.search(r"on / off = [\d.]+ \(95% interval", host.succeed(MEASURE, SLOW_SECONDS))
    assert host.status()["settings"] == settings


def keep_it_and_go_back(host):
    host.succeed(KEEP, SLOW_SECONDS)
    host.succeed(BY_DEFAULT)
    host.succeed(GO_BACK, SLOW_SECONDS)
    host.fail(BY_DEFAULT)
    settings = host.status()["settings"]
    assert {settings[feature] for feature in FEATURES} == {"off"}


def upgrade_linux(host):
    said = host.succeed("apt-get install -y --reinstall /lab/boot/linux-*.deb", INSTALL_SECONDS)
    assert f"Linux {image.newest_kernel().release} will load xenio's" in said
    host.succeed(BOOT_ONCE)


def use_the_new_linux(host):
    assert is_xenio(host)
    assert host.succeed("uname -r").strip() == image.newest_kernel().release
    web = host.guest("web", *PVH, number=WEB)
    assert_fast(host, web)
    save(host, web, "xenio")

    enforce = 'GRUB_CMDLINE_LINUX="$GRUB_CMDLINE_LINUX module.sig_enforce=1"'
    host.succeed(f"echo '{enforce}' >{SIGNATURES}; update-grub", SLOW_SECONDS)


def lose_the_modules_and_purge(host):
    """Nobody chose Debian's entry: xenio's was for one boot.

    The kernel now rejects the installed modules, as if Secure Boot had been switched on.
    """
    assert not is_xenio(host)
    web = restore(host, "xenio")
    carry_traffic(host, web)
    host.fail(FAST)
    assert set(findings(host)) == {"stock-xen", "stock-modules"}
    assert host.succeed("systemctl --failed --no-legend") == ""
    shut_down(host, web)

    assert set(deb.PACKAGES) <= set(REMOVE.split())
    host.succeed(f"rm {SIGNATURES}; {REMOVE}", INSTALL_SECONDS)


def use_stock(host):
    assert not is_xenio(host)
    web = host.guest("web", *PVH, number=WEB)
    carry_traffic(host, web)
    host.fail(FAST)
    assert host.succeed("cat /proc/sys/kernel/tainted") == "0\n"
    files = "cat /boot/grub/grub.cfg; lsinitramfs /boot/initrd.img-*"
    assert not re.search("xenio|updates/dkms", host.succeed(files, SLOW_SECONDS))
    shut_down(host, web)


@pytest.mark.parametrize("firmware", ["bios", "uefi"])
def test_there_and_back(firmware, packages, kernel_upgrade, compiled, promtool, tmp_path, lab):
    lab.close()
    disk = Disk(tmp_path, firmware)
    with booted(disk, [*packages, compiled]) as host:
        install(host)
    with booted(disk, kernel_upgrade) as host:
        use_xenio(host, promtool)
        keep_it_and_go_back(host)
        upgrade_linux(host)
    for step in (use_the_new_linux, lose_the_modules_and_purge, use_stock):
        with booted(disk) as host:
            step(host)
