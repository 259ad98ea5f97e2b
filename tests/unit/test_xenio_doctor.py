"""`xenio doctor` on fakes. tests/nested/test_doctor.py runs its commands on a real host."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from built_off_host import CAUSE, build_off
from fake_host import FakeHost, core_map, table
from rulesets import DOCKER, nft_listing
from xenio import XenioError, doctor, programs
from xenio.__main__ import run
from xenio.doctor import software
from xenio.ethtool import Offloads
from xenio.table import parse_cpus
from xenio.xenctrl import Affinity

OURS = "4.17.5+72-g01140da4e8-1"
BANNER = f"(XEN) Xen version 4.17.5-xenio (Debian {OURS}) (@) (gcc (Debian 12.2.0-14) 12.2.0)"


class Patient(FakeHost):
    """A healthy host. `answers` has what its programs print, by how the command starts."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.plug("vif3.0", "vif-3-0", 7)
        self.plug("eth0", "virtio0", 2)
        self.write({"hypervisor/guest_type": "PV"})
        self.xen.files["/params/fast-rdtsc"] = "1"
        self.xen.files["/xenio/pools"] = table("pool scheduler active reason", "0 credit2 1 -")
        self.answers = {"xl dmesg": BANNER}
        self.apt_lists(OURS)
        self.pin(["all / all"], ["all / all"])

    def output(self, *words):
        starts = [start for start in self.answers if " ".join(words).startswith(start)]
        if not starts:
            raise programs.NotInstalled(f"{words[0]} is not installed")
        return self.answers[max(starts, key=len)]

    def answering(self, monkeypatch):
        monkeypatch.setattr(programs, "output", self.output)
        return self

    def apt_lists(self, newest):
        self.answers["apt-cache"] = f"  Version table:\n *** {newest} 500\n     4.17.0-1 500\n"

    def pin(self, dom0, web):
        def cpus(text):
            return set(parse_cpus({"all": "0-1023", "none": None}.get(text, text)))

        for domid, vcpus in ((0, dom0), (3, web)):
            self.control.affinities[domid] = [Affinity(*map(cpus, v.split(" / "))) for v in vcpus]

    def load(self, *modules):
        self.write({f"{module}/refcnt": 0 for module in modules}, "module")

    def start_docker(self):
        self.load("br_netfilter", "nf_tables")
        self.write({"proc/sys/net/bridge/bridge-nf-call-iptables": 1})
        self.answers["iptables-nft-save"] = f":FORWARD DROP [0:0]{DOCKER}"
        self.answers["nft"] = nft_listing("ip", "drop", table="filter", chain="FORWARD")

    def findings(self, *options):
        before = self.status()
        status = run(["doctor", "--json", *options], self)
        report = json.loads(self.capsys.readouterr().out)
        problems = [each for each in report["findings"] if each["level"] == "problem"]
        assert (report["version"], report["problems"], status) == (1, len(problems), bool(problems))
        assert all(each["id"] in doctor.IDS for each in report["findings"])
        assert self.status() == before
        return report["findings"]

    def levels(self, *options):
        return [f"{each['level']} {each['id']}" for each in self.findings(*options)]

    def commands(self, finding=0):
        return [fix["command"] for fix in self.findings()[finding]["fixes"]]

    def cure(self, line):
        for command in line.split(" && "):
            program, *words = shlex.split(command)
            if program == "xenio":
                assert run(words, self) == 0
            else:
                assert command.startswith(f"echo auto > {self.sysfs}/")
                subprocess.run(["bash", "-c", command], check=True)


@pytest.fixture
def host(tmp_path, capsys, monkeypatch):
    return Patient(tmp_path, capsys).answering(monkeypatch)


def test_a_healthy_host(host):
    assert host.succeed("doctor") == "No problems found.\n"


def test_a_path_that_was_built_off_is_not_called_switched_off(host):
    build_off(host, "skip-flush", "bridge-bypass")
    assert host.levels() == ["problem built-off"] * 2
    flush, bypass = (each["text"] for each in host.findings())
    assert f"skip-flush is built off, since {CAUSE}" in flush and "firewall applies" in bypass


def test_stock_xen_is_a_finding_and_off_is_then_no_other(host):
    host.succeed("set netback=off bridge=off")
    host.boot_stock_xen()
    assert host.levels() == ["problem stock-xen"]
    assert host.commands() == []
    host.answers["dpkg-query"] = "installed"
    assert host.commands() == ["grub-reboot xenio && reboot"]


def test_a_xenio_that_cannot_be_read_is_not_healthy(host):
    host.xen.files["/xenio/version"] = "2"
    assert host.levels() == ["problem unchecked"]
    assert "version 2" in host.findings()[0]["text"]


def test_stock_modules(host):
    host.load_debians_bridge()
    host.load_debians_netback()
    host.answers["modinfo -F parm bridge"] = "xenio_mode:Fast path of new bridges"
    bridge, netback = host.findings()
    assert "bridge module is loaded" in bridge["text"] and "installed, so reboot" in bridge["text"]
    assert "Install xenio's xen-netback.ko" in netback["text"]
    for module in ("bridge", "xen_netback"):
        shutil.rmtree(host.sysfs / "module" / module)
    [netback] = host.findings()
    assert "xen-netback module is the one that will load" in netback["text"]
    host.answers["dpkg-query"] = "installed"
    assert host.commands() == ["dpkg-reconfigure xenio-dkms"]


@pytest.mark.parametrize(
    ("debians", "banner", "expected"),
    [
        ("4.17.7+13-g2445b30a44-0+deb12u1", BANNER, ["problem old-xen"]),
        ("4.17.5+100-g1-1", BANNER, ["problem old-xen"]),
        (f"{OURS}+deb12u1", BANNER, ["problem old-xen"]),
        (f"{OURS}+b2", BANNER, []),
        ("4.17.5+23-ga4e5191dc0-1", BANNER, []),
        ("4.17.10-1", "", ["problem old-xen"]),
        ("4.17.3+10-g091466ba55-1", "", []),
        ("4.17.5+100-g1-1", "", ["note unchecked"]),
    ],
)
def test_xen_older_than_debians(host, debians, banner, expected):
    host.apt_lists(debians)
    host.answers["xl dmesg"] = banner
    assert host.levels() == expected
    assert all(debians in finding["text"] for finding in host.findings())


def test_a_release_to_come_is_not_taken_for_one_that_has():
    assert software._release("4.20.6-pre-xenio") == software._release("4.20.5+48-g2-0+deb13u1")


def test_a_single_llc_is_no_fault(host):
    host.xen.files["/xenio/llcs"] = table("llc cpus", "0 0-3", "1 -")
    assert host.levels() == ["note single-llc"] and "xenio-llc=" not in host.succeed("doctor")
    host.xen.files["/xenio/llc-source"] = "socket"
    assert "xenio-llc=" in host.succeed("doctor")


def test_what_is_switched_off_is_cured_without_ending_a_bypass(host):
    host.succeed("set cosched=off steal=off skip-flush=off netback=off steer=off bridge=off")
    host.succeed("set cosched=off bridge=bypass --domain web --bridge br1")
    assert host.levels() == ["problem switched-off"] * 3 + ["note domain-off", "note bypass"]
    for finding in host.findings()[:4]:
        host.cure(finding["fixes"][0]["command"])
    assert (host.levels(), host.modes()) == (["note bypass"], ["auto", "auto", "bypass"])
    host.cure(*host.commands())
    assert host.findings() == []


def test_it_suggests_nothing_that_would_be_refused(host):
    host.succeed("set cosched=off steer=off")
    host.write({"hypervisor/guest_type": "PVH"})
    host.xen.files["/xenio/pools"] = table("pool scheduler active reason", "0 null 0 no~adapter")
    assert host.levels() == ["note policy-off", "note pvh-dom0"]
    assert "Missing: dom0 is PVH" in host.succeed("status")


def test_a_full_map_and_a_promiscuous_bridge(host):
    host.xen.pages = core_map({}, left_out=2)
    host.write({"class/net/br0/flags": "0x1103"})
    assert host.levels() == ["problem map-full", "note promiscuous"]


@pytest.mark.parametrize(
    ("dom0", "web", "wider"),
    [
        (["0 / all", "1 / all"], ["3 / all"], "0-1,3 all"),
        (["3 / all"], ["all / 0,4"], "all all"),
        (["all / 0"], ["3 / 0"], "all 0,3"),
        (["0 / none"], ["3 / all", "1 / all"], "0,3 all"),
        (["0 / all"], ["1 / all", "3 / all"], None),
        (["0 / all", "3 / all"], ["3 / all"], None),
        (["all / all"], ["3 / all"], None),
        (["0 / all"], ["4 / all"], None),
    ],
)
def test_pinning(host, dom0, web, wider):
    """LLCs are 0-1,4 and 3, and web does its I/O on its first vCPU."""
    host.pin(dom0, web)
    if wider:
        assert host.commands() == [f"xl vcpu-pin 0 all {wider}"]
        host.pin([wider.replace(" ", " / ")] * len(dom0), web)
    assert host.findings() == []


def test_offloads_are_followed_down_a_bond(host):
    host.write({"class/net/bond0/ifindex": 10})
    (host.sysfs / "class/net/br1/lower_bond0").symlink_to("../bond0")
    host.plug("e;1", "0000:01:00.0", 11, bridge="bond0")
    host.ethtool |= {"e;1": Offloads(["sg", "tso"], []), "vif3.0": Offloads([], ["tso"])}
    assert host.commands() == ["ethtool -K 'e;1' sg on tso on"]


def test_a_bad_settings_file(host):
    Path(host.settings_file).write_text("steer = on\nsteal = of\n")
    assert host.levels() == ["problem bad-settings"]
    assert "line 2: bad value 'of'" in host.findings()[0]["text"]


def test_settings_that_are_not_in_force(host):
    Path(host.settings_file).write_text("[domain db]\nsteal = off\n")
    for about in ("is not in force. ", "for steal of domain db"):
        assert host.levels() == ["note settings-unapplied"]
        assert about in host.findings()[0]["text"]
        host.cure(*host.commands())
        host.capsys.readouterr()
        assert host.levels() == []
        host.xen.names[4] = "db"


def test_a_section_that_could_mean_two_guests(host):
    host.xen.names[4] = "WEB"
    Path(host.settings_file).write_text("[domain Web]\nsteal = off\n")
    assert host.levels("--ignore=settings-unapplied") == ["note settings-name"]
    assert "WEB or web" in host.findings()[-1]["text"]


def test_a_section_that_cannot_be_honoured(host):
    Path(host.settings_file).write_text("[bridge br*]\nbridge = bypass\n")
    assert host.levels("--ignore=settings-unapplied") == ["note settings-name"]
    assert "line 2 is not applied to br*" in host.findings()[-1]["text"]


def test_what_the_file_switches_off_is_no_problem(host):
    Path(host.settings_file).write_text("steer = off\n[bridge br0]\nbridge = off\n")
    host.succeed("apply")
    assert host.levels() == ["note switched-off"]
    assert "steer and the fast path on br0" in host.findings()[0]["text"]
    host.succeed("set netback=off")
    assert host.commands() == ["xenio set netback=on"]


def test_ignoring_needs_a_real_finding(host):
    assert "unknown finding 'offloads'" in host.fail("doctor --ignore bypass,offloads")


def test_every_finding_is_documented():
    page = (Path(__file__).parents[2] / "docs/reference/xenio.md").read_text()
    assert [name for name in doctor.IDS if f"| `{name}` |" not in page] == []


def test_a_program_that_fails_hangs_or_is_absent(monkeypatch):
    assert programs.output("sh", "-c", "echo $LC_ALL") == "C\n"
    with pytest.raises(XenioError, match="sh failed: why$"):
        programs.output("sh", "-c", "echo why >&2; echo more >&2; false")
    with pytest.raises(programs.NotInstalled):
        programs.output("xenio-no-such-program")
    monkeypatch.setattr(programs, "SECONDS", 0.05)
    with pytest.raises(XenioError, match="no answer"):
        programs.output("sleep", "600")
