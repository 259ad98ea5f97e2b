"""The bridge's fast path forwards what the stock bridge would, and nothing else."""

import pytest

from bridging import BROADCAST, Frame, Network, batch


@pytest.fixture
def net(host):
    with Network(host) as network:
        yield network


class TestForwarding:
    def test_known_unicast_goes_fast_unless_the_mode_is_off(self, net):
        assert net.mode() == "auto"
        flooded = net.sent_to(net.carol.port)
        with net.counting() as frames:
            assert net.alice.ping(net.bob.address) == 5
        assert frames == {"fast": 10}
        assert net.sent_to(net.carol.port) == flooded

        net.set_mode("off")
        with net.counting() as frames:
            assert net.alice.ping(net.bob.address) == 5
        assert frames == {}

        net.set_mode("auto")
        with net.counting() as frames:
            assert net.alice.ping(net.bob.address) == 5
        assert frames == {"fast": 10}

    def test_ipv6_goes_fast(self, net):
        for each in (net.alice, net.bob):
            each.succeed(f"ip address add {each.address6}/64 dev eth0 nodad")
        net.host.wait_until(lambda: net.alice.ping(net.bob.address6, count=1))
        with net.counting() as frames:
            assert net.alice.ping(net.bob.address6) == 5
        assert frames["fast"] >= 10  # neighbour discovery may add to it

    def test_frames_to_two_destinations_in_turn_each_reach_their_own(self, net):
        net.alice.ping(net.carol.address, count=1)
        with net.alice.stream_to(net.bob):
            net.wait_for("fast")
            with net.counting() as frames:
                assert net.alice.ping(net.carol.address, count=20) == 20
        assert set(frames) == {"fast"}

    @pytest.mark.full
    def test_unusual_frames_get_the_stock_treatment(self, net):
        alice, bob = net.alice, net.bob
        # source, destination, protocol; the reason; frames that reach Bob and Carol
        cases = [
            (alice.mac, bob.mac, "0800", "fast", [1, 0]),
            (alice.mac, bob.mac, "88b5", "slow_protocol", [1, 0]),
            (alice.mac, "ff:ff:ff:ff:ff:ff", "0800", "slow_multicast", [1, 1]),
            (alice.mac, "02:00:00:00:00:99", "0800", "slow_unknown", [1, 1]),
            (alice.mac, "00:00:00:00:00:00", "0800", "slow_unknown", [1, 1]),
            (alice.mac, "02:00:00:00:00:fe", "0800", "slow_local", [0, 0]),
            (alice.mac, alice.mac, "0800", "slow_same_port", [0, 0]),
            ("00:00:00:00:00:00", bob.mac, "0800", "slow_source", [0, 0]),
            ("03:00:00:00:00:01", bob.mac, "0800", "slow_source", [0, 0]),
            ("02:00:00:00:00:fe", bob.mac, "0800", "slow_source", [1, 0]),
        ]
        sent = [net.sent_to("bob"), net.sent_to("carol")]
        for source, destination, protocol, reason, copies in cases:
            with net.counting() as frames:
                alice.send([source], destination, protocol)
            before, sent = sent, [net.sent_to("bob"), net.sent_to("carol")]
            arrived = [now - then for now, then in zip(sent, before, strict=True)]
            assert (frames, arrived) == ({reason: 1}, copies), f"{source} to {destination}"

    @pytest.mark.full
    def test_shared_buffers_take_the_slow_path(self, net):
        # pktgen divides by the time that it took, and oopses if the clock has stood still.
        settings = ["xmit_mode netif_receive", "count 5", "delay 10000000", "dst 198.51.100.99"]
        settings += [f"src_mac {net.alice.mac}", f"dst_mac {net.bob.mac}"]
        before = net.sent_to("bob")
        with net.counting() as frames:
            net.host.succeed(
                "modprobe pktgen; cd /proc/net/pktgen; echo add_device alice > kpktgend_0; "
                + "".join(f"echo {setting} > alice; " for setting in settings)
                + "echo start > pgctrl; cd /; rmmod pktgen"
            )
        assert frames == {"slow_skb": 5}
        assert net.sent_to("bob") == before + 5

    @pytest.mark.full
    def test_features_that_the_fast_path_lacks_still_forward(self, net):
        bridge, port = f"ip link set {net.name}", "bridge link set dev bob"
        cases = [
            (f"{bridge} promisc", "on", "off", "slow_promisc"),
            ("bridge link set dev carol neigh_suppress", "on", "off", "slow_bridge"),
            (f"{port} hairpin", "on", "off", "slow_port"),
            (f"{port} locked", "on", "off", "slow_port"),
        ]
        for setting, on, off, reason in cases:
            net.host.succeed(f"{setting} {on}")
            with net.counting() as frames:
                assert net.alice.ping(net.bob.address, count=2) == 2, setting
            assert frames == {reason: 4}, setting
            net.host.succeed(f"{setting} {off}")
        with net.counting() as frames:
            net.alice.ping(net.bob.address)
        assert frames == {"fast": 10}

    def test_the_mtu_is_where_the_stock_bridge_has_it(self, net):
        # Bob's own end stays wide, so only the bridge can be what drops a frame.
        net.host.succeed("ip link set bob mtu 1000")
        largest = 1000 + 4 - 28  # the bridge allows for a VLAN tag; IP and ICMP take 28
        for mode, fits, too_big in (("off", {}, {}), ("auto", {"fast": 1}, {"slow_mtu": 1})):
            net.set_mode(mode)
            for size, counted, copies in ((largest, fits, 1), (largest + 1, too_big, 0)):
                before = net.sent_to("bob")
                with net.counting() as frames:
                    net.alice.ping(net.bob.address, count=1, options=f"-s {size}")
                assert net.sent_to("bob") - before == copies
                assert set(frames) == set(counted)


class TestLearning:
    def test_a_busy_address_stays_and_a_quiet_one_ages_out(self, net):
        with net.alice.stream_to(net.bob):
            net.wait_for("fast")
            net.alice.ping(net.carol.address, count=1)
            with net.counting() as frames:
                net.host.succeed(f"ip link set {net.name} type bridge ageing_time 300")
                net.host.wait_until(lambda: not net.port_of(net.carol))
                net.wait_for("fast", frames=100)
            assert set(frames) == {"fast"}
            assert (net.port_of(net.alice), net.port_of(net.bob)) == ("alice", "bob")

        net.host.wait_until(lambda: not net.port_of(net.bob))
        with net.counting() as frames:
            assert net.alice.ping(net.bob.address) == 5
        assert frames == {"slow_unknown": 1, "slow_source": 1, "fast": 8}

    @pytest.mark.full
    def test_without_ageing_time_the_bridge_is_a_hub(self, net):
        net.host.succeed(f"ip link set {net.name} type bridge ageing_time 0")
        net.host.wait_until(lambda: not net.port_of(net.bob))
        before = net.sent_to("carol")
        with net.counting() as frames:
            assert net.alice.ping(net.bob.address) == 5
        assert frames == {"slow_bridge": 10}
        assert net.sent_to("carol") == before + 10

    def test_frames_follow_an_address_that_moves(self, net):
        net.alice.ping(net.bob.address)
        with net.counting() as frames:
            net.carol.send([net.bob.mac] * 2, net.alice.mac)
        assert frames == {"slow_source": 1, "fast": 1}
        assert net.port_of(net.bob) == "carol"

        old, new = net.sent_to("bob"), net.sent_to("carol")
        with net.counting() as frames:
            net.alice.send([net.alice.mac] * 5, net.bob.mac)
        assert frames == {"fast": 5}
        assert (net.sent_to("bob"), net.sent_to("carol")) == (old, new + 5)

    def test_a_stream_follows_an_address_that_moves(self, net):
        # An answer from Bob would move his address back.
        net.bob.succeed("sysctl -qw net.ipv4.icmp_echo_ignore_all=1")
        with net.alice.stream_to(net.bob):
            net.wait_for("fast")
            net.carol.send([net.bob.mac], net.alice.mac)
            old, new = net.sent_to("bob"), net.sent_to("carol")
            with net.counting() as frames:
                net.wait_for("fast")
            assert set(frames) == {"fast"}
            assert net.sent_to("bob") == old
            assert net.sent_to("carol") > new

    @pytest.mark.full
    def test_a_sticky_address_does_not_move(self, net):
        net.host.succeed(f"bridge fdb replace {net.bob.mac} dev bob master static sticky")
        with net.counting() as frames:
            net.carol.send([net.bob.mac] * 2, net.alice.mac)
            assert net.alice.ping(net.bob.address) == 5
        assert frames == {"slow_source": 2, "fast": 10}

    def test_a_flood_of_addresses_is_forwarded_and_then_forgotten(self, net):
        count = 6000  # more than the table has slots
        sources = f'("0201%08x" % number for number in range({count}))'
        before = net.sent_to("bob")
        with net.counting() as frames:
            net.carol.send(sources, net.bob.mac)
            net.carol.send(sources, net.bob.mac)
            assert net.alice.ping(net.bob.address) == 5
        assert frames == {"slow_source": count, "fast": count + 10}
        assert net.sent_to("bob") == before + 2 * count + 5

        net.host.succeed("ip link set carol type bridge_slave fdb_flush")
        with net.counting() as frames:
            net.carol.send(sources, net.bob.mac)
        assert frames == {"slow_source": count}


class TestPorts:
    def test_an_isolated_port_goes_fast_except_to_another(self, net):
        net.carol.ping(net.alice.address, count=1)
        net.host.succeed(
            "bridge link set dev alice isolated on; bridge link set dev bob isolated on"
        )
        expected = {Frame(net.bob.mac): "", Frame(net.carol.mac): "carol", Frame(net.mac): "dom0"}
        with net.counting("local_fast") as frames:
            net.assert_delivers(net.alice, expected)
            net.assert_delivers(net.carol, {Frame(net.alice.mac): "alice"})
        assert frames == {"fast": 2, "slow_port": 1, "slow_local": 1, "local_fast": 1}
        net.set_mode("off")
        net.assert_delivers(net.alice, expected, "off")

    def test_a_port_with_learning_off_goes_fast_and_teaches_nothing(self, net):
        net.host.succeed("bridge link set dev carol learning off")
        expected = {Frame(net.bob.mac): "bob", Frame(net.mac): "dom0"}
        for mode, counted in (
            ("auto", {"fast": 2, "slow_local": 1, "local_fast": 1, "slow_source": 2}),
            ("off", {}),
        ):
            net.set_mode(mode)
            before = net.sent_to("bob")
            with net.counting("local_fast") as frames:
                net.assert_delivers(net.carol, expected, mode)
                net.carol.send([net.alice.mac, "00:00:00:00:00:00", BROADCAST], net.bob.mac)
            assert frames == counted and net.sent_to("bob") == before + 2
            assert (net.port_of(net.carol), net.port_of(net.alice)) == (None, "alice")

        net.set_mode("auto")
        net.host.succeed(f"bridge fdb add {net.carol.mac} dev carol master static")
        with net.counting() as frames:
            assert net.alice.ping(net.carol.address) == 5
        assert frames == {"fast": 10}

    def test_a_port_closed_mid_stream_passes_nothing(self, net):
        port = "bridge link set dev"
        forget = "ip link set alice type bridge_slave fdb_flush"
        cases = [
            (f"{port} alice isolated on; {port} bob isolated on", "isolated off"),
            # Without STP, the bridge reopens a port that is set to blocking. These stay closed.
            (f"{port} bob state disabled", "state forwarding"),
            (f"{port} alice state listening", "state forwarding"),
            (f"{port} bob state listening", "state forwarding"),
            (f"{port} bob state learning", "state forwarding"),
            (f"{port} alice locked on; {forget}", "locked off"),
        ]
        with net.alice.stream_to(net.bob):
            for close, reopen in cases:
                net.wait_for("fast")
                net.host.succeed(close)
                net.assert_cut_off("bob", close, "slow_port")
                net.host.succeed(f"{port} alice {reopen}; {port} bob {reopen}")
            net.wait_for("fast")

    @pytest.mark.full
    def test_a_backup_port_takes_over(self, net):
        net.host.succeed(
            f"bridge fdb replace {net.bob.mac} dev bob master static; "
            "bridge link set dev bob backup_port carol"
        )
        with net.counting() as frames:
            assert net.alice.ping(net.bob.address) == 5
        assert frames == {"slow_port": 5, "fast": 5}

        net.bob.succeed("ip link set eth0 down")
        before = net.sent_to("carol")
        net.alice.send([net.alice.mac] * 5, net.bob.mac)
        assert net.sent_to("carol") == before + 5

    def test_ports_and_the_bridge_can_go_under_traffic(self, net):
        with net.alice.stream_to(net.bob), net.carol.stream_to(net.bob):
            net.wait_for("fast")
            net.host.succeed("ip link set bob nomaster")
            net.assert_cut_off("bob", "a removed port", "slow_unknown")

            net.host.succeed(batch(["link set bob nomaster", "link set bob master br-test"] * 10))
            net.wait_for("fast")

            net.host.succeed("ip link del bob")
            with net.counting() as frames:
                net.wait_for("slow_unknown")
            assert set(frames) == {"slow_unknown"}

        with net.alice.stream_to(net.carol):
            net.wait_for("fast")
            net.host.succeed(f"ip link del {net.name}; test ! -e {net.files}")
            assert net.alice.ping(net.carol.address) == 0
