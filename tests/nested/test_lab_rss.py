"""With RSS, the lab's NIC chooses a flow's receive queue as a real one does."""

import pytest

import reflector
from vifs import nic_packets, program

pytestmark = pytest.mark.full


def queues_used(host, cpu):
    """For sending, and for receiving, when dom0 asks from one of its CPUs."""
    before = [nic_packets(host, direction) for direction in ("tx", "rx")]
    host.succeed(f"taskset -c {cpu} {program(reflector)} {host.outside.address}")
    after = [nic_packets(host, direction) for direction in ("tx", "rx")]
    sent, received = (
        [now - then for now, then in zip(*counts, strict=True)]
        for counts in zip(after, before, strict=True)
    )
    assert sent[cpu] and max(received) >= reflector.ANSWERS
    return cpu, received.index(max(received))


@pytest.mark.parametrize(
    "host",
    [{"nic_queues": 2}, {"nic_queues": 2, "nic_rss": True}],
    ids=["plain", "rss"],
    indirect=True,
)
def test_a_flow_comes_back_by_the_queue_that_it_left_by_unless_there_is_rss(host):
    # A datagram that waits for ARP leaves from the CPU that gets the answer.
    host.succeed(f"ping -c 1 {host.outside.address}")
    with host.outside.start(program(reflector)) as server:
        host.wait_until(lambda: "ready" in server.out)
        used = [queues_used(host, cpu) for cpu in (0, 1, 0, 1)]
    if host.options.nic_rss:
        assert len({received for _, received in used}) == 1
    else:
        assert all(sent == received for sent, received in used), used


@pytest.mark.parametrize("host", [{"nic_queues": 2, "nic_rss": True}], indirect=True)
def test_rss_spreads_flows_and_a_full_queue_stalls_none(host):
    before = nic_packets(host, "rx")
    with host.start("iperf3 --server --one-off --port 5300"):
        host.wait_for_port(5300)
        host.outside.iperf3(host, "--port 5300 -P 16 -n 64M").succeed()
    after = nic_packets(host, "rx")
    assert all(now - then > 500 for now, then in zip(after, before, strict=True))
