"""With a PVH dom0, the data path works, and the features that need a PV one are off and say so."""

import pytest

from vifs import Backend, echoing, exchange

pytestmark = [
    pytest.mark.full,
    pytest.mark.parametrize("host", [{"dom0": "pvh"}], ids=["pvh-dom0"], indirect=True),
]


def test_bytes_arrive_intact_on_the_fast_paths(host, guest, scheduler):
    assert host.succeed("cat /sys/hypervisor/guest_type") == "PVH\n"
    pv, pvh = guest("pv"), guest("pvh", 'type="pvh"')
    fast = host.status()["bridges"]["xenbr0"]["fast"]
    for one, other in ((host.outside, pv), (host.outside, pvh), (pv, pvh)):
        with echoing(other), Backend(host, other).counting() as risen:
            exchange(one, other)
        large = "tx_copied_large" if one is host.outside else "tx_mapped"
        assert set(risen) >= {"tx_copied", large, "rx_direct"} and not risen["steered"]
    assert host.status()["bridges"]["xenbr0"]["fast"] > fast
    assert not scheduler.counters()["flushes_skipped"]


def test_a_guest_joins_its_backend(host, guest, scheduler):
    web = guest("pv")
    with host.outside.stream_to(web):
        scheduler.wait_until_paired(web)


def test_the_tools_say_what_is_off(host):
    assert any("dom0 is PVH" in each for each in host.status()["missing"])
    assert "pvh-dom0" in host.run("xenio doctor --json").out
    assert "PV dom0" in host.fail("xenoprof record --duration 1 -o /tmp/profile")
