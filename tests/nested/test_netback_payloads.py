"""Bytes cross netback intact and in order, whatever their size, the guest and its offloads."""

from contextlib import ExitStack, contextmanager

import pytest

from vifs import SWITCH, Backend, changed, echoing, exchange, mapping_large_packets, switched_off

NEW_PATHS = {"tx_copied", "rx_direct"}
OFFLOADS = "tx {0} tso {0} gso {0}"


@contextmanager
def jumbo_frames(host, *guests):
    """Only with these does one datagram reach the longest copy, or the end of a page."""
    ports = ["eth0", *(Backend(host, guest).name for guest in guests)]
    devices = [(host, ports), *((machine, ["eth0"]) for machine in (host.outside, *guests))]
    with ExitStack() as stack:
        for machine, names in devices:
            commands = [
                "; ".join(f"ip link set {n} mtu {mtu}" for n in names) for mtu in (9000, 1500)
            ]
            stack.enter_context(changed(machine, *commands))
        yield


@contextmanager
def without_offloads(host, guest):
    """The guest keeps scatter-gather. Without it, netfront drops any packet that spans two pages,
    and lowers its MTU, so that fragments on another queue overtake whole datagrams."""
    ends = ((guest, "eth0", OFFLOADS), (host, Backend(host, guest).name, OFFLOADS + " sg {0}"))
    with ExitStack() as stack:
        for machine, device, flags in ends:
            off, on = (f"ethtool -K {device} {flags.format(state)}" for state in ("off", "on"))
            # A frontend cannot give up every one of them.
            stack.enter_context(changed(machine, f"{off} || true", on))
            assert "tcp-segmentation-offload: off" in machine.succeed(f"ethtool -k {device}")
        yield


def check_every_size(host, guest):
    backend = Backend(host, guest)
    with echoing(guest), jumbo_frames(host, guest):
        with backend.counting() as risen:
            exchange(host.outside, guest)
        assert set(risen) >= NEW_PATHS | {"tx_copied_large"}
        with mapping_large_packets(host), backend.counting() as risen:
            exchange(host.outside, guest)
        assert risen["tx_mapped"] and not risen["tx_copied_large"]
        with without_offloads(host, guest), backend.counting() as risen:
            exchange(host.outside, guest)
        assert risen["tx_copied"] and risen["rx_direct"]


def test_a_pv_guest(host, guest):
    check_every_size(host, guest("pv"))


def test_a_pvh_guest(host, guest):
    check_every_size(host, guest("pvh", 'type="pvh"'))


@pytest.mark.full
def test_an_hvm_guest(host):
    hvm = host.guest("hvm", 'type="hvm"')
    assert hvm.succeed("cat /sys/hypervisor/guest_type").strip() == "HVM"
    check_every_size(host, hvm)
    hvm.destroy()


@pytest.mark.full
def test_several_queues(host):
    wide = host.guest("queues", "vcpus=2")
    check_every_size(host, wide)
    # All that one queue of the NIC brings goes to one queue of the vif. dom0's own flows spread.
    with echoing(wide):
        exchange(host, wide)
    rings = f"/sys/kernel/debug/xen-netback/{Backend(host, wide).name}/io_ring_q*"
    responses = host.succeed(f"grep -h '^rsp prod' {rings}").splitlines()
    assert len(responses) == 4 and all(int(line.split()[2]) > 10 for line in responses)
    wide.destroy()


def test_between_guests(host, guest):
    one, other = guest("second"), guest("pv")
    with echoing(other), jumbo_frames(host, one, other), Backend(host, one).counting() as risen:
        exchange(one, other)
    assert set(risen) >= NEW_PATHS | {"tx_mapped", "unmapped_direct"}
    # The first batch is copied before netback has seen where it goes.
    assert risen["tx_copied_large"] < risen["tx_mapped"]


def test_off_takes_none_of_the_new_paths(host, guest):
    web = guest("pv")
    with echoing(web), switched_off(host), Backend(host, web).counting() as risen:
        exchange(host.outside, web)
    # These describe what the guest sent, whichever path it took.
    observed = {"jiffies_eoi_delayed", "tx_gso", "tx_unsegmented", "tx_unoffloaded"}
    assert set(risen) - observed == {"rx_packets", "tx_packets"}


def test_the_switch_may_flip_at_any_moment(host, guest):
    web = guest("pv")
    flipping = f"while :; do for to in off on; do echo $to > {SWITCH}; done; done"
    with echoing(web), Backend(host, web).counting() as risen:
        with host.start(flipping):
            for _ in range(3):
                exchange(host.outside, web)
        host.succeed(f"echo on > {SWITCH}")
    assert 0 < risen["rx_direct"] < risen["tx_packets"]
