"""When an atomic allocation fails in our modules, nothing is corrupted, stalls or leaks."""

from collections import Counter
from contextlib import contextmanager

import pytest

from vifs import Backend, changed, echoing, exchange, verified_streams
from xenio_soak import holdings

pytestmark = [pytest.mark.full, pytest.mark.parametrize("host", [{"lockdep": True}], indirect=True)]

BUDGET = 1 << 30
# From the injector to whoever asked for an skb. Any deeper is the rest of the network stack.
CALLERS = 8
MODE = "/sys/class/net/xenbr0/xenio/mode"
HOOK = "table bridge t { chain c { type filter hook prerouting priority 0; }; }"


@contextmanager
def failing(host, allocator, module, percent):
    """A module's allocations that may not wait. At the end, holds how many were made to fail."""
    symbols = host.succeed(rf"grep -i ' t .*\[{module}\]' /proc/kallsyms | cut -d' ' -f1 | sort")
    first, *_, last = symbols.split()
    knobs = {
        "verbose": 0,
        "times": BUDGET,
        "stacktrace-depth": CALLERS,
        "require-start": f"0x{first}",
        "require-end": f"0x{last}",
        **({"min-order": 0} if allocator == "fail_page_alloc" else {}),
        "probability": percent,
    }
    home, injected = f"/sys/kernel/debug/{allocator}", Counter()
    start = " && ".join(f"echo {value} > {home}/{name}" for name, value in knobs.items())
    with changed(host, start, f"echo 0 > {home}/probability"):
        yield injected
    injected["failures"] = BUDGET - int(host.succeed(f"cat {home}/times"))


@contextmanager
def visitor(host):
    """At the end it must have lossless traffic, and go without a trace."""
    web = host.guest("web")
    yield web
    with echoing(web):
        exchange(host.outside, web)
    domid = web.domid()
    web.destroy()
    holdings.await_end(host, domid)


def test_netback_goes_on_without_pages_or_skbs(host):
    # Without a page to copy into, a packet is mapped. This also warms the caches up.
    with (
        failing(host, "fail_page_alloc", "xen_netback", 100) as pages,
        visitor(host) as web,
        verified_streams(host, [(host.outside, web), (host, web)]),
    ):
        counters = Backend(host, web).counters()
    assert pages["failures"] and counters["tx_mapped"] and not counters["tx_copied"]

    # Without an skb it is dropped, as on stock.
    before = holdings.measure(host)
    with (
        visitor(host) as web,
        failing(host, "fail_page_alloc", "xen_netback", 50) as pages,
        failing(host, "failslab", "xen_netback", 20) as skbs,
        Backend(host, web).counting() as risen,
        verified_streams(host, [(host.outside, web), (host, web)]),
    ):
        web.run(f"ping -q -f -c 1500 -s 1000 -W 1 {host.outside.address}", 300)
    # One leak for each failure would be well beyond the slack.
    assert pages["failures"] and skbs["failures"] > 4 * holdings.SLAB_SLACK_OBJECTS
    assert risen["tx_copied"] and risen["rx_direct"]
    assert not holdings.leaks(before, holdings.settle(host, before))


def test_bypass_counts_a_frame_that_it_cannot_clone(host):
    frames = 4 * holdings.SLAB_SLACK_BY_CACHE["skbuff_head_cache"]

    def dropped():
        return int(host.succeed("cat /sys/class/net/xenbr0/statistics/rx_dropped"))

    def broadcast():
        host.outside.run(f"ping -q -b -c {frames} -i 0.02 -W 0.1 192.0.2.255")

    with (
        changed(host, f"nft '{HOOK}'", "nft flush ruleset"),
        changed(host, f"echo bypass > {MODE}", f"echo auto > {MODE}"),
    ):
        broadcast()
        before, drops = holdings.measure(host), dropped()
        with failing(host, "failslab", "bridge", 100) as clones:
            broadcast()
        assert clones["failures"] >= dropped() - drops > frames / 2
        host.outside.succeed(f"ping -c 1 -w 60 {host.address}")
        assert not holdings.leaks(before, holdings.settle(host, before))
