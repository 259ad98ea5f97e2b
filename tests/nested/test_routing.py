"""dom0 checks and routes each of a guest's packets by itself, whatever came just before it.

A guest sends two kinds of datagram in turn to one address, and dom0 must treat them differently.
"""

from contextlib import contextmanager

import pytest

from vifs import Backend, burst, changed, echoing, exchange

PACKETS = 200  # they fit in the guest's ring, so its own qdisc drops none
OWN, ROUTER, FORGED, FAR = "198.51.100.30", "198.51.100.157", "203.0.113.9", "10.9.9.9"
OWN6, ROUTER6, FORGED6, FAR6 = "2001:db8:1::30", "2001:db8:1::1", "2001:db8:2::9", "2001:db8:9::9"
SCRIPTS = {
    "vif-route": f"script=vif-route gatewaydev=xenbr0 ip={OWN}",
    "vif-nat": f"script=vif-nat ip={OWN}",
    # The bridge passes these frames up to dom0.
    "vif-bridge": "bridge=routed",
}
FORWARDING = "sysctl -w net.ipv4.ip_forward={0} net.ipv6.conf.all.forwarding={0}"
WAYS_OUT = f"""
    modprobe dummy numdummies=0
    for way in left right; do ip link add $way up type dummy; done
    ip link add routed up type bridge
    ip route add {FAR} dev left; ip route add {FAR6} dev left
    {FORWARDING.format(1)}"""
NO_WAYS_OUT = (
    f"for each in left right routed; do ip link delete $each; done; {FORWARDING.format(0)}"
)


class Router:
    def __init__(self, host, guest, backend):
        self.host, self.guest, self.backend = host, guest, backend

    def forward(self, set_up, undo, *flows):
        """How many of each flow's datagrams leave by `left`, and how many by `right`."""
        counts = [(way, port) for port in range(len(flows)) for way in ("left", "right")]
        rules = "; ".join(f"oifname {way} udp dport {9000 + port} counter" for way, port in counts)
        chain = f"chain out {{ type filter hook postrouting priority 0; {rules}; }}"
        with (
            changed(
                self.host, f"nft 'table inet each {{ {chain}; }}'", "nft delete table inet each"
            ),
            changed(self.host, set_up, undo),
            self.backend.counting() as risen,
        ):
            # The limit makes each batch a long one.
            with self.backend.rate_limited(10_000, 20_000):
                ends = (f"{flow},{9000 + port}" for port, flow in enumerate(flows))
                self.guest.succeed(burst(PACKETS // len(flows), 200, *ends))
                self.host.wait_until(self.backend.transmit_ring_is_empty)
            listing = self.host.succeed("nft list table inet each").split("counter packets ")[1:]
        assert risen["tx_batches"] < risen["tx_copied"] >= PACKETS
        numbers = [int(each.split()[0]) for each in listing]
        return list(zip(numbers[::2], numbers[1::2], strict=True))


@contextmanager
def routed(host, guest, script):
    with changed(host, WAYS_OUT, NO_WAYS_OUT):
        backend = Backend.attach(host, guest, SCRIPTS[script])
        inside = "routed" if script == "vif-bridge" else backend.name
        host.succeed(
            f"ip address replace {ROUTER} dev {inside}; ip route replace {OWN} dev {inside}; "
            f"ip address add {ROUTER6}/64 dev {inside} nodad"
        )
        guest.succeed(f"""
            ip address add {OWN}/24 dev eth1; ip address add {FORGED} dev eth1
            ip address add {OWN6}/64 dev eth1 nodad; ip address add {FORGED6} dev eth1 nodad
            ip route add {FAR} via {ROUTER}; ip route add {FAR6} via {ROUTER6}
            ping -c 1 -w 30 {ROUTER}; ping -c 1 -w 30 {ROUTER6}""")
        try:
            yield Router(host, guest, backend)
        finally:
            host.succeed(backend.detach_command())


@pytest.mark.parametrize(
    "script", ["vif-route", "vif-bridge", pytest.param("vif-nat", marks=pytest.mark.full)]
)
def test_every_packet_meets_every_check(host, guest, script):
    left, right, dropped = (PACKETS // 2, 0), (0, PACKETS // 2), (0, 0)
    own, forged = f"{OWN},{FAR}", f"{FORGED},{FAR}"
    own6, forged6 = f"{OWN6},{FAR6}", f"{FORGED6},{FAR6}"

    def sysctl(name):
        return f"sysctl -w net.{name}=1", f"sysctl -w net.{name}=0"

    def rule(family, selector, more=""):
        far = FAR6 if family == "-6" else FAR
        each = f"ip {family} rule {{0}} {selector} table 7; ip route {{0}} {far} dev right table 7"
        return f"{each.format('add')}; {more}", each.format("delete")

    mark = """nft 'table inet each { chain in { type filter hook prerouting priority 0;
        udp dport 9001 meta mark set 7; }; }'"""

    with routed(host, guest("pv"), script) as router:
        assert router.forward(*sysctl("ipv4.conf.all.rp_filter"), own, forged) == [left, dropped]
        posing = f"ip address add {FORGED} dev lo", f"ip address delete {FORGED}/32 dev lo"
        assert router.forward(*posing, own, forged) == [left, dropped]

        by_source = f"{FAR6} from {OWN6} dev right"
        by_source = (
            f"ip route add {by_source}; ip route add {FAR6} from {FORGED6} dev left",
            (f"ip route delete {by_source}; ip route delete {FAR6} from {FORGED6}"),
        )
        assert router.forward(*by_source, own6, forged6) == [right, left]

        for family, one, other in (("-4", own, forged), ("-6", own6, forged6)):
            source = other.split(",")[0]
            assert router.forward(*rule(family, f"from {source}"), one, other) == [left, right]
            assert router.forward(*rule(family, "fwmark 7", mark), one, one) == [left, right]

        by_port, undo = sysctl("ipv4.fib_multipath_hash_policy")
        both = f"{by_port}; ip route replace {FAR} nexthop dev left nexthop dev right"
        assert set(router.forward(both, undo, *[own] * 20)) == {(10, 0), (0, 10)}


@pytest.mark.parametrize("script", ["vif-route", "vif-nat"])
def test_a_routed_guest_reaches_the_outside(host, guest, script):
    web, outside = guest("pv"), host.outside
    way_back = f"{OWN} via {host.address}"
    nat = f"""nft 'table ip hidden {{ chain out {{ type nat hook postrouting priority 100;
        ip saddr {OWN} masquerade; }}; }}'"""
    replies = (
        changed(host, nat, "nft delete table ip hidden")
        if script == "vif-nat"
        else changed(outside, f"ip route add {way_back}", f"ip route delete {way_back}")
    )
    with routed(host, web, script) as router, replies, echoing(outside):
        web.succeed(f"ip route add {outside.address} via {ROUTER} src {OWN}")
        # Linux lets later packets overtake those that waited for an ARP reply.
        web.succeed(f"ping -c 1 -w 30 {outside.address}")
        with router.backend.counting() as risen:
            exchange(web, outside)
    assert risen["tx_copied"] and risen["rx_direct"]
