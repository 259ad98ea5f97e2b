"""On a bridge that filters VLANs, the short paths tag, count and refuse as the stock one does."""

import re

import pytest

import echo
from bridging import Frame, Network, batch, nft_chain, set_rules
from vifs import ECHO


@pytest.fixture
def net(host):
    """Alice and Bob have VLAN 10 untagged, and Carol tagged. Only Alice has VLAN 30."""
    with Network(host) as network:
        lines = [f"vlan add dev {port} vid 10 pvid untagged" for port in ("alice", "bob")]
        lines += [f"vlan add dev {port} vid 20" for port in ("alice", "bob")]
        lines += ["vlan add dev alice vid 30", "vlan add dev carol vid 10"]
        lines += ["vlan add dev carol vid 20 untagged"]
        lines += [f"vlan add dev {network.name} vid 10 pvid untagged self"]
        lines += [f"vlan add dev {network.name} vid 20 self"]
        host.succeed(
            f"ip link set {network.name} type bridge vlan_filtering 1; "
            + batch(lines, program="bridge")
        )
        yield network


def make_known(net):
    lines = [
        f"fdb add {each.mac} dev {each.port} vlan {vid} master static"
        for each in net.stations
        for vid in (10, 20)
    ]
    net.host.succeed(batch(lines, program="bridge"))


def statistics(net):
    """Bytes and packets, in and out, of each port's VLANs."""
    shown = net.host.succeed("bridge -statistics vlan show")
    return [int(count) for count in re.findall(r"(\d+) (?:bytes|packets)", shown)]


def from_alice(net):
    """Frames, who gets them, and what they add to the counters."""
    bob, carol = net.bob.mac, net.carol.mac
    expected = {
        Frame(bob): "bob",
        Frame(carol): "carol:8100000a",
        Frame(bob, tag="8100000a"): "bob",
        Frame(bob, tag="8100a014"): "bob:8100a014",
        Frame(carol, tag="81000014"): "carol",
        Frame(carol, tag="8100a000"): "carol:8100a00a",  # only a priority
        Frame(net.mac): "dom0",
        Frame(net.mac, tag="81000014"): "dom0:81000014",
        Frame(net.mac, tag="81000028"): "",
        Frame(bob, tag="8100001e"): "",
        Frame(bob, tag="81000028"): "",
        Frame(bob, tag="81000fff"): "",
        Frame(bob, tag="88a80014"): "bob:88a80014",  # the other protocol's tag is payload
        Frame(carol, tag="88a8e014"): "carol:8100000a",
        Frame(net.mac, tag="88a80014"): "dom0:88a80014",
        Frame(bob, tag="8100001481000063"): "bob:81000014",
        Frame(carol, tag="8100001481000063"): "carol:81000063",
        Frame(bob, tag="8100001e81000014"): "",
    }
    return expected, {
        "fast": 10,
        "slow_local": 4,
        "local_fast": 3,
        "slow_unknown": 2,
        "slow_vlan": 2,
    }


class TestVlans:
    def test_frames_are_tagged_and_counted_as_on_stock(self, net):
        make_known(net)
        expected, counted = from_alice(net)
        with net.counting("local_fast") as frames:
            net.assert_delivers(net.alice, expected)
        assert frames == counted

        net.host.succeed(f"ip link set {net.name} type bridge vlan_stats_enabled 1")
        with net.counting("local_fast") as frames:
            net.assert_delivers(net.alice, expected, "with statistics")
        assert frames == counted
        once = statistics(net)
        assert any(once)

        net.set_mode("off")
        net.assert_delivers(net.alice, expected, "off")
        assert statistics(net) == [2 * count for count in once]

    @pytest.mark.parametrize("filtering", [0, 1])
    def test_a_stream_crosses_a_provider_bridge_with_two_tags(self, net, filtering):
        """Alice's own tag is inside VLAN 10. Its checksums and segments are left to offloads."""
        bridge = (
            f"ip link set {net.name} type bridge vlan_protocol 802.1ad vlan_filtering {filtering}"
        )
        net.host.succeed(f"modprobe 8021q; {bridge}")
        for number, each in enumerate((net.alice, net.carol), 1):
            pushes = filtering and each is net.alice  # the bridge adds the outer tag
            lines = [] if pushes else ["link add link eth0 outer up type vlan proto 802.1ad id 10"]
            lines += [f"link add link {'eth0' if pushes else 'outer'} inner up type vlan id 99"]
            each.succeed(batch([*lines, f"address add 203.0.113.{number}/24 dev inner"]))
        with net.host.start(net.carol.command(ECHO)):
            net.host.wait_until(lambda: f":{echo.PORT} " in net.carol.succeed("ss -Htln"))
            for mode in ("off", "auto"):
                net.set_mode(mode)
                with net.counting() as frames:
                    assert net.alice.succeed(f"{ECHO} 203.0.113.2").strip() == "intact"
        assert frames["fast"] > 0.95 * frames.total() > 50, frames

    def test_a_vlan_change_mid_stream_applies_at_once(self, net):
        restore = "add dev {} vid 10 pvid untagged"
        reopen = "set dev {} vid 10 state forwarding"
        cases = [
            ("del dev bob vid 10", restore.format("bob")),
            ("del dev alice vid 10", restore.format("alice")),
            ("add dev alice vid 30 pvid untagged", restore.format("alice")),
            ("set dev bob vid 10 state blocking", reopen.format("bob")),
            ("set dev alice vid 10 state learning", reopen.format("alice")),
        ]
        with net.alice.stream_to(net.bob):
            for change, undo in cases:
                net.wait_for("fast")
                net.host.succeed(f"bridge vlan {change}")
                net.assert_cut_off("bob", change)
                net.host.succeed(f"bridge vlan {undo}")
            net.wait_for("fast")

    @pytest.mark.full
    def test_bypass_skips_filters_but_not_vlans(self, net):
        make_known(net)
        expected, counted = from_alice(net)
        net.set_mode("bypass")
        to_dom0 = f"ether daddr != {net.mac} drop"
        try:
            set_rules(net.host, nft_chain("prerouting", to_dom0), nft_chain("forward", "drop"))
            with net.counting("local_fast") as frames:
                net.assert_delivers(net.alice, expected)
        finally:
            set_rules(net.host)
        assert frames == counted
