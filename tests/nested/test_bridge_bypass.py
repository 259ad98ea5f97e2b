"""In bypass, every forwarded frame skips netfilter, and none of dom0's does."""

import pytest

from bridging import (
    BROADCAST,
    MULTICAST,
    UNKNOWN,
    Frame,
    Network,
    batch,
    br_netfilter,
    nft_chain,
    set_rules,
)

DOCKERS_POLICY = "iptables-nft -P FORWARD DROP"
LARGE_BROADCAST = """
from _socket import *
udp = socket(AF_INET, SOCK_DGRAM)
udp.setsockopt(SOL_SOCKET, SO_BROADCAST, 1)
udp.sendto(bytes(3000), ("198.51.100.255", 9))
"""


@pytest.fixture
def net(host):
    with Network(host) as network, br_netfilter(host):
        network.set_mode("bypass")
        yield network


def without_dom0(expected):
    return {frame: places.removesuffix("dom0").strip() for frame, places in expected.items()}


class TestForwardedFrames:
    def test_a_firewall_lets_pings_through_until_the_mode_is_auto_again(self, net):
        net.host.succeed(f"{DOCKERS_POLICY}; ebtables-nft -A FORWARD -j DROP")
        net.host.succeed(
            batch(f"link set {port} type bridge_slave fdb_flush" for port in ("alice", "bob"))
        )
        with net.counting("bypassed") as frames:
            assert net.alice.ping(net.bob.address) == 5
        assert frames == {"slow_unknown": 1, "slow_source": 1, "bypassed": 2, "fast": 8}

        net.host.succeed("nft delete table bridge filter")
        with net.alice.stream_to(net.bob):
            net.wait_for("fast")
            net.set_mode("auto")
            net.assert_cut_off("bob", "back in auto", "slow_netfilter")

        net.set_mode("off")
        assert net.alice.ping(net.bob.address, count=2) == 0

    def test_every_kind_of_frame_skips_every_hook(self, net):
        hooks = ("prerouting", "forward", "postrouting")
        set_rules(net.host, *(nft_chain(hook, "drop") for hook in hooks))
        net.host.succeed(DOCKERS_POLICY)
        expected = {
            Frame(net.bob.mac): "bob",
            Frame(net.bob.mac, tag="8100000a"): "bob:8100000a",
            Frame(net.bob.mac, protocol="88b5"): "bob",
            Frame(UNKNOWN): "bob carol",
            Frame(MULTICAST): "bob carol",
            Frame(BROADCAST): "bob carol",
            Frame(BROADCAST, protocol="0806"): "bob carol",
        }
        with net.counting("bypassed") as frames:
            net.assert_delivers(net.alice, expected)
        assert (frames["fast"], frames["bypassed"]) == (2, 5)

        net.host.succeed("bridge link set dev alice hairpin on")
        turned = {Frame(net.alice.mac): "alice", Frame(BROADCAST): "alice bob carol"}
        with net.counting("bypassed") as frames:
            net.assert_delivers(net.alice, {Frame(net.bob.mac): "bob", **turned})
        assert frames == {"slow_port": 3, "bypassed": 3}

        net.set_mode("auto")
        net.assert_delivers(net.alice, dict.fromkeys(expected, ""))

    @pytest.mark.full
    def test_without_a_prerouting_hook_dom0_gets_its_copy_directly(self, host):
        with Network(host) as net:
            net.set_mode("bypass")
            try:
                set_rules(host, nft_chain("forward", "drop"))
                net.assert_delivers(net.alice, {Frame(BROADCAST): "bob carol dom0"})
                set_rules(host, nft_chain("forward", "drop"), nft_chain("input", "drop"))
                net.assert_delivers(net.alice, {Frame(BROADCAST): "bob carol"})
            finally:
                set_rules(host)


class TestDom0sFrames:
    def test_what_dom0_receives_is_filtered_and_is_not_forwarded_twice(self, net):
        # br_netfilter ignores tagged frames, so it must see these before they get the PVID.
        net.host.succeed(f"ip link set {net.name} promisc on type bridge vlan_filtering 1")
        expected = {
            Frame(net.mac): "dom0",
            Frame(BROADCAST): "bob carol dom0",
            Frame(MULTICAST): "bob carol dom0",
            Frame(UNKNOWN): "bob carol dom0",
            Frame(BROADCAST, tag="8100000a"): "",
        }
        with net.counting("bypassed") as frames:
            net.assert_delivers(net.alice, expected)
        assert frames["bypassed"] == 4

        # dom0 listens ahead of its IP stack, so only br_netfilter can apply the last of these.
        for hook, family in (("prerouting", "bridge"), ("input", "bridge"), ("prerouting", "ip")):
            set_rules(net.host, nft_chain(hook, "drop", family))
            net.assert_delivers(net.alice, without_dom0(expected), f"{family} {hook}")

    def test_what_dom0_sends_is_filtered(self, net):
        expected = {Frame(net.bob.mac): "bob", Frame(BROADCAST): "alice bob carol"}
        net.assert_delivers(net, expected)
        for hook in ("output", "postrouting"):
            set_rules(net.host, nft_chain(hook, "drop"))
            net.assert_delivers(net, dict.fromkeys(expected, ""), hook)

    def test_published_ports_work_and_are_filtered(self, net):
        # Carol becomes a container behind dom0. Bob's port is published from the same bridge.
        container = "203.0.113.3"
        lines = ["link set carol nomaster", "address add 203.0.113.1/24 dev carol"]
        lines += [f"neigh add {container} lladdr {net.carol.mac} dev carol"]
        net.host.succeed(f"{batch(lines)}; echo 1 > /proc/sys/net/ipv4/conf/{net.name}/forwarding")
        rules = f"udp dport 80 dnat to {container}; udp dport 81 dnat to {net.bob.address}"
        published = nft_chain("prerouting", rules, "ip", "nat")
        routed = Frame(net.mac, address=net.address, port=80)
        bridged = Frame(net.mac, address=net.address, port=81)
        # Bob has had this one already when the rule turns dom0's copy towards him.
        copied = Frame(BROADCAST, address=net.address, port=81)

        set_rules(net.host, published)
        net.assert_delivers(net.alice, {routed: "carol dom0", bridged: "bob", copied: "bob"})

        # Conntrack joins dom0's copies of the three fragments, and the result is still a copy.
        before = net.sent_to("bob")
        net.alice.succeed(f"python3 -IS -c '{LARGE_BROADCAST}'")
        assert net.sent_to("bob") == before + 3

        net.host.succeed(DOCKERS_POLICY)
        net.assert_delivers(net.alice, {routed: "dom0", bridged: "", copied: "bob"})

    @pytest.mark.full
    def test_ebtables_can_divert_only_what_dom0_would_get(self, net):
        frames = [Frame(net.bob.mac), Frame(BROADCAST), Frame(net.mac)]
        # A brouted frame goes up from its port, so the bridge device does not get it.
        cases = [
            ("nat", "PREROUTING -j redirect", "dom0", ["bob", "bob carol dom0", "dom0"]),
            ("broute", "BROUTING -j DROP", "", ["bob", "bob carol", ""]),
        ]
        for table, rule, in_auto, in_bypass in cases:
            ebtables = f"ebtables-legacy -t {table}"
            net.host.succeed(f"{ebtables} -A {rule}")
            try:
                net.set_mode("auto")
                net.assert_delivers(net.alice, dict.fromkeys(frames, in_auto), rule)
                net.set_mode("bypass")
                net.assert_delivers(net.alice, dict(zip(frames, in_bypass, strict=True)), rule)
            finally:
                net.host.succeed(f"{ebtables} -F; rmmod ebtable_{table}")
