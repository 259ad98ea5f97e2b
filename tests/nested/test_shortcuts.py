"""Xen leaves out a TLB flush, or the instruction emulator, only where it may."""

import pytest

from vifs import Backend, mapping_large_packets

# Reads the clock, and fails if that ever goes back.
CLOCK = """python3 -IS -c '
from time import monotonic_ns
times = [monotonic_ns() for _ in range(2000)]
assert times == sorted(times) and times[0] < times[-1]'"""
# PR_SET_TSC, PR_TSC_SIGSEGV. The dynamic loader runs RDTSC.
FORBID_TSC = """python3 -S -c '
import ctypes, os
assert not ctypes.CDLL(None).prctl(26, 2)
os.execv("/bin/bash", ["bash", "-c", "true"])'"""


def send(sender, receiver):
    assert "iperf Done" in sender.iperf3(receiver, "-n 2M").succeed()


def test_pages_that_dom0_only_forwards_need_no_flush(host, guest, scheduler):
    web, other = guest("pv"), guest("pvh", 'type="pvh"')
    for setting in ("on", "off"):
        scheduler.set("skip-flush", setting)
        with scheduler.counting() as xen, Backend(host, web).counting() as netback:
            send(web, other)
        assert netback["tx_mapped"]
        assert bool(xen["flushes_skipped"]) == (setting == "on")


def test_pages_that_dom0_has_read_are_flushed(host, guest, scheduler):
    web = guest("pv")
    with mapping_large_packets(host), host.start("iperf3 --server --one-off"):
        host.wait_for_port(5201)
        with scheduler.counting() as xen, Backend(host, web).counting() as netback:
            send(web, host)
    assert netback["tx_mapped"] and not xen["flushes_skipped"]


@pytest.mark.full
def test_a_driver_domain_is_never_believed(host, scheduler):
    driver = host.guest("driver", "driver_domain=1", "vif=[]")
    driver.succeed("modprobe -a xen-netback bridge; ip link add br0 up type bridge")
    clients = host.guests(["one", "other"], 'vif=["backend=driver,script="]')
    vifs = [f"vif{client.domid()}.0" for client in clients]
    driver.succeed("; ".join(f"ip link set {vif} master br0 up" for vif in vifs))
    with scheduler.counting() as xen:
        send(*clients)
    assert "tx_zerocopy_sent: 0\n" not in driver.succeed(f"ethtool -S {vifs[0]}")
    assert not xen["flushes_skipped"]
    for each in (*clients, driver):
        each.destroy()


def test_a_trapped_rdtsc_is_short_and_behaves_the_same(guest, scheduler):
    web = guest("trapped", 'tsc_mode="always_emulate"')
    forbidden = set()
    for setting in ("on", "off"):
        scheduler.set("fast-rdtsc", setting)
        with scheduler.counting() as xen:
            web.succeed(CLOCK)
        assert xen["fast_rdtscs"] >= 2000 if setting == "on" else not xen["fast_rdtscs"]
        forbidden.add(web.run(f"{FORBID_TSC}; echo $?").out.strip())
    assert forbidden == {"139"}
