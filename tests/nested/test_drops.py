"""What dom0 drops of a guest's is counted once, by cause, and charged to no neighbour."""

import json
import shlex
from collections import Counter
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import pytest

from bridging import Bridge, Frame, batch, nft_chain, read
from vifs import Backend, changed, switched_off
from xenio_agent import outside
from xenio_lab.errors import DeadlineError

FRAMES = 20
LONG = 1400
OUTSIDE = SimpleNamespace(mac=outside.MAC, address=outside.ADDRESS)
VIF_MAC = "fe:ff:ff:ff:ff:ff"
# Each matches the tests' frames alone, so that other traffic leaves the counts exact.
NFT_DROP = "udp dport 9 drop"
TC_MATCH = "protocol ip u32 match ip protocol 17 0xff match ip dport 9 0xffff"
FULL_QUEUE = ["parent 1:3 pfifo limit 0"]
SLOW_CODEL = [
    "parent 1:3 handle 2: tbf rate 1mbit burst 3000 limit 3000",
    "parent 2:1 handle 3: fq_codel",
]


def send(machine, frame, count=FRAMES, offloads=b""):
    """Send copies of a raw frame. `offloads` is a virtio_net_hdr."""
    program = f"""
from _socket import *
link = socket(AF_PACKET, SOCK_RAW)
link.setsockopt(263, 15, {len(offloads)})  # SOL_PACKET, PACKET_VNET_HDR
link.bind(("eth0", 0))
for _ in range({count}):
    link.send(bytes.fromhex("{(offloads + frame).hex()}"))
"""
    machine.succeed(f"python3 -IS -c {shlex.quote(program)}")


class Scene:
    """Two guests on xenbr0, and their drops since the last check."""

    def __init__(self, host, web, neighbour):
        self.host, self.web, self.neighbour = host, web, neighbour
        self.vifs = {each.name: Backend(host, each).name for each in (web, neighbour)}
        self.vif = self.vifs[web.name]
        self.dom0_mac = read(host, "/sys/class/net/xenbr0/address")["address"]
        host.succeed("modprobe -a sch_prio sch_tbf sch_ingress cls_u32 act_gact")
        self._before = Counter()

    def begin(self):
        # A frame for an address that the bridge has forgotten would be flooded.
        for each in (self.web, self.neighbour):
            self.host.outside.succeed(f"ping -c 1 -w 30 {each.address}")
        self._before = self.totals()

    def totals(self):
        counts = Counter()
        files = (f'"$(< /sys/class/net/{vif}/xenio_drops)"' for vif in self.vifs.values())
        texts = self.host.succeed("echo " + ",".join(files)).split(",")
        for name, text in zip(self.vifs, texts, strict=True):
            for cause, receive, transmit in map(str.split, text.splitlines()):
                counts[f"{name} receive {cause}"] = int(receive)
                counts[f"{name} transmit {cause}"] = int(transmit)
        return counts

    def risen(self):
        return self.totals() - self._before

    def assert_charged(self, expected):
        """`expected` is by "GUEST DIRECTION CAUSE". Nothing else may have risen."""
        with suppress(DeadlineError):
            self.host.wait_until(lambda: self.risen().total() >= sum(expected.values()), 20)
        risen = self.risen()
        assert dict(risen) == expected
        self._before += risen

    def send_out(self, count=FRAMES, sender=None):
        sender = sender or self.web
        send(sender, Frame(OUTSIDE.mac).pack(sender, 0).ljust(LONG), count)

    def send_in(self, count=FRAMES):
        send(self.host.outside, Frame(self.web.mac).pack(OUTSIDE, 0).ljust(LONG), count)

    def send_across(self):
        send(self.neighbour, Frame(self.web.mac).pack(self.neighbour, 0).ljust(LONG))

    def tc(self, device, top, lines):
        add = batch([f"qdisc add dev {device} {top}", *lines], program="tc")
        return changed(self.host, add, f"tc qdisc del dev {device} {top.split()[0]}")

    def qdiscs(self, device, leaves):
        lines = [f"qdisc add dev {device} {leaf}" for leaf in leaves]
        lines += [f"filter add dev {device} parent 1: {TC_MATCH} flowid 1:3"]
        return self.tc(device, "root handle 1: prio", lines)

    def small_mtu(self, device):
        file = f"/sys/class/net/{device}/mtu"
        return changed(self.host, f"echo 1300 > {file}", f"echo 1500 > {file}")

    def nft(self, family, hook):
        add = f"nft '{nft_chain(hook, NFT_DROP, family)}'"
        return changed(self.host, add, f"nft delete table {family} test")

    def ipv4(self, device, setting):
        file = f"/proc/sys/net/ipv4/conf/{device}/{setting}"
        return changed(self.host, f"echo 1 > {file}", f"echo 0 > {file}")


@pytest.fixture
def scene(host, guest):
    scene = Scene(host, guest("pv"), guest("second"))
    scene.begin()
    return scene


@contextmanager
def stock_paths(host):
    mode = f"{Bridge(host, 'xenbr0').files}/mode"
    with switched_off(host), changed(host, f"echo off > {mode}", f"echo auto > {mode}"):
        yield


def test_healthy_guests_have_none(host, scene):
    def traffic():
        for options in ("", "-R"):
            host.outside.iperf3(scene.web, f"-b 4M -l 16K -n 256K {options}").succeed()
        # Nobody need answer these. dom0 gets a copy of the last two.
        targets = f"{host.address} {scene.neighbour.address} ff02::1%eth0 192.0.2.255"
        scene.web.run(f"for to in {targets}; do ping -b -c 2 -i 0.1 -W 0.3 $to; done")
        host.succeed(f"ping -c 2 -i 0.1 {scene.web.address}")

    traffic()
    with stock_paths(host), host.start("tcpdump -n -i xenbr0 icmp 2>&1") as tcpdump:
        host.wait_until(lambda: "listening on" in tcpdump.out)
        traffic()
    scene.assert_charged({})


def test_a_vifs_qdisc_charges_its_guest_whoever_sent(scene):
    with scene.qdiscs(scene.vif, FULL_QUEUE):
        scene.send_in()
        scene.send_across()
        scene.assert_charged({"pv receive qdisc": 2 * FRAMES})


def test_the_uplinks_qdisc_charges_each_sender(host, scene):
    with scene.qdiscs("eth0", FULL_QUEUE):
        scene.send_out()
        scene.send_out(3, scene.neighbour)
        scene.assert_charged({"pv transmit qdisc": FRAMES, "second transmit qdisc": 3})

        # Linux says that these came from the bridge.
        with scene.ipv4("xenbr0", "forwarding"):
            send(scene.web, Frame(scene.dom0_mac, address=OUTSIDE.address).pack(scene.web, 0))
            scene.assert_charged({"pv transmit qdisc": FRAMES})


@pytest.mark.parametrize("direction", ["receive", "transmit"])
def test_fq_codels_drops_at_dequeue_match_its_own_count(host, scene, direction):
    device, flood = (
        (scene.vif, scene.send_in) if direction == "receive" else ("eth0", scene.send_out)
    )
    frames = 120

    def drained():
        qdiscs = json.loads(host.succeed(f"tc -s -j qdisc show dev {device}"))
        [codel] = (each for each in qdiscs if each["handle"] == "3:")
        return codel["packets"] + codel["drops"] == frames and codel

    with scene.qdiscs(device, SLOW_CODEL):
        flood(frames)
        scene.assert_charged({f"pv {direction} qdisc": host.wait_until(drained)["drops"]})


def test_an_mtu_mismatch_counts_either_way_and_with_xenio_off(host, scene):
    def mismatches():
        with scene.small_mtu(scene.vif):
            scene.send_in()
            scene.assert_charged({"pv receive mtu": FRAMES})
        with scene.small_mtu("eth0"):
            scene.send_out()
            scene.assert_charged({"pv transmit mtu": FRAMES})

    mismatches()
    with stock_paths(host):
        mismatches()

    totals = scene.totals()
    assert host.status()["drops"][scene.vif]["receive"]["mtu"] == totals["pv receive mtu"]
    labels = 'cause="mtu",direction="transmit",domain="pv",vif="0"'
    sample = f"drops_by_cause_total{{{labels}}} {totals['pv transmit mtu']}.0\n"
    assert sample in host.succeed("xenio metrics")


def test_tc_actions_count_as_filters(scene):
    rules = [
        f"filter add dev {scene.vif} {hook} {TC_MATCH} action drop"
        for hook in ("ingress", "egress")
    ]
    with scene.tc(scene.vif, "clsact", rules):
        scene.send_out()
        scene.send_in(3)
        scene.assert_charged({"pv transmit filter": FRAMES, "pv receive filter": 3})


def test_netfilter_charges_a_guest_that_sent_before_one_that_would_receive(scene):
    with scene.nft("bridge", "prerouting"):
        scene.send_out()
        scene.assert_charged({"pv transmit filter": FRAMES})
    with scene.nft("bridge", "forward"):
        scene.send_across()
        scene.send_in(3)
        scene.assert_charged({"second transmit filter": FRAMES, "pv receive filter": 3})


def test_a_routed_vif_is_charged_both_ways(host, scene):
    vif, beyond = scene.vif, Frame(scene.dom0_mac)
    forger = SimpleNamespace(mac=scene.web.mac, address="203.0.113.7")
    route = f"route add {beyond.address} dev {vif}"
    undo = [f"route del {beyond.address}", f"link set {vif} master xenbr0"]
    with (
        changed(host, batch([f"link set {vif} nomaster", route]), batch(undo)),
        scene.ipv4(vif, "forwarding"),
        scene.ipv4(vif, "rp_filter"),
        scene.ipv4("xenbr0", "forwarding"),
        scene.nft("ip", "forward"),
    ):
        send(scene.web, Frame(VIF_MAC, address=OUTSIDE.address).pack(forger, 0))
        send(host.outside, beyond.pack(OUTSIDE, 0), 3)
        scene.assert_charged({"pv transmit route": FRAMES, "pv receive filter": 3})


def test_a_full_socket_in_dom0_charges_the_sender(host, scene):
    program = """
from _socket import *
from time import sleep
unread = socket(AF_INET, SOCK_DGRAM)
unread.setsockopt(SOL_SOCKET, SO_RCVBUF, 1)
unread.bind(("", 9))
print("bound", flush=True)
sleep(600)
"""
    with host.start(f"python3 -IS -c {shlex.quote(program)}") as server:
        host.wait_until(lambda: "bound" in server.out)
        send(scene.web, Frame(scene.dom0_mac, address=host.address).pack(scene.web, 0))
        scene.web.succeed(f"ping -c 1 {host.address}")  # follows them through the ring
        dropped = int(host.succeed("grep ' 00000000:0009 ' /proc/net/udp").split()[-1])
        scene.assert_charged({"pv transmit socket": dropped})


def test_bad_frames_charge_their_sender(scene):
    frame = Frame(OUTSIDE.mac).pack(scene.web, 0)
    # It asks for a checksum at UDP's place, in an IP protocol that has none.
    unknown_protocol = frame[:23] + bytes([253]) + frame[24:]
    send(scene.web, unknown_protocol, offloads=bytes.fromhex("0100 0000 0000 2200 0600"))
    no_source = frame[:6] + bytes(6) + frame[12:]
    send(scene.web, no_source, 3)
    scene.assert_charged({"pv transmit malformed": FRAMES, "pv transmit other": 3})


def test_a_paused_guests_drops_match_netbacks_statistics(host, scene):
    def statistics():
        files = read(host, f"/sys/class/net/{scene.vif}/statistics/?x_dropped")
        return Counter({name: int(count) for name, count in files.items()})

    before = statistics()
    with changed(host, "xl pause pv", "xl unpause pv"):
        scene.send_in(800)
        # The queue overflows at once, and what is in it expires after ten seconds.
        host.wait_until(lambda: (statistics() - before).keys() == {"tx_dropped", "rx_dropped"})
    host.outside.succeed(f"ping -c 1 -w 30 {scene.web.address}")
    risen = scene.risen()
    assert risen["pv receive ring"] == (statistics() - before).total()
    assert set(risen) <= {"pv receive ring", "pv receive qdisc"}
