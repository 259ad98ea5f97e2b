"""`xenio why` names each cause that is planted, and none for a healthy guest."""

import json
import re
from contextlib import ExitStack, contextmanager, nullcontext

import pytest

from vifs import SWITCH, Backend, changed
from xenio_lab import loads

full = pytest.mark.full
STOCK = pytest.mark.parametrize("host", [{"stock": True}], ids=["stock"], indirect=True)
CREDIT = pytest.mark.parametrize("host", [{"sched": "credit"}], ids=["credit"], indirect=True)


class Scene:
    """A PVH guest, and ways to make it slow. Each is undone at the end of its block."""

    def __init__(self, host, guest):
        self.host, self.guest, self.web = host, guest, guest("pvh", 'type="pvh"')
        self.backend = Backend(host, self.web)
        self.vif, self.sched = self.backend.name, f"xl sched-{host.options.sched}"

    def why(self):
        report = json.loads(self.host.succeed("xenio why pvh --json"))
        print(*(f"{cause['id']}: {cause['text']}" for cause in report["causes"]), sep="\n")
        return report

    def ids(self):
        return [cause["id"] for cause in self.why()["causes"]]

    def receiving(self, options=""):
        return self.host.outside.stream_to(self.web, options)

    def sending(self, options=""):
        return self.receiving(f"-R {options}")

    def receiving_ipv6(self):
        """Linux's netfront offloads IPv4's checksums whatever it is told."""
        address = f"fe80::216:3eff:fe00:{self.web.number:x}%xenbr0"
        return self.host.start(f"iperf3 -t 0 -c {address}")

    def pinged(self, options=""):
        return self.host.outside.start(f"ping -q -i 0.01 {options} {self.web.address}")

    def long_pings(self):
        return self.pinged("-s 1400")

    def set(self, command, undo):
        return changed(self.host, command, f"{undo} || true")  # a cure may have undone it

    def cap(self, domain="pvh", percent=10):
        return self.set(f"{self.sched} -d {domain} -c {percent}", f"{self.sched} -d {domain} -c 0")

    def dom0_cap(self):
        return self.cap(0, 30)

    def rate(self, megabits=4):
        key = f"backend/vif/{self.web.domid()}/0/rate"
        return self.set(f"xenstore-write {key} {megabits * 6250},50000", f"xenstore-rm {key}")

    def qdisc(self, what="tbf rate 4mbit burst 32k latency 50ms", device=None):
        where = f"dev {device or self.vif} root"
        return self.set(f"tc qdisc add {where} {what}", f"tc qdisc del {where}")

    def uplink(self):
        return self.qdisc(device="eth0")

    def delay(self):
        return self.qdisc("netem delay 30ms")

    def police(self):
        where = f"dev {self.vif} ingress"
        add = f"tc filter add {where} matchall action police rate 2mbit burst 128k drop"
        return self.set(f"tc qdisc add {where}; {add}", f"tc qdisc del {where}")

    def mtu(self):
        return self.set(f"ip link set {self.vif} mtu 1200", f"ip link set {self.vif} mtu 1500")

    def offloads(self):
        return self.set(f"ethtool -K {self.vif} sg off", f"ethtool -K {self.vif} sg on")

    def guests_tso(self):
        return changed(self.web, "ethtool -K eth0 tso off", "ethtool -K eth0 tso on")

    def guests_checksums(self):
        return changed(self.web, "ethtool -K eth0 tx off", "ethtool -K eth0 tx on")

    @contextmanager
    def queueing(self):
        hog = self.guest("pv")
        pin = "xl vcpu-pin pvh all {0}; xl vcpu-pin pv all {0}"
        with self.set(pin.format(3), pin.format("all")), loads.spinning(self.host, [hog]):
            yield

    def dom0_in_first_llc(self):
        return self.set("xl vcpu-pin 0 all 0-1", "xl vcpu-pin 0 all all")

    def paused(self):
        return self.set("xl pause pvh", "xl unpause pvh")

    @contextmanager
    def deaf(self):
        with changed(self.web, "ip link set eth0 down", "ip link set eth0 up"):
            self.host.outside.run(f"ping -q -c 400 -l 400 -w 1 {self.web.address}")
            yield

    def apart(self):
        pin = "xl vcpu-pin 0 all {} all; xl vcpu-pin pvh all {} all"
        return self.set(pin.format("0-1", "2-3"), pin.format("all", "all"))

    def br_netfilter(self):
        return self.set("modprobe br_netfilter", "rmmod br_netfilter")

    def netback_off(self):
        return self.set(f"echo off > {SWITCH}", f"echo on > {SWITCH}")

    def hairpin(self):
        return self.set(*(f"bridge link set dev {self.vif} hairpin {to}" for to in ("on", "off")))

    def link_down(self):
        return self.set(f"ip link set {self.vif} down", f"ip link set {self.vif} up")

    def busy_dom0(self):
        return self.host.start(f"for n in 0 1; do taskset -c $n sh -c '{loads.SPIN}' & done; wait")

    @contextmanager
    def planted(self, traffic, *plants):
        self.host.outside.succeed(f"ping -c 1 -w 30 {self.web.address}")
        with ExitStack() as stack:
            stack.enter_context(getattr(self, traffic)() if traffic else nullcontext())
            for plant in plants:
                stack.enter_context(getattr(self, plant)())
            yield


@pytest.fixture
def scene(host, guest):
    return Scene(host, guest)


def assert_first(scene, plant, traffic, expected, word):
    with scene.planted(traffic, plant):
        first = scene.why()["causes"][0]
        assert first["id"] == expected and word in first["text"]
        return first


def subject(cause):
    return cause["id"], cause["evidence"].get("domid")


ALONE = [
    ("cap", "receiving", "cap", "pvh is capped at 10%"),
    ("queueing", "receiving", "queueing", "went to pv ("),
    ("rate", "sending", "rate", "rate=4.0 Mb/s"),
    ("qdisc", "receiving", "qdisc", "tbf qdisc on vif"),
    ("uplink", "sending", "qdisc", "tbf qdisc on the uplink eth0"),
    ("mtu", "long_pings", "mtu", "1200 on vif"),
    ("offloads", "receiving", "offloads", "has sg switched off"),
    ("guests_tso", "sending", "offloads", "without TSO"),
    ("paused", "pinged", "ring-full", "paused"),
    ("apart", "receiving", "apart", "pinning"),
    ("br_netfilter", "receiving", "slow-path", "br_netfilter"),
]
VARIATIONS = [
    ("dom0_cap", "receiving", "cap", "dom0 is capped"),
    ("delay", "pinged", "qdisc", "delayed packets by about"),
    ("police", "sending", "qdisc", "ingress qdisc"),
    ("guests_checksums", "receiving_ipv6", "offloads", "checksums"),
    ("deaf", "pinged", "ring-full", "waiting in netback"),
    ("netback_off", "receiving", "slow-path", "switched off"),
    ("hairpin", "pinged", "slow-path", "hairpin"),
    ("link_down", None, "down", "is down"),
    ("busy_dom0", "pinged", "dom0-busy", "Programs in dom0"),
]


@pytest.mark.parametrize(
    "case", [*ALONE, *(pytest.param(each, marks=full) for each in VARIATIONS)], ids=lambda c: c[0]
)
def test_a_cause_that_is_planted_alone_comes_first(scene, case):
    first = assert_first(scene, *case)
    if case[0] == "delay":  # it is estimated from samples of the backlog
        assert int(re.search(r"about (\d+) ms", first["text"])[1]) == pytest.approx(30, rel=0.25)


@full
@pytest.mark.parametrize(
    "name", ["cap", "queueing", "rate", "qdisc", "mtu", "offloads", "paused", "apart"]
)
def test_its_command_cures_it(scene, name):
    plant, traffic, expected, _ = next(case for case in ALONE if case[0] == name)
    # Co-scheduling takes seconds to weigh a pinned hog, and may keep the guest beside it till then.
    plants = ("dom0_in_first_llc", plant) if name == "queueing" else (plant,)
    with scene.planted(traffic, *plants):
        cause = scene.why()["causes"][0]
        assert cause["id"] == expected
        scene.host.succeed(cause["fixes"][0]["command"])
        # dom0 may queue instead, once the guest has joined it on two CPUs that also run `why`.
        assert subject(cause) not in map(subject, scene.why()["causes"])


@pytest.mark.parametrize(
    ("traffic", "plants", "expected"),
    [
        ("receiving", ("cap", "br_netfilter"), ["cap", "slow-path"]),
        ("sending", ("rate", "offloads"), ["rate", "offloads"]),
        ("receiving", ("queueing", "offloads"), ["queueing", "offloads"]),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, tuple) else "",
)
def test_a_pair_shows_both(scene, traffic, plants, expected):
    with scene.planted(traffic, *plants):
        assert [each for each in scene.ids() if each in expected] == expected


@pytest.mark.parametrize("traffic", [None, "pinged", "receiving", "sending"])
def test_a_healthy_guest_has_none(scene, traffic):
    with scene.planted(traffic):
        assert scene.ids() == []


def test_limits_that_are_not_reached_are_no_cause(scene):
    roomy = "tbf rate 1gbit burst 256k latency 50ms"
    with (
        scene.cap(percent=90),
        scene.rate(1000),
        scene.qdisc(roomy),
        scene.qdisc(roomy, "eth0"),
        scene.sending("-b 4M"),
    ):
        text = " ".join(scene.host.succeed("xenio why pvh").split())
    assert "pvh is healthy" in text and "idle" not in text


def test_a_neighbours_trouble_is_not_this_guests(scene):
    other = scene.guest("pv")
    with (
        scene.cap("pv"),
        scene.qdisc(device=Backend(scene.host, other).name),
        scene.host.outside.stream_to(other),
        scene.pinged(),
    ):
        assert scene.ids() == []


def assert_cap_is_told_from_queueing(scene):
    host = scene.host
    with scene.cap(percent=20), loads.spinning(host, [scene.web]):
        view = json.loads(host.succeed("xenio top --json --count 1"))
        profile = "xenoprof record -o /tmp/p --duration 2 --rate 100; xenoprof report /tmp/p"
        report = json.loads(host.succeed(f"{profile} --by vcpu --json"))
    [vcpu] = (each for llc in view["llcs"] for each in llc["vcpus"] if each["name"] == "pvh")
    [row] = (each for each in report["rows"] if each["domain"] == "pvh")
    print(vcpu, row)
    assert [each["cause"] for each in view["guests"] if each["name"] == "pvh"] == ["cap"]
    assert vcpu["capped"] > 0.5 and vcpu["running"] < 0.35 and vcpu["waiting"] < 0.25
    assert row["capped"] > row["running"] + row["queueing"] and row["samples"]
    metrics = host.succeed("xenio metrics")
    assert 'xenio_vcpu_capped_seconds_total{domain="pvh",vcpu="0"} 0.0\n' not in metrics
    assert 'xenio_vcpu_capped_seconds_total{domain="pvh"' in metrics


def test_top_and_xenoprof_tell_a_cap_from_queueing(scene):
    assert_cap_is_told_from_queueing(scene)


@CREDIT
def test_the_same_under_credit(scene):
    assert_cap_is_told_from_queueing(scene)


@full
@STOCK
def test_debians_xen_and_modules_give_a_baseline(scene):
    host = scene.host
    with scene.planted("receiving"):
        report, top = scene.why(), host.succeed("xenio top --count 1")
    print(top)
    assert report["causes"] == [] and report["receive_bytes"] > 100_000
    assert "not xenio" in report["missing"][0] and "pvh/0" in top and "CPUs 0-3" in top
    assert 'xenio_vcpu_running_seconds_total{domain="pvh"' in host.succeed("xenio metrics")
    for case in ALONE:
        if case[0] not in ("guests_tso", "apart", "br_netfilter"):
            assert_first(scene, *case)
