"""`xenio doctor` finds what is wrong with a real host, and its commands cure it.

A run takes seconds under emulation, so a test may cause several findings at once. No traffic flows
while a netfilter hook comes or goes.
"""

import json
from contextlib import contextmanager

import pytest

from bridging import Bridge, nft_chain
from scheduling import LIGHT, LLC_CPUS
from vifs import changed
from xenio_build import xen
from xenio_build.config import option

full = pytest.mark.full
DOCKER = "modprobe br_netfilter; iptables -P FORWARD DROP; iptables -A FORWARD -i docker0 -j ACCEPT"
CLEAR = """
    nft flush ruleset
    [ ! -e /sys/module/iptable_filter ] || { iptables-legacy -F; rmmod iptable_filter; }
    [ ! -e /sys/module/br_netfilter ] || rmmod br_netfilter
    echo auto > /sys/class/net/xenbr0/xenio/mode"""
WALLS = {
    "legacy": "modprobe br_netfilter; iptables-legacy -A FORWARD -j DROP",
    "inet": f"modprobe br_netfilter; nft '{nft_chain('forward', 'policy drop', 'inet')}'",
    "prerouting": f"nft '{nft_chain('prerouting', 'drop')}'",
    "postrouting": f"nft '{nft_chain('postrouting', 'policy drop')}'",
    "ebtables": "ebtables-nft -P FORWARD DROP",
}
# Each drops what comes from {vif} with a source other than {ip}.
FORGED = "-A FORWARD -m physdev --physdev-in {vif} ! -s {ip} -j DROP"
ANTI_SPOOFING = {
    "physdev": f"modprobe br_netfilter; iptables {FORGED}",
    "nft": "nft add table bridge test; "
    "nft 'add chain bridge test c {{ type filter hook forward priority 0; }}'; "
    """nft 'add rule bridge test c iifname "{vif}" ip saddr != {ip} drop'""",
}


class Report:
    def __init__(self, host):
        result = host.run("xenio doctor --json")
        assert not result.err
        self.findings = json.loads(result.out)["findings"]
        self.ids = {each["id"] for each in self.findings}
        self.problems = {each["id"] for each in self.findings if each["level"] == "problem"}
        assert result.status == bool(self.problems)
        # Earlier tests may have pushed Xen's banner out of its log.
        assert all("banner" in each["text"] for each in self.of("unchecked")), self.findings

    def of(self, name, about=""):
        return [each for each in self.findings if each["id"] == name and about in each["text"]]

    def command(self, name, about="", fix=0):
        found = self.of(name, about)
        assert len(found) == 1, self.findings
        return found[0]["fixes"][fix]["command"]


@contextmanager
def cut_off(host, guest, rules):
    with changed(host, rules, CLEAR):
        host.outside.fail(f"ping -c 1 -W 1 {guest.address}")
        yield Report(host)


def answers(host, guest):
    """Which of the bridge's counters rose while the guest answered."""
    with Bridge(host, "xenbr0").counting() as frames:
        host.outside.succeed(f"until ping -c 5 -i 0.05 -w 30 {guest.address}; do sleep 0.1; done")
    return set(frames)


def test_switches_pinning_and_offloads(host, guest, scheduler):
    web = guest("pv")
    vif, settings = f"vif{web.domid()}.0", host.status()["settings"]
    on = "xenio set cosched=on netback=on bridge=auto"
    scheduler.change(on.replace("=on", "=off").replace("auto", "off"), on)
    scheduler.pin(host, LLC_CPUS[0])
    scheduler.pin(web, LLC_CPUS[1])
    offloads = f"ethtool -K eth0 tso {{0}} gro {{0}}; ethtool -K {vif} sg {{0}}"
    # `tso on` includes one kind that starts off.
    as_found = offloads.format("on") + "; ethtool -K eth0 tx-tcp-mangleid-segmentation off"
    scheduler.change(offloads.format("off"), as_found)

    report = Report(host)
    cures = [
        *(report.command("switched-off", about) for about in ("cosched", "xenbr0", "New bridges")),
        *(report.command("offloads-off", about) for about in ("on eth0", f"on {vif}, a vif of pv")),
        report.command("split-pair", "pv (domain"),
    ]
    host.succeed("; ".join(cures))

    report = Report(host)
    assert not report.ids & {"switched-off", "split-pair"}
    assert not report.of("offloads-off", "on eth0") and not report.of("offloads-off", f"on {vif},")
    assert host.succeed(f"ethtool -k eth0; ethtool -k {vif}").count("tx-tcp-segmentation: on") == 2
    assert host.status()["settings"] == settings
    with host.outside.stream_to(web, LIGHT):
        scheduler.wait_until_paired(web, llc=1)


def test_dockers_firewall_and_the_labs_old_xen(host, guest):
    web = guest("pv")
    with cut_off(host, web, DOCKER) as report:
        assert "firewall-drops" in report.problems
        assert "br-netfilter" in report.ids - report.problems
        host.succeed(report.command("firewall-drops", "xenbr0"))
        assert answers(host, web) == {"slow_netfilter"}
        host.succeed("nft flush ruleset")
        host.succeed(Report(host).command("br-netfilter"))
        assert "fast" in answers(host, web)
        assert not Report(host).ids & {"br-netfilter", "firewall-drops"}

    # dom0's tools are Debian's newest, while XEN_VERSION= may choose another hypervisor.
    debians = host.succeed("dpkg-query -W -f '${source:Version}' xen-utils-4.20")
    if not option("XEN_SRC") and not report.of("unchecked"):
        older = not host.run(f"dpkg --compare-versions {xen.version()} lt {debians}").status
        assert len(report.of("old-xen", debians)) == older


@full
@pytest.mark.parametrize("wall", WALLS)
def test_each_kind_of_firewall_is_opened_by_its_own_rule(host, guest, wall):
    web = guest("pv")
    with cut_off(host, web, WALLS[wall]) as report:
        assert "firewall-drops" in report.problems
        host.succeed(report.command("firewall-drops"))
        assert answers(host, web) == {"slow_netfilter"}
        assert "firewall-drops" not in Report(host).ids


@full
def test_bypass_past_dockers_policy_is_a_note_and_can_be_ended(host, guest):
    web = guest("pv")
    with cut_off(host, web, DOCKER):
        host.succeed("xenio set bridge=bypass --bridge xenbr0")
        assert "fast" in answers(host, web)
        after = Report(host)
        assert not after.ids & {"br-netfilter", "firewall-drops", "firewall-skipped"}
        host.succeed(after.command("bypass"))
        assert Bridge(host, "xenbr0").mode() == "auto"


@pytest.mark.parametrize("kind", ["physdev", pytest.param("nft", marks=full)])
def test_anti_spoofing_is_a_problem_only_once_it_sees_nothing(host, guest, kind):
    web = guest("pv")
    rules = ANTI_SPOOFING[kind].format(vif=f"vif{web.domid()}.0", ip=web.address)
    with changed(host, rules, CLEAR):
        assert answers(host, web) == {"slow_netfilter"}
        report = Report(host)
        [note] = report.of("br-netfilter") + report.of("bridge-filter")
        assert (note["level"], note["fixes"]) == ("note", [])
        assert not report.ids & {"firewall-drops", "firewall-skipped"}

        blindfolds = ["xenio set bridge=bypass --bridge xenbr0"]
        blindfolds += ["rmmod br_netfilter"] * (kind == "physdev")
        for blindfold in blindfolds:
            host.succeed(blindfold)
            assert "fast" in answers(host, web)
            host.succeed(Report(host).command("firewall-skipped"))
            assert answers(host, web) == {"slow_netfilter"}


@full
def test_an_empty_bridge_table_and_a_promiscuous_bridge(host, guest):
    web = guest("pv")
    with changed(host, f"nft '{nft_chain('forward', 'policy accept')}'", CLEAR):
        assert answers(host, web) == {"slow_netfilter"}
        with changed(host, "ip link set xenbr0 promisc on", "ip link set xenbr0 promisc off"):
            report = Report(host)
        assert "bridge-filter" in report.problems and "promiscuous" in report.ids
        host.succeed(report.command("bridge-filter"))
        assert "fast" in answers(host, web)


@full
@pytest.mark.parametrize("host", [{"stock": True}], indirect=True)
def test_stock_xen_and_modules(host):
    report = Report(host)
    assert report.ids == report.problems == {"stock-xen", "stock-modules"}
    assert len(report.of("stock-modules", "is loaded")) == 2
    [line] = host.fail("xenio ab -- true").splitlines()
    assert "not a xenio hypervisor" in line
    assert "this Xen is not xenio" in host.succeed("xenio top --count 1 --interval 0.1")
    assert "xenio_vcpu_running_seconds_total" in host.succeed("xenio metrics")


@full
@pytest.mark.parametrize("host", [{"llcs": 1}], indirect=True)
def test_a_fresh_host_with_one_llc_has_no_problem(host):
    modules = "cut -d ' ' -f 1 /proc/modules"
    loaded = host.succeed(modules)
    assert Report(host).ids - {"old-xen"} == {"single-llc"}
    assert host.succeed("xenio doctor --ignore old-xen").endswith("\nNo problems found.\n")
    assert host.succeed(modules) == loaded
