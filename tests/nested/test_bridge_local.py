"""The short path to dom0 delivers what the stock path would, through the same filters."""

import pytest

from bridging import Network, br_netfilter, nft_chain, set_rules


@pytest.fixture
def net(host):
    with Network(host) as network:
        yield network


def ping_dom0(net, station):
    """How many of three pings were answered, and the counters that rose."""
    with net.counting("local_fast") as frames:
        answered = station.ping(net.address, count=3)
    return answered, frames


class TestLocal:
    def test_a_known_sender_takes_the_short_path_unless_the_mode_is_off(self, net):
        assert ping_dom0(net, net.alice) == (3, {"slow_local": 3, "local_fast": 3})
        assert ping_dom0(net, net.carol) == (3, {"slow_local": 3, "local_fast": 2})
        assert net.port_of(net.carol) == "carol"

        net.host.succeed("bridge link set dev alice state learning")
        assert ping_dom0(net, net.alice) == (0, {"slow_local": 3})

        net.set_mode("off")
        assert ping_dom0(net, net.bob) == (3, {})

    def test_the_short_path_runs_between_the_filters(self, net):
        with br_netfilter(net.host):
            assert ping_dom0(net, net.alice) == (3, {"slow_netfilter": 3, "local_fast": 3})
            net.set_mode("bypass")
            assert ping_dom0(net, net.alice) == (3, {"slow_local": 3, "local_fast": 3})

            net.set_mode("auto")
            set_rules(net.host, nft_chain("input", "drop"))
            assert ping_dom0(net, net.alice) == (0, {"slow_netfilter": 3, "local_fast": 3})
            set_rules(net.host, nft_chain("prerouting", "drop"))
            assert ping_dom0(net, net.alice) == (0, {"slow_netfilter": 3})

    @pytest.mark.full
    def test_an_address_that_talks_only_to_dom0_does_not_age_out(self, net):
        with net.counting("local_fast") as frames, net.alice.stream_to(net):
            net.wait_for("local_fast")
            net.carol.ping(net.bob.address, count=1)
            net.host.succeed(f"ip link set {net.name} type bridge ageing_time 300")
            net.host.wait_until(lambda: not net.port_of(net.carol))
            net.wait_for("local_fast", frames=100)
        # Learning Alice again would have taken the stock path.
        assert frames["local_fast"] == frames["slow_local"]
