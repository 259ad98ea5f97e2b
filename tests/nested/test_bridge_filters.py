"""In auto, the bridge never skips a filter."""

import pytest

from bridging import Bridge, Network, nft_drop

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


@pytest.fixture
def net(host):
    with Network(host) as network:
        yield network


def assert_filter_stops_the_stream(bridge, port, add, remove):
    bridge.wait_for("fast")
    bridge.host.succeed(add)
    try:
        bridge.assert_cut_off(port, add, "slow_netfilter")
        delivered = bridge.sent_to(port)
    finally:
        bridge.host.succeed(remove)
    bridge.wait_for("fast")
    assert bridge.sent_to(port) > delivered


class TestFilters:
    def test_nft_rule_added_mid_stream_cuts_off_a_guest(self, host, guest):
        web = guest("pv")
        vif = f"vif{web.domid()}.0"
        # dom0's own router solicitations are not forwarded, but would count as leaving by the vif.
        host.succeed(f"echo 0 | tee /proc/sys/net/ipv6/conf/{{xenbr0,{vif}}}/router_solicitations")
        with host.outside.stream_to(web, "-u -b 1M"):
            assert_filter_stops_the_stream(Bridge(host, "xenbr0"), vif, *nft_drop("forward"))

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
