"""What the doctor makes of a firewall's rules."""

import pytest

from rulesets import DOCKER, match, nft_listing
from xenio import XenioError
from xenio.doctor import iptables, nftables
from xenio.doctor.rules import fate


def passes(hook):
    end = fate(hook.chains, hook.chain, "xenbr0")
    return "all" if not end.drops(hook.policy) else "some" if end.some_accepted else "none"


@pytest.mark.parametrize(
    ("policy", "rules", "expected"),
    [
        ("DROP", "", "none"),
        ("ACCEPT", DOCKER, "all"),
        ("DROP", DOCKER, "none"),
        ("DROP", "-A DOCKER-USER -i xen+ -j ACCEPT" + DOCKER, "all"),
        ("DROP", DOCKER + "-A DOCKER-USER -i xen+ -j ACCEPT", "none"),
        ("DROP", "-A FORWARD ! -i docker0 -j ACCEPT", "all"),
        ("DROP", "-A FORWARD -i xenbr -j ACCEPT", "none"),
        ("DROP", "-A FORWARD -i xenbr0 -o eth1 -j ACCEPT", "none"),
        ("DROP", "-A FORWARD -m physdev --physdev-is-bridged -j ACCEPT", "all"),
        ("DROP", "-A FORWARD -m physdev ! --physdev-is-bridged -j ACCEPT", "none"),
        ("DROP", "-A FORWARD -m physdev --physdev-in vif1.0 -j ACCEPT", "some"),
        ("DROP", "-A FORWARD -m state --state ESTABLISHED -j ACCEPT", "none"),
        ("DROP", "-A FORWARD -m conntrack ! --ctstate INVALID -j ACCEPT", "all"),
        ("DROP", "-A FORWARD -m conntrack --ctstate DNAT -j ACCEPT", "some"),
        ("DROP", '-A FORWARD -m comment --comment "it\'s \\" -j DROP" -j ACCEPT', "all"),
        ("DROP", '-A FORWARD -j LOG --log-prefix "-j ACCEPT"', "none"),
        ("DROP", "-A FORWARD -j NFQUEUE --queue-num 0", "some"),
        ("DROP", "-A FORWARD -p icmp -j ok\n-A ok -j ACCEPT", "some"),
        ("DROP", "-A FORWARD -g empty\n-A FORWARD -j ACCEPT", "none"),
        ("ACCEPT", "-A FORWARD -j REJECT --reject-with icmp-host-prohibited", "none"),
        ("ACCEPT", "-A FORWARD -p tcp -j DROP", "all"),
        ("ACCEPT", "-A FORWARD -p tcp -j RETURN\n-A FORWARD -j DROP", "some"),
        ("ACCEPT", "-A FORWARD -j f\n-A f -p tcp -j RETURN\n-A f -j DROP", "all"),
    ],
)
def test_iptables(policy, rules, expected):
    [hook] = iptables.parse(f"*filter\n:FORWARD {policy} [0:0]\n{rules}\nCOMMIT\n", "", "ip")
    assert passes(hook) == expected


def by_state(*pairs):
    data = {"set": [[state, {verdict: None}] for state, verdict in pairs]}
    return {"vmap": {"key": {"ct": {"key": "state"}}, "data": data}}


@pytest.mark.parametrize(
    ("family", "condition", "expected"),
    [
        ("inet", {"counter": {"packets": 0, "bytes": 0}}, "all"),
        ("inet", match("meta", "iifname", "xen*"), "all"),
        ("inet", match("meta", "iifname", "xen*", "!="), "none"),
        ("inet", match("meta", "oifname", {"set": ["a", "xenbr0"]}), "all"),
        ("inet", match("meta", "oifname", "@trusted"), "some"),
        ("inet", match("meta", "iif", "lo"), "none"),
        ("inet", match("meta", "mark", 1), "some"),
        ("inet", match("ct", "state", ["established", "related"], "in"), "none"),
        ("inet", match("ct", "state", "new", "in"), "all"),
        ("inet", {"xt": {"type": "match", "name": "conntrack"}}, "some"),
        ("bridge", match("meta", "iifname", "vif*"), "some"),
        ("bridge", match("meta", "obrname", "xenbr0"), "all"),
        ("bridge", match("meta", "ibrname", "xenbr1"), "none"),
    ],
)
def test_nftables(family, condition, expected):
    [hook] = nftables.parse(nft_listing(family, "drop", [condition, {"accept": None}]))
    assert passes(hook) == expected


def test_a_map_of_states_counts_only_if_it_has_new():
    for state, expected in (("established", "none"), ("new", "some")):
        rule = [by_state(("invalid", "drop"), (state, "accept"))]
        assert passes(*nftables.parse(nft_listing("inet", "drop", rule))) == expected


@pytest.mark.parametrize("flags", ["dormant", ["dormant", "owner"], "t"])
def test_a_dormant_table_has_no_hooks(flags):
    assert nftables.parse(nft_listing("bridge", "drop", flags=flags)) == []


@pytest.mark.parametrize("listing", ["", "{}", '{"nftables": [{"rule": 3}]}'])
def test_a_strange_listing_is_an_error(listing):
    with pytest.raises(XenioError, match="not as expected"):
        nftables.parse(listing)
