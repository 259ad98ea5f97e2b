"""Under credit an I/O vCPU keeps its boost, and gets no more CPU time for that."""

import pytest

from scheduling import CREDIT, LIGHT
from xenio_lab import loads

COUNTERS = ("boosts_kept", "activations")
with_credit = pytest.mark.parametrize("host", [CREDIT], ids=["credit"], indirect=True)


def kept(scheduler):
    counters = scheduler.counters()
    return [counters[name] for name in COUNTERS]


@with_credit
def test_a_boost_is_kept_only_while_that_is_on(host, guest, scheduler):
    before = scheduler.counters()
    with host.outside.stream_to(guest("pv"), LIGHT):
        for name in COUNTERS:
            scheduler.wait_for(name, before)
        scheduler.set("boost", "off")
        host.wait_until(lambda: kept(scheduler) == kept(scheduler))
        settled = kept(scheduler)
        host.succeed("sleep 2")
        assert kept(scheduler) == settled


@pytest.mark.full
@with_credit
def test_traffic_wins_a_busy_guest_no_more_than_its_share(host, guest, scheduler):
    web, neighbour = guest("pv"), guest("second")
    scheduler.pin(host, "0-1")
    for each in (web, neighbour):
        scheduler.pin(each, "3")
    # Short sleeps, so that it is boosted again and again.
    napping = "while :; do for ((n = 0; n < 20; n++)); do :; done; read -t 0.0001 <> <(:); done"
    with web.start(napping), loads.spinning(host, [neighbour]), host.outside.stream_to(web, LIGHT):
        host.wait_until(lambda: any(vcpu["io"] for vcpu in scheduler.vcpus("pv")))
        with scheduler.counting() as xen:
            use = loads.cpu_use(host, 5)
    assert xen["boosts_kept"] and use["second"] > 0.4
