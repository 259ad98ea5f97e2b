"""The bridge's fast path forwards what the stock bridge would, and nothing else.

Most tests use a bridge of their own in dom0, between network namespaces that send nothing
unasked. Its counters are therefore exact.
"""

import shlex
import shutil
from collections import Counter
from contextlib import contextmanager

import pytest

from xenio_build import linux, modules
from xenio_lab import Host, Options

PARAMETER = "/sys/module/bridge/parameters/xenio_mode"
KERNELS = [
    pytest.param({}, id="6.1"),
    pytest.param({"kernel": "6.12"}, id="6.12", marks=pytest.mark.full),
]

on_each_kernel = pytest.mark.parametrize("host", KERNELS, indirect=True)


def read(host, pattern):
    """One-word files by name. It starts no program, since each is slow under emulation."""
    script = f'for file in {pattern}; do read word < "$file"; echo "${{file##*/}} $word"; done'
    return dict(map(str.split, host.succeed(script).splitlines()))


def batch(lines, options=""):
    return f"ip {options} -batch - <<< {shlex.quote(chr(10).join(lines))}"


class Bridge:
    def __init__(self, host, name):
        self.host = host
        self.name = name
        self.files = f"/sys/class/net/{name}/xenio"

    def mode(self):
        return read(self.host, f"{self.files}/mode")["mode"]

    def set_mode(self, mode):
        self.host.succeed(f"echo {mode} > {self.files}/mode")

    def counters(self):
        files = read(self.host, f"{self.files}/{{fast,slow_*}}")
        return Counter({name: int(count) for name, count in files.items()})

    @contextmanager
    def counting(self):
        """At the end, holds the counters that rose meanwhile."""
        before, risen = self.counters(), Counter()
        yield risen
        risen.update(self.counters() - before)

    def wait_for(self, counter, frames=10):
        goal = self.counters()[counter] + frames
        self.host.wait_until(lambda: self.counters()[counter] >= goal)

    def sent_to(self, port):
        return int(read(self.host, f"/sys/class/net/{port}/statistics/tx_packets")["tx_packets"])

    def port_of(self, station):
        rows = map(str.split, self.host.succeed(f"bridge fdb show br {self.name}").splitlines())
        return next((row[2] for row in rows if row[0] == station.mac), None)


class Station:
    """A network namespace. `port` is the bridge's end of its veth pair."""

    def __init__(self, host, name, number):
        self.host = host
        self.name = self.port = name
        self.mac = f"02:00:00:00:00:{number:02x}"
        self.address = f"198.51.100.{number}"
        self.address6 = f"2001:db8::{number}"

    def command(self, command):
        return f"nsenter --net=/run/netns/{self.name} {command}"

    def succeed(self, command):
        return self.host.succeed(self.command(command))

    def ping(self, address, count=5, options=""):
        """How many pings were answered."""
        command = self.command(f"ping -nq -i 0.01 -W 0.5 -c {count} {options} {address}")
        return int(self.host.run(command).out.split(" received")[0].split()[-1])

    def stream_to(self, other):
        return self.host.start(self.command(f"ping -nq -i 0.01 {other.address}"))

    def send(self, sources, destination, protocol="0800"):
        """Send a raw frame from each MAC address in `sources`, a Python expression."""
        program = f"""
from _socket import *
link = socket(AF_PACKET, SOCK_RAW)
link.bind(("eth0", 0))
for source in {sources}:
    link.send(bytes.fromhex(("{destination}" + source).replace(":", "") + "{protocol}") + bytes(46))
"""
        self.succeed(f"python3 -IS -c {shlex.quote(program)}")


class Network(Bridge):
    """Alice, Bob and Carol on one bridge, which has heard from Alice and Bob."""

    def __init__(self, host):
        super().__init__(host, "br-test")
        names = ("alice", "bob", "carol")
        self.stations = [Station(host, name, number) for number, name in enumerate(names, 1)]
        self.alice, self.bob, self.carol = self.stations

    def create(self):
        lines = [
            f"link add {self.name} address 02:00:00:00:00:fe type bridge mcast_snooping 0",
            # Even with STP off, this timer would open a port that a test has closed.
            f"link set {self.name} type bridge forward_delay 0",
            f"link set {self.name} addrgenmode none",
            f"link set {self.name} up",
        ]
        for each in self.stations:
            lines += [
                f"netns add {each.name}",
                f"link add {each.port} type veth peer eth0 address {each.mac} netns {each.name}",
                f"link set {each.port} addrgenmode none",
                f"link set {each.port} master {self.name} up",
            ]
        commands = [batch(lines)]
        for each in self.stations:
            lines = ["link set eth0 addrgenmode none", "link set eth0 up"]
            lines += [f"address add {each.address}/24 dev eth0"]
            lines += [f"neigh add {to.address} lladdr {to.mac} dev eth0" for to in self.stations]
            commands.append(each.command(batch(lines)))
        self.host.succeed("; ".join(commands))
        self.host.wait_until(lambda: self.alice.ping(self.bob.address, count=1))

    def destroy(self):
        """Whatever a test has left of it."""
        lines = [f"link del {self.name}"]
        lines += [f"{kind} del {each.name}" for each in self.stations for kind in ("link", "netns")]
        self.host.run(batch(lines, "-force"))


@pytest.fixture
def net(host):
    network = Network(host)
    try:
        network.create()
        yield network
    finally:
        network.destroy()


@on_each_kernel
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
        settings = ["xmit_mode netif_receive", "count 5", "dst 198.51.100.99"]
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
            (f"{bridge} type bridge vlan_filtering", "1", "0", "slow_vlan"),
            (f"{bridge} promisc", "on", "off", "slow_promisc"),
            ("bridge link set dev carol neigh_suppress", "on", "off", "slow_bridge"),
            (f"{port} hairpin", "on", "off", "slow_port"),
            (f"{port} learning", "off", "on", "slow_port"),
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


def assert_filter_stops_the_stream(bridge, port, add, remove):
    bridge.wait_for("fast")
    bridge.host.succeed(add)
    try:
        bridge.wait_for("slow_netfilter", frames=1)
        delivered = bridge.sent_to(port)
        with bridge.counting() as frames:
            bridge.wait_for("slow_netfilter")
        assert bridge.sent_to(port) == delivered, add
        assert set(frames) == {"slow_netfilter"}, add
    finally:
        bridge.host.succeed(remove)
    bridge.wait_for("fast")
    assert bridge.sent_to(port) > delivered


def nft_drop(hook):
    chain = f"chain c {{ type filter hook {hook} priority 0; drop; }}"
    return f"nft 'table bridge test {{ {chain}; }}'", "nft delete table bridge test"


FILTERS = [
    nft_drop("prerouting"),
    nft_drop("forward"),
    nft_drop("postrouting"),
    ("ebtables-legacy -A FORWARD -i alice -j DROP", "ebtables-legacy -F; rmmod ebtable_filter"),
    (
        "modprobe br_netfilter; iptables-nft -A FORWARD -m physdev --physdev-in alice -j DROP",
        "nft delete table ip filter; rmmod br_netfilter",
    ),
]


@on_each_kernel
class TestFilters:
    def test_nft_rule_added_mid_stream_cuts_off_a_guest(self, host, guest):
        web = guest("pv")
        with host.outside.stream_to(web, "-u -b 1M"):
            assert_filter_stops_the_stream(
                Bridge(host, "xenbr0"), f"vif{web.domid()}.0", *nft_drop("forward")
            )

    def test_each_kind_of_rule_stops_a_stream_until_it_is_removed(self, net):
        with net.alice.stream_to(net.bob):
            for add, remove in FILTERS:
                assert_filter_stops_the_stream(net, net.bob.port, add, remove)

    @pytest.mark.full
    def test_rules_that_cannot_see_forwarded_frames_leave_them_fast(self, net):
        elsewhere, _ = nft_drop("forward")
        add, remove = nft_drop("input")
        net.carol.succeed(elsewhere)
        net.host.succeed(add)
        with net.counting() as frames:
            answered = net.alice.ping(net.bob.address)
        net.host.succeed(remove)
        assert (answered, frames) == (5, {"fast": 10})


@on_each_kernel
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


@on_each_kernel
class TestPorts:
    def test_a_port_closed_mid_stream_passes_nothing(self, net):
        port = "bridge link set dev"
        forget = "ip link set alice type bridge_slave fdb_flush"
        cases = [
            (f"{port} alice isolated on; {port} bob isolated on", "isolated off"),
            (f"{port} alice state listening", "state forwarding"),
            (f"{port} bob state listening", "state forwarding"),
            (f"{port} bob state learning", "state forwarding"),
            (f"{port} alice locked on; {forget}", "locked off"),
        ]
        with net.alice.stream_to(net.bob):
            for close, reopen in cases:
                net.wait_for("fast")
                net.host.succeed(close)
                net.wait_for("slow_port", frames=1)
                delivered = net.sent_to("bob")
                net.wait_for("slow_port")
                assert net.sent_to("bob") == delivered, close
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


@on_each_kernel
class TestSettings:
    def test_bad_modes_are_refused(self, host):
        bridge = Bridge(host, "xenbr0")
        for file in (f"{bridge.files}/mode", PARAMETER):
            for word in ("", "on", "1", "AUTO", "of", "offf", " off", "off auto", "x" * 5000):
                assert "Invalid argument" in host.fail(f"echo '{word}' > {file}")
            assert host.succeed(f"cat {file}") == "auto\n"
        assert "Permission denied" in host.fail(f"echo 0 > {bridge.files}/fast")

    def test_changing_the_mode_needs_cap_net_admin(self, host):
        bridge = Bridge(host, "xenbr0")
        write = shlex.quote(f"echo off > {bridge.files}/mode")
        error = host.fail(f"setpriv --bounding-set -net_admin bash -c {write}")
        assert "Operation not permitted" in error
        assert bridge.mode() == "auto"

    def test_the_module_parameter_applies_to_new_bridges_alone(self, host):
        host.succeed(f"echo off > {PARAMETER}; brctl addbr br-new; echo auto > {PARAMETER}")
        modes = Bridge(host, "br-new").mode(), Bridge(host, "xenbr0").mode()
        host.succeed("brctl delbr br-new")
        assert modes == ("off", "auto")

    @pytest.mark.full
    def test_a_bridge_keeps_its_mode_through_a_rename_and_a_refused_move(self, net):
        net.set_mode("off")
        net.host.fail(f"ip link set {net.name} netns alice")
        net.host.succeed(f"ip link set {net.name} down; ip link set {net.name} name br-new")
        mode = Bridge(net.host, "br-new").mode()
        net.host.succeed("ip link del br-new")
        assert mode == "off"

    @pytest.mark.full
    def test_bridges_that_fail_or_die_with_their_namespace_leave_no_table_behind(self, host):
        def slab_kib():
            return int(host.succeed("grep SUnreclaim /proc/meminfo").split()[1])

        # A table is 32 KiB, so either kind of leak would be 1,600 KiB.
        refused = batch(["link add type bridge group_fwd_mask 2"] * 50, "-force")
        accepted = batch(["link add type bridge"] * 50)
        script = f"! {refused} 2>/dev/null && {accepted} && grep SUnreclaim /proc/meminfo"
        before = slab_kib()
        peak = int(host.succeed(f"unshare --net bash -c {shlex.quote(script)}").split()[1])
        assert peak > before + 1600
        host.wait_until(lambda: slab_kib() < before + 1200)


@pytest.mark.full
def test_under_stock_xen_the_fast_path_is_off_unless_asked_for():
    with Host(Options(stock=True)) as host:
        (module,) = modules.build(linux.fetch(host.options.kernel))
        shutil.copy(module, host.out)
        for argument, mode in (("", "off"), ("xenio_mode=auto", "auto")):
            host.succeed(f"rmmod bridge; insmod $OUT/bridge.ko {argument}; brctl addbr br-new")
            assert Bridge(host, "br-new").mode() == mode
        assert not host.logs.faults()


@pytest.mark.full
@pytest.mark.parametrize(
    "host", [{"meter": True}, {"meter": True, "kernel": "6.12"}], ids=["6.1", "6.12"], indirect=True
)
def test_a_forwarded_frame_costs_at_most_200_instructions(host, guest):
    web = guest("pv")
    host.outside.succeed(f"ping -c 2 {web.address}")
    with Bridge(host, "xenbr0").counting() as frames:
        host.meter.start()
        host.outside.succeed(f"ping -f -c 2000 {web.address}")
        report = host.meter.stop()
    cost = report.total("dom0", module="bridge").instructions / frames.total()
    print(f"{cost:.1f} instructions a frame; {dict(frames)}")
    assert frames["fast"] >= 4000
    assert 0 < cost <= 200
