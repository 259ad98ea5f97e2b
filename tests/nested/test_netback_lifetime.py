"""Guests that stop, move or die under traffic harm no neighbour, and leave nothing behind."""

import re

import pytest

from vifs import Backend, burst, changed, echoing, exchange, mapping_large_packets


def test_a_paused_receiver_holds_up_nobody_else_and_recovers(host, guest):
    other, receiver = guest("pv"), guest("second")
    host.outside.succeed(f"ping -c 1 {receiver.address}")
    with echoing(other), echoing(receiver):
        pause = changed(host, "xl pause second", "xl unpause second")
        with pause, Backend(host, receiver).counting() as risen:
            host.outside.succeed(burst(800, 1400, f",{receiver.address},9"))
            exchange(host.outside, other)
        assert risen["rx_deferred"] and risen["tx_packets"] <= 256
        host.outside.succeed(f"ping -c 1 -w 30 {receiver.address}")
        with Backend(host, receiver).counting() as risen:
            exchange(host.outside, receiver)
        assert risen["rx_direct"]


def test_a_vif_survives_going_down_mid_stream(host, guest):
    web = guest("pv")
    backend = Backend(host, web)
    bounce = f"ip link set {backend.name} down; ip link set {backend.name} up"
    with host.outside.stream_to(web, "--bidir -b 4M"):
        backend.wait_for("tx_copied_large")
        host.succeed(bounce)
        with mapping_large_packets(host):
            backend.wait_for("unmapped_direct")
            host.succeed(bounce)
        backend.wait_for("rx_direct")


def holdings(host):
    """Xen's domains and free memory, and how many grants of dom0's or to dom0 are in use."""
    host.succeed("xl dmesg -c > /dev/null; xl debug-keys g")
    dump = host.succeed("xl dmesg")
    assert "gnttab_usage_print_all ] done" in dump
    return {
        "domains": len(host.succeed("xl list").splitlines()),
        "free": re.search(r"free_memory\s*: (\d+)", host.succeed("xl info"))[1],
        "grants": len(re.findall(r"\[0x[0-9a-f]+\]", dump)),
    }


def test_a_guest_destroyed_mid_stream_leaves_nothing(host, guest):
    other = guest("pv")
    before = holdings(host)
    doomed = host.guest("doomed")
    backend = Backend(host, doomed)
    with host.outside.stream_to(doomed, "--bidir -b 4M"), doomed.stream_to(other, "--bidir -b 4M"):
        backend.wait_for("unmapped_direct")
        backend.wait_for("rx_direct")
        assert holdings(host)["grants"] > before["grants"]
        doomed.destroy()
    # The survivor still has packets for the dead guest, and an iperf3 server that waits for it.
    other.succeed("killall iperf3; iperf3 --server --daemon --logfile /dev/null")
    host.wait_until(lambda: holdings(host) == before)
    host.succeed(f"test ! -e {backend.files}; ! pgrep -f '^{backend.name}'")


@pytest.mark.full
def test_a_guest_that_runs_out_of_grants_is_told_so(host, guest):
    other = guest("pv")
    # Enough for one vif. With a single frame, Linux does not boot.
    poor = host.guest("poor", "max_grant_frames=2")
    host.succeed("xl network-attach poor bridge=xenbr0")
    host.wait_until(lambda: re.search("can't alloc .x grant refs", poor.succeed("dmesg")))
    assert "creating queues" in host.wait_until(
        lambda: host.run(f"xenstore-read /local/domain/{poor.domid()}/error/device/vif/1/error").out
    )
    for each in (poor, other):
        with echoing(each):
            exchange(host.outside, each)
    poor.destroy()


@pytest.mark.full
def test_a_stream_outlasts_saving_and_restoring(host):
    move = "xl save nomad /tmp/nomad; xl restore /tmp/nomad; rm /tmp/nomad"
    nomad = host.guest("nomad")
    with host.outside.stream_to(nomad, "--bidir -b 1M") as stream:
        Backend(host, nomad).wait_for("rx_direct")
        host.succeed(f"{{ {move}; }} < /dev/null > /tmp/move.log 2>&1", 600)
        with Backend(host, nomad).counting() as risen, echoing(nomad):
            exchange(host.outside, nomad)
        assert risen["rx_direct"] and risen["tx_copied"] and stream.running
    nomad.destroy()
