"""Virtualization-aware DCA follows a real guest, through the map that Xen really publishes."""

from itertools import product

import pytest

from xenio_bench import workloads
from xenio_cache import build
from xenio_cache.dca import PARTS
from xenio_cache.events import Access
from xenio_cache.replay import Replayer

TABLE_7_4 = {"meter": True, "model": "table-7.4", "llcs": 4, "cores": 1}


def stream(host, web):
    host.meter.start()
    frames = workloads.tcp_in(host, [web], "-t 3")
    return frames, host.meter.stop().dca


def in_its_core(dca, policy):
    landed = dca.landed(policy, "web")
    assert sum(landed.values()) > 100, "too few packets came while the guest ran"
    return landed["core"] / sum(landed.values())


@pytest.mark.parametrize("host", [TABLE_7_4], indirect=True)
def test_packets_follow_the_guest_unless_the_map_is_frozen(host, guest):
    web = guest("web")
    host.succeed("xl vcpu-pin 0 all 0-1; xl vcpu-pin web 0 2")
    with host.meter.frozen_map():
        host.succeed("xl vcpu-pin web 0 3")
        _, frozen = stream(host, web)
    assert in_its_core(frozen, "aware") < 0.05

    frames, live = stream(host, web)
    assert in_its_core(live, "aware") >= 0.95
    assert in_its_core(live, "conventional") < 0.05

    # The engine saw every frame, and the lines that it marked are those that Xen then copied.
    stored = live.to_json()
    assert (live.packets("web") >= frames, stored["unreadable"]) == (True, 0)
    lines = frames * workloads.TCP_FRAME_BYTES / 64
    # A hit in L1 is no event. In a small batch, the copy hits the lines that dom0 has just read.
    reads = (live.events("none", part, Access.NIC_READ) for part in ("domain_copy", "other"))
    copied, looked_at = (each.l2 + each.llc + each.misses for each in reads)
    assert copied + looked_at > 0.95 * lines and copied > 2 * looked_at
    # Without DCA they all come from memory. dom0's look at the headers fetches the first few.
    read = live.events("none", access=Access.NIC_READ)
    assert read.misses + read.prefetched > 0.8 * lines
    # The guest finds them in dom0's cache. How many it prefetches depends on the size of a batch.
    user = live.events("none", "user_copy")
    assert user.remote + user.prefetched > lines / 2
    host.succeed("xl vcpu-pin 0 all all; xl vcpu-pin web 0 all")


@pytest.mark.parametrize("host", [TABLE_7_4], indirect=True)
def test_a_capture_replays_exactly_as_the_live_model_ran(host, guest, tmp_path):
    web, path = guest("web"), tmp_path / "tcp.capture"
    host.meter.capture(path)
    host.outside.succeed(f"ping -q -f -c 20 {web.address}")
    host.meter.mark()
    frames = workloads.tcp_in(host, [web], "-t 2")
    live = host.meter.stop().dca
    program = Replayer(build.replay())

    # Both saw one order of events from empty caches, so there is no margin to leave.
    for policy in live.policies:
        again = program.run(path, live.machine, policy)
        assert (again.packets, again.written_back()) == (live.packets(), live.written_back(policy))
        for part, access in product(PARTS, Access):
            assert again.events(part, access) == live.events(policy, part, access)
        assert again.cycles() == live.cycles(policy)

    # Whatever the guest received was in TCP frames, and went through both copies.
    counts = program.run(path, live.machine, "nengine+tcb+iotlb").counts
    lines = frames * workloads.TCP_FRAME_BYTES / 64
    assert counts["tcb"]["lookups"] >= frames > 0
    assert counts["nengine"]["lines_read"] > 1.5 * lines
    assert counts["iotlb"]["lookups"] >= 4 * frames  # a descriptor, data, an entry and the index
    path.unlink()
