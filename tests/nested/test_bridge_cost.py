"""What a frame costs inside bridge.ko, in instructions counted by the meter."""

from contextlib import nullcontext

import pytest

from bridging import Bridge, br_netfilter

PINGS = 2000
MODE_TESTS = 50  # the instructions that a frame costs in mode off, and not in Debian's module

pytestmark = [
    pytest.mark.full,
    pytest.mark.parametrize("host", [{"meter": True}], ids=["metered"], indirect=True),
]


def flood(host, address, mode):
    """The bridge's instructions during a ping flood from outside, and the counters that rose."""
    bridge = Bridge(host, "xenbr0")
    bridge.set_mode(mode)
    try:
        host.outside.succeed(f"ping -c 2 -i 0.2 {address}")
        with bridge.counting("local_fast") as frames:
            host.meter.start()
            host.outside.succeed(f"ping -f -c {PINGS} {address}")
            report = host.meter.stop()
    finally:
        bridge.set_mode("auto")
    return report.total("dom0", module="bridge").instructions, frames


@pytest.mark.parametrize(("mode", "hooks"), [("auto", nullcontext), ("bypass", br_netfilter)])
def test_a_forwarded_frame_costs_at_most_150_instructions(host, guest, mode, hooks):
    web = guest("pv")
    with hooks(host):
        instructions, frames = flood(host, web.address, mode)
    cost = instructions / frames.total()
    print(f"{cost:.1f} instructions a frame; {dict(frames)}")
    assert frames["fast"] >= 2 * PINGS
    assert 0 < cost <= 150


@pytest.mark.parametrize("hooks", [nullcontext, br_netfilter])
def test_a_ping_of_dom0_costs_less_than_on_the_stock_path(host, hooks):
    with hooks(host):
        stock, _ = flood(host, host.address, "off")
        for mode in ("auto", "bypass"):
            instructions, frames = flood(host, host.address, mode)
            print(f"{mode}: {instructions / PINGS:.1f} a ping; off: {stock / PINGS:.1f}")
            assert frames["local_fast"] >= PINGS
            assert 0 < instructions <= stock - MODE_TESTS * PINGS
