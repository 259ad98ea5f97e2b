"""`xenio why` on fakes. tests/nested/test_why.py plants its causes on a real host."""

import itertools
import json
import subprocess
import sys
from pathlib import Path

import pytest

from fake_host import AWKWARD_NAME
from watched_host import Watched, qdisc
from xenio import why
from xenio.ethtool import Ethtool, Offloads
from xenio.top.rates import compare
from xenio.xenctrl import Affinity


@pytest.fixture
def host(tmp_path, capsys):
    return Watched(tmp_path, capsys)


def cap(host, domid=3):
    host.control.caps[domid] = 40
    host.times[domid] = (host.times[domid][0], 0.4, 0.01, 0.55)


def queueing(host):
    host.times |= {3: (0, 0.4, 0.5, host.times[3][3]), 4: (0, 0.6, 0.4, 0)}
    host.control.affinities[3] = [Affinity({0}, set())]


def rate(host):
    host.store["backend/vif/3/0/rate"] = "1300,50000"
    host.counters["tx_throttled"] = 40


def shaped(host, device="vif3.0", size=2_800_000):
    options = {"rate": size // 2}
    host.queues.append(
        qdisc(device, "tbf", options=options, packets=2000, bytes=size, overlimits=9)
    )


def mtu(host):
    host.write({"class/net/vif3.0/mtu": 1200})
    host.drops["mtu"] = (500, 0)


def offloads(host):
    host.ethtool["eth0"] = Offloads(["gro"], [])


def ring_full(host):
    host.drops["ring"] = (300, 0)


def apart(host):
    host.times[0] = (3, *host.times[0][1:])
    host.refused = "affinity"


def slow_path(host):
    host.frames = host.frames.__class__(fast=0, netfilter=3000)


def filtered(host):
    host.drops["filter"] = (9000, 400)


def eoi_delay(host):
    host.rising["vif-3-0/xenbus/jiffies_eoi_delayed"] = 1000


def nic_drops(host):
    host.rising |= {f"class/net/eth0/statistics/rx_{n}": 900 for n in ("packets", "missed_errors")}


def dom0_busy(host):
    host.times[0] = (host.times[0][0], 0.99, 0, 0)
    host.frames["local"] = 90_000


PLANTS = {
    "cap": (cap, "xl sched-credit2 -d 3 -c 0"),
    "queueing": (queueing, "xl vcpu-pin 3 all all"),
    "rate": (rate, "xenstore-rm backend/vif/3/0/rate"),
    "qdisc": (shaped, "tc qdisc del dev vif3.0 root"),
    "mtu": (mtu, "ip link set vif3.0 mtu 1500"),
    "offloads": (offloads, "ethtool -K eth0 gro on"),
    "ring-full": (ring_full, None),
    "apart": (apart, "xl vcpu-pin 3 all 3 all"),
    "slow-path": (slow_path, None),
    "filter": (filtered, None),
    "eoi-delay": (eoi_delay, "echo 100 > "),
    "nic-drops": (nic_drops, "ethtool -G eth0 rx 4096"),
    "dom0-busy": (dom0_busy, None),
}


def test_a_healthy_guest_has_no_cause(host):
    assert host.ids() == []
    report = json.loads(host.succeed("why web --json --duration 0.1"))
    assert (report["version"], report["domid"], report["causes"]) == (1, 3, [])
    assert "web is healthy" in host.succeed("why 3 --duration 0.1") and not host.xen.writes


@pytest.mark.parametrize("name", PLANTS)
def test_each_cause_alone_with_its_cure(host, name):
    plant, command = PLANTS[name]
    plant(host)
    [cause] = host.causes()
    assert cause.id == name and any(map(str.isdigit, cause.text)) and json.dumps(cause.evidence)
    assert cause.fixes[0].command.startswith(command) if command else not cause.fixes
    assert [guest["cause"] for guest in compare(host, *host.readings())["guests"]] == [name]


def test_any_two_show_both(tmp_path, capsys):
    for number, pair in enumerate(itertools.combinations(PLANTS, 2)):
        host = Watched(tmp_path / str(number), capsys)
        for name in pair:
            PLANTS[name][0](host)
        assert set(host.ids()) == set(pair)


def test_what_holds_it_back_comes_before_what_follows(host):
    for plant in (apart, ring_full, slow_path, cap, dom0_busy):
        plant(host)
    assert host.ids() == ["cap", "ring-full", "slow-path", "dom0-busy", "apart"]


def test_limits_that_are_not_reached_are_no_cause(host):
    host.control.caps = {0: 200, 3: 41}
    host.store["backend/vif/3/0/rate"] = "1300,50000"
    for device in ("vif3.0", "eth0"):
        host.queues.append(
            qdisc(device, "tbf", options={"rate": 10**9}, packets=2000, bytes=10**6, overlimits=50)
        )
    assert host.ids() == []


def test_dom0s_troubles_are_no_idle_guests(host):
    for plant in (lambda h: cap(h, 0), slow_path, offloads, nic_drops):
        plant(host)
    assert host.ids() == ["cap", "nic-drops", "offloads", "slow-path"]
    host.traffic = dict.fromkeys(host.traffic, 2)
    assert host.ids() == []


def test_a_pause_between_moves_is_no_cause(host):
    apart(host)
    host.refused = "dwell"
    assert host.ids() == []


def test_queueing_names_whom_for_but_not_a_guests_turns_with_its_backend(host):
    queueing(host)
    assert "time went to hog (60%). It is pinned to CPUs 0." in host.causes()[0].text
    host.control.affinities.clear()
    host.times |= {0: (0, 0.6, 0.4, 0), 4: (3, 1, 0, 0)}
    assert host.ids() == []


def test_an_uplinks_qdisc_is_a_cause_only_for_those_in_it(host):
    shaped(host, "eth0", size=10**6)
    assert "the uplink eth0 passed 4.0 Mb/s of its 4.0 Mb/s" in host.causes()[0].text
    host.traffic["rx_bytes"] = 10**8  # to a neighbour, then
    assert host.ids() == []

    host.traffic["rx_bytes"] = 52000
    host.queues = [qdisc("eth0", "htb", packets=900, bytes=10**6, overlimits=99, backlog=50000)]
    assert host.ids() == []  # another guest's class is full
    host.backlogs["tx_held"] = 30
    assert host.ids() == ["qdisc"]


def test_tcs_policing_is_a_cause_and_its_firewall_is_not(host):
    host.queues = [qdisc("eth0", "clsact", "ffff:fff1", packets=2000, drops=300)]
    assert host.ids() == []
    host.filters["eth0", "ingress"] = "action order 1:  police 0x1 rate 2Mbit"
    assert host.ids() == ["qdisc"]


def test_what_is_usual_on_a_real_host_is_no_cause(host):
    host.plug("eth9", "vif-0", 9, bridge="br1")  # dom0's own frontend
    host.plug("spare", "vif-3-1", 8)
    host.note("spare", rx_queued=900)
    host.plug("eth1", "0000:01:00.0", 11, bridge="eth0")
    host.write({"class/net/eth1/mtu": 9000})
    (host.sysfs / "class/net/eth0/device").unlink()  # so it is a VLAN on that NIC
    assert host.ids() == []
    host.boot_debians()
    host.traffic["tx_dropped"] = 50  # multicast that the guest filters
    host.control.caps[3], host.times[3] = 100, (0, 0.95, 0, 0)
    assert host.ids() == []


def test_idle_cpus_in_another_pool_are_no_cure(host):
    host.control.cpus = [0, 1]
    queueing(host)
    assert [fix.command for fix in host.causes()[0].fixes] == ["xl sched-credit2 -d 3 -w 1024"]


def test_a_default_qdisc_that_overflows_is_the_guests_doing(host):
    host.queues = [
        qdisc("vif3.0", "mq", handle="0:", packets=2000, bytes=10**6, drops=700),
        qdisc("vif3.0", "fq_codel", ":1", "0:", packets=2000, bytes=10**6, drops=700),
    ]
    [cause] = host.causes()
    assert (cause.id, cause.evidence["dropped"]) == ("ring-full", 700)


def test_a_stream_that_its_mtu_has_stalled_is_still_explained(host):
    host.traffic = dict.fromkeys(host.traffic, 0)
    host.write({"class/net/eth0/mtu": 1400})
    assert host.ids() == []
    host.drop = lambda device, **_: Watched.drop(host, device, mtu=(0, 9))
    [cause] = host.causes()
    assert "1500 on vif3.0 and 1400 on eth0" in cause.text
    assert [fix.command for fix in cause.fixes] == [
        "ip link set eth0 mtu 1500",
        "ip link set eth0 mtu 1400",
    ]


@pytest.mark.parametrize(
    ("counters", "off"),
    [
        ({"tx_unsegmented": 900}, ["tso"]),
        ({"tx_unsegmented": 900, "tx_gso": 1}, None),
        ({"tx_unoffloaded": 900}, ["tx"]),
        ({"tx_unoffloaded": 90}, None),
    ],
)
def test_offloads_at_the_guests_end(host, counters, off):
    host.counters |= counters
    assert [cause.evidence["off"] for cause in host.causes()] == [off] * bool(off)


@pytest.mark.parametrize(
    ("user", "softirq", "programs"), [(90, 10, [0.9]), (18, 2, [0.9]), (40, 60, []), (0, 0, [])]
)
def test_programs_in_dom0_show_though_it_misses_ticks(host, user, softirq, programs):
    host.times[0] = (host.times[0][0], 0.99, 0, 0)
    host.ticks[0], host.ticks[6] = user, softirq
    assert [cause.evidence["programs"] for cause in host.causes()] == programs


def test_frames_that_gro_merged_for_it_are_not_other_guests(host):
    host.times[0] = (host.times[0][0], 0.99, 0, 0)
    host.traffic["tx_bytes"] = 2000 * 30 * 1448
    host.rising["class/net/eth0/statistics/rx_packets"] = 2000 * 30
    assert host.ids() == []
    host.rising["class/net/eth0/statistics/rx_packets"] *= 3
    assert host.ids() == ["dom0-busy"]


def test_slow_frames_are_its_own_only_if_they_must_be(host):
    host.frames["unknown"] = 50_000
    assert host.ids() == []
    host.frames["fast"] = 100
    assert "97% of its frames" in host.causes()[0].text


def test_a_vif_that_is_down_or_an_emulated_nic(host):
    host.traffic = dict.fromkeys(host.traffic, 0)
    host.write({"carrier": 0, "flags": "0x1002"}, "class/net/vif3.0")
    host.store |= {"backend/vif/3/0/state": "2", "backend/vif/3/0/hotplug-error": "no ip="}
    [cause] = host.causes()
    assert (cause.id, cause.fixes) == ("down", ()) and "no ip=" in cause.text
    host.rising["class/net/vif3.0-emu/statistics/rx_packets"] = 500
    [cause] = host.causes()
    assert (cause.id, cause.evidence["reason"]) == ("slow-path", "emulated")


@pytest.mark.parametrize("name", [None, "cap", "rate", "qdisc", "mtu", "offloads"])
def test_under_debians_xen_and_modules(host, name):
    host.boot_debians()
    if name:
        PLANTS[name][0](host)
    assert host.ids() == [name] * bool(name)
    view = compare(host, *host.readings())
    [cpus] = view["llcs"]
    assert (cpus["llc"], cpus["running"], view["guests"][0]["name"]) == (None, 0.9, "web")
    assert "CPUs 0-1,3-4,7-8" in host.succeed("top --count 1 --interval 0.01")
    assert 'vcpu_running_seconds_total{domain="web",vcpu="0"} 1.6' in host.succeed("metrics")


def test_under_debians_netback_a_vif_too_narrow_for_all_its_frames_is_not_idle(host):
    host.boot_debians()
    host.traffic = dict.fromkeys(host.traffic, 0)
    assert host.ids() == []
    host.write({"class/net/vif3.0/mtu": 1200})
    assert host.ids() == ["mtu"]


def test_the_metrics_carry_the_evidence(host):
    for plant in (cap, rate, shaped, apart, eoi_delay, nic_drops):
        plant(host)
    host.causes()
    text = host.succeed("metrics")
    for sample in (
        'vcpu_capped_seconds_total{domain="web",vcpu="0"} 2.2',
        'domain_cap_cpus{domain="web"} 0.4',
        'netback_events_total{domain="web",event="tx_throttled",vif="0"} 80',
        'qdisc_overlimits_total{device="vif3.0",kind="tbf",parent="root"} 18',
        'vcpu_refused_info{domain="web",reason="affinity",vcpu="0"} 1',
        'nic_missed_packets_total{device="eth0"} 1800',
        'guest_network_eoi_delay_seconds_total{domain="web",vif="0"} ',
    ):
        assert f"\nxenio_{sample}" in text


def test_names_are_harmless_and_a_missing_guest_is_one_line(host):
    host.xen.names[3] = AWKWARD_NAME
    host.control.paused.add(3)
    text = host.succeed("why 3 --duration 0.1")
    assert text.replace("\n", "").isprintable() and "\n    xl unpause 3\n" in text
    assert "no such domain: nobody" in host.fail("why nobody")
    assert "has no vif of domain 4" in host.succeed("why 4 --duration 0.1").replace(
        "hog", "domain 4"
    )


def test_every_cause_is_documented():
    page = (Path(__file__).parents[2] / "docs/reference/xenio.md").read_text()
    assert set(why.IDS) == {*PLANTS, "down"}
    assert [name for name in why.IDS if f"| `{name}` |" not in page] == []


def test_the_kernels_own_offloads_are_read():
    assert Ethtool().offloads("no-such-device") == Offloads([], [])
    program = "from xenio.ethtool import Ethtool; print(*Ethtool().offloads('lo').switched_off)"
    script = (
        f'PATH=$PATH:/usr/sbin; "$0" -c "{program}"; ethtool -K lo tso off; "$0" -c "{program}"'
    )
    command = ["unshare", "--map-root-user", "--net", "sh", "-ec", script, sys.executable]
    lines = subprocess.check_output(command, text=True).split("\n")
    assert (lines[0], lines[-2]) == ("", "tso")
