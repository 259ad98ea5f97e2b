"""Unmodified guests of each type send and receive exactly the right bytes, on the fast paths."""

from itertools import combinations

import pytest

from scheduling import with_credit_in_full
from vifs import Backend, echoing, exchange, verified_streams

MEBIBYTES = 6
# The host beyond the NIC has bash, but need not have nc.
FETCH = "cat </dev/tcp/{}/9000"
STORE = "cat data >/dev/tcp/{}/9000"
FAST_PATHS = {"tx_copied", "tx_copied_large", "tx_mapped", "rx_direct", "unmapped_direct"}


@with_credit_in_full
@pytest.mark.parametrize("config", [("pv",), ("pvh", 'type="pvh"')], ids=["pv", "pvh"])
def test_data_arrives_intact_both_ways(host, guest, config):
    web = guest(*config)
    assert web.succeed("cat /sys/hypervisor/guest_type").strip().lower() == config[0]
    fast = host.status()["bridges"]["xenbr0"]["fast"]
    sent = host.outside.succeed(f"head -c {MEBIBYTES}M /dev/urandom | tee data | sha256sum")

    with web.start("nc -l -p 9000 -e sh -c 'cat >data'") as server:
        web.wait_for_port(9000)
        host.outside.succeed(STORE.format(web.address))
        server.succeed()
    assert web.succeed("sha256sum <data") == sent

    with web.start("nc -l -p 9000 -e cat data"):
        web.wait_for_port(9000)
        assert host.outside.succeed(f"{FETCH.format(web.address)} | sha256sum") == sent
    web.succeed("rm data")

    # dom0 may merge frames into 64 KiB before the bridge sees them.
    assert host.status()["bridges"]["xenbr0"]["fast"] - fast > 2 * MEBIBYTES * 16


@pytest.mark.full
def test_to_and_between_guests_of_each_type_with_several_queues(host, scheduler):
    guests = [host.guest(f"a-{kind}", f'type="{kind}"', "vcpus=2") for kind in ("pv", "pvh", "hvm")]
    backends = [Backend(host, each) for each in guests]
    pairs = [*combinations([host.outside, *guests], 2)]
    fast = host.status()["bridges"]["xenbr0"]["fast"]
    with scheduler.counting() as xen, verified_streams(host, pairs):
        pass
    for one, other in pairs:
        with echoing(other):
            exchange(one, other)

    for each, backend in zip(guests, backends, strict=True):
        assert each.name == f"a-{each.succeed('cat /sys/hypervisor/guest_type').strip().lower()}"
        # All that one queue of the NIC brings goes to one queue of a vif. dom0's flows spread.
        with echoing(each):
            exchange(host, each)
        assert set(+backend.counters()) >= FAST_PATHS
        assert [count > 10 for pair in backend.responses() for count in pair] == [True] * 4
        each.destroy()
    assert host.status()["bridges"]["xenbr0"]["fast"] > fast
    assert xen["flushes_skipped"] and xen["homes"]


@pytest.mark.full
@pytest.mark.parametrize("kind", ["pvh", "hvm"])
def test_a_guest_migrates_live_under_traffic(host, guest, kind):
    nomad, neighbour = host.guest("nomad", f'type="{kind}"', "vcpus=2"), guest("pv")
    old = nomad.domid()
    with verified_streams(host, [(host.outside, nomad), (neighbour, nomad)]) as streams:
        with streams.interrupted(nomad):
            migrate = "xl -v migrate -s '' nomad 'xl migrate-receive'"
            host.succeed(f"{migrate} </dev/null &>/tmp/move.log", 900)
        assert nomad.domid() != old
        assert f"dom {old}, flags 1," in host.succeed("cat /tmp/move.log")  # XCFLAGS_LIVE
        with echoing(nomad):
            for client in (host.outside, neighbour):
                exchange(client, nomad)
        assert set(+Backend(host, nomad).counters()) >= FAST_PATHS
    nomad.destroy()
