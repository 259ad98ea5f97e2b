"""A sender waits for dom0 just where stock makes it wait.

It waits because its slots stay unanswered. netback=off is stock's path, so each thing that can
come next is blocked in turn, and the slots that are held are counted both ways.
"""

import json
from contextlib import contextmanager, nullcontext

import pytest

from vifs import Backend, burst, changed, echoing, exchange, switched_off

COUNT, SIZE = 20, 1000
HEADERS = 42
RING = 256
FAR, FAR_MAC = "192.0.2.200", "02:00:00:00:00:c8"
ROUTED, UNRESOLVED = "198.51.100.2", "198.51.100.3"

# Nothing leaves `sink`. An address that sorts last keeps the bridge from adopting it.
SINK = """
    modprobe dummy numdummies=0; modprobe bonding max_bonds=0
    ip link add sink address fe:ff:ff:ff:ff:ff type dummy
    echo 1 > /proc/sys/net/ipv6/conf/sink/disable_ipv6
    tc qdisc add dev sink root plug limit 10000000"""
NO_SINK = "ip link delete port || true; ip link delete sink"
NETWORK = f"""
    ip link set sink up arp on; ip address add 198.51.100.1/24 dev sink
    ip neighbour add {ROUTED} lladdr {FAR_MAC} dev sink"""


def as_port(name):
    return f"""
        echo 1 > /proc/sys/net/ipv6/conf/{name}/disable_ipv6
        ip link set {name} address fe:ff:ff:ff:ff:ff mtu 1500 master xenbr0
        bridge link set dev {name} flood off mcast_flood off bcast_flood off
        ip link set {name} up; bridge fdb add {FAR_MAC} dev {name} master static
        until grep -qE 'up|unknown' /sys/class/net/{name}/operstate; do sleep 0.1; done"""


VLAN = "ip link set sink up; ip link add port link sink type vlan id 7"
TUNNEL = f"{NETWORK}; ip link set sink mtu 2000; ip link add port type"
ROUTER = f"{NETWORK}; sysctl -w net.ipv4.ip_forward=1"
NAT = """nft 'table ip held { chain out { type nat hook postrouting priority 100;
    oifname sink masquerade; }; }'"""
NO_ROUTER = "sysctl -w net.ipv4.ip_forward=0"

# What comes before the sink, how to undo that, the address to send to, and whether stock holds.
WAYS = {
    "qdisc": (as_port("sink"), "", FAR, True),
    "bond": (
        f"ip link add port type bond; ip link set sink master port; {as_port('port')}",
        "",
        FAR,
        True,
    ),
    "linearized": (f"{VLAN}; ethtool -K port sg off; {as_port('port')}", "", FAR, False),
    "vxlan": (
        f"{TUNNEL} vxlan id 7 remote {ROUTED} dstport 4789; {as_port('port')}",
        "",
        FAR,
        True,
    ),
    "routed": (ROUTER, NO_ROUTER, ROUTED, False),
    "nat": (f"{ROUTER}; {NAT}", f"{NO_ROUTER}; nft delete table ip held", ROUTED, False),
}


@pytest.fixture
def sender(host, guest):
    sender = guest("pv")
    known = f"ip neighbour replace {FAR} lladdr {FAR_MAC} dev eth0"
    route = f"198.51.100.0/24 via {host.address}"
    sender.succeed(f"ping -c 1 {host.address}")
    with changed(sender, f"{known}; ip route add {route}", f"ip route delete {route}"):
        yield sender


def qdisc(host, device):
    return json.loads(host.succeed(f"tc -json -s qdisc show dev {device} root"))[0]


@contextmanager
def blocked(host, way):
    set_up, undo, address, _ = WAYS[way]
    with changed(host, f"{SINK}; {set_up}", f"{NO_SINK}; {undo}"):
        yield address


def slots_held_by(backend, sender, address, size=SIZE):
    """How many more are unanswered after a burst that stays in the sink."""
    host, before = backend.host, backend.slots_held()
    goal = qdisc(host, "sink")["qlen"] + COUNT
    sender.succeed(burst(COUNT, size, f",{address},9"))
    host.wait_until(lambda: qdisc(host, "sink")["qlen"] >= goal)
    return backend.slots_held() - before


@pytest.mark.parametrize("way", WAYS)
def test_a_sender_is_held_where_stock_holds_it(host, sender, way):
    backend = Backend(host, sender)
    with blocked(host, way) as address:
        with switched_off(host):
            stock = slots_held_by(backend, sender, address)
        with backend.counting() as risen:
            ours = slots_held_by(backend, sender, address)
    assert ours == stock == (COUNT if WAYS[way][-1] else 0)
    assert risen["tx_copied"] == COUNT
    host.wait_until(backend.transmit_ring_is_empty)


def test_only_a_packet_of_over_128_bytes_is_held(host, sender):
    backend = Backend(host, sender)
    with blocked(host, "qdisc") as address:
        held = [slots_held_by(backend, sender, address, size - HEADERS) for size in (128, 129)]
    assert held == [0, COUNT]


def test_a_slow_uplink_loses_nothing(host, guest):
    sender, count = guest("pv"), 1500
    sender.succeed(f"ping -c 1 {host.outside.address}")
    # Room for what one socket has in flight, and far from all that it will send.
    shape = "tc qdisc add dev eth0 root tbf rate 4mbit burst 16k limit 450k"
    with changed(host, shape, "tc qdisc delete dev eth0 root"):
        with Backend(host, sender).counting() as risen:
            sender.succeed(burst(count, 1400, f",{host.outside.address},9"))
        host.wait_until(lambda: not qdisc(host, "eth0")["qlen"])
        uplink = qdisc(host, "eth0")
    assert risen["tx_copied"] == count <= uplink["packets"]
    assert uplink["overlimits"] and not uplink["drops"]


@contextmanager
def paused(host, sender, receiver):
    sender.succeed(f"ping -c 1 {receiver.address}")
    with changed(host, f"xl pause {receiver.name}", f"xl unpause {receiver.name}"):
        yield


def test_a_paused_receiver_makes_its_sender_wait_and_loses_nothing(host, guest):
    sender, receiver, count = guest("pv"), guest("second"), 1500
    out, into = Backend(host, sender), Backend(host, receiver)
    with out.counting() as sent, into.counting() as received:
        with paused(host, sender, receiver):
            job = sender.start(burst(count, 1400, f",{receiver.address},9"))
            host.wait_until(lambda: out.slots_held() > 50, 30)
            assert job.running
        job.succeed()
        host.wait_until(out.transmit_ring_is_empty)
    assert sent["tx_copied"] == count <= received["tx_packets"] and received["rx_deferred"]


def test_what_stock_lets_go_of_stops_no_other_traffic(host, guest, sender):
    stalled, backend = guest("second"), Backend(host, sender)
    unread = "import socket, time; s = socket.socket(2, 2); s.bind(('', 7009)); print(flush=True)"
    with (
        blocked(host, "routed"),
        host.start(f'python3 -c "{unread}; time.sleep(600)"') as listener,
        echoing(sender),
    ):
        host.wait_until(lambda: listener.out)
        with paused(host, sender, stalled), backend.counting() as risen:
            sender.succeed(burst(2 * RING, SIZE, f",{host.address},7009", f",{UNRESOLVED},9"))
            sender.succeed(burst(3 * RING, 128 - HEADERS, f",{stalled.address},9"))
            assert not backend.slots_held()
            exchange(host.outside, sender)
    assert risen["tx_copied"] >= 4 * RING


@pytest.mark.parametrize("sent_while", ["on", "off"])
def test_the_switch_may_flip_with_packets_in_flight(host, sender, sent_while):
    backend = Backend(host, sender)
    first, then = (nullcontext(), switched_off(host))[:: 1 if sent_while == "on" else -1]
    with blocked(host, "qdisc") as address:
        with first:
            assert slots_held_by(backend, sender, address) == COUNT
        with then:
            host.succeed("tc qdisc change dev sink root plug release_indefinite")
            host.wait_until(backend.transmit_ring_is_empty)
    sender.succeed(f"ping -c 1 -s {SIZE} {host.address}")


def test_a_vif_may_be_unplugged_with_packets_in_flight(host, guest):
    sender = guest("pv")
    with blocked(host, "qdisc"):
        backend = Backend.attach(host, sender, "bridge=xenbr0")
        sender.succeed(
            f"ip route add {FAR} dev eth1; ip neighbour add {FAR} lladdr {FAR_MAC} dev eth1"
        )
        assert slots_held_by(backend, sender, FAR) == COUNT
        unplugging = host.start(backend.detach_command())
        # As on stock, the vif outlasts its last packet.
        host.wait_until(lambda: host.run(f"pgrep '^{backend.name}-q0-gues'").status)
        host.succeed(f"pgrep '^{backend.name}-q0-deal'")
    unplugging.succeed()
    host.succeed(f"! pgrep '^{backend.name}-'")
    sender.succeed(f"ping -c 1 -s {SIZE} {host.address}")
