"""What makes waking a guest cheap, and each case in which halting in place must give way."""

import re
from contextlib import contextmanager

import pytest

from scheduling import CREDIT
from vifs import Backend, changed, verified_streams
from xenio_lab import hotplug

PINGS = 500
NAP = "python3 -IS -c 'import time\nwhile True: time.sleep(0.0005)'"
# It naps for long enough to be halting in place, and then never sleeps again.
NAP_THEN_SPIN = """python3 -IS -c 'import time
for _ in range(200): time.sleep(0.0005)
print("spinning", flush=True)
while True: pass'"""
# Sends each datagram only once netfront has freed the last.
STOP_AND_WAIT = """python3 -IS -c 'import fcntl, socket, sys, termios, time
link, began = socket.socket(type=socket.SOCK_DGRAM), time.monotonic()
for _ in range(1000):
    link.sendto(b"x", (sys.argv[1], 9))
    while any(fcntl.ioctl(link, termios.TIOCOUTQ, bytes(4))): pass
print(time.monotonic() - began)'"""


@pytest.fixture
def web(guest):
    return guest("pvh", 'type="pvh"')


def flood(host, guest):
    assert f" {PINGS} received" in host.outside.succeed(f"ping -f -c {PINGS} {guest.address}")


def dump(host, key):
    return host.succeed(f"xl debug-keys {key}; xl dmesg").rpartition(f"'{key}' pressed")[2]


def has_cpu_and_is_blocked(host, guest):
    vcpu = rf"(?s)callbacks for domain {guest.domid()}:.*?has=(\w).*?pause_flags=(\w+)"
    has, flags = re.search(vcpu, dump(host, "q")).groups()
    return has == "T", flags == "1"


@contextmanager
def napping(host, guest):
    """It halts in place before, and again afterwards."""
    with guest.start(NAP):
        host.wait_until(lambda: all(has_cpu_and_is_blocked(host, guest)))
        yield
        host.wait_until(lambda: all(has_cpu_and_is_blocked(host, guest)))


def cpu_seconds(host, guest):
    return host.succeed(f"xl vcpu-list {guest.name}").splitlines()[1].split()[5]


@pytest.mark.parametrize(
    ("switch", "counter"), [("keep-walks", "walks_saved"), ("halt-in-place", "halts_resumed")]
)
def test_a_shortcut_runs_only_while_it_is_on(host, web, scheduler, switch, counter):
    for setting in ("on", "off"):
        scheduler.set(switch, setting)
        with scheduler.counting() as xen:
            flood(host, web)
        assert xen[counter] >= PINGS // 10 if setting == "on" else not xen[counter]


def test_walks_are_made_again_when_memory_leaves_the_guest(host, web, scheduler):
    size = web.memory()
    with verified_streams(host, [(host.outside, web)]), scheduler.counting() as xen:
        for megabytes in (size - 24, size) * 2:
            host.succeed(f"xl mem-set {web.name} {megabytes}")
            flood(host, web)
    assert xen["walks_saved"]


class TestHalting:
    def test_a_long_sleep_goes_to_the_idle_vcpu(self, host, web):
        with napping(host, web):
            pass
        host.wait_until(lambda: has_cpu_and_is_blocked(host, web) == (False, True))

    def test_a_cap_can_be_set(self, host, web):
        cap = f"xl sched-credit2 -d {web.name} -c"
        with napping(host, web):
            host.succeed(f"for n in {{1..10}}; do {cap} 90; {cap} 0; sleep 0.1; done")

    def test_a_pause_takes_it_off_its_cpu(self, host, web):
        with napping(host, web):
            host.succeed(f"for n in {{1..10}}; do xl pause {web.name}; xl unpause {web.name}; done")
            with changed(host, f"xl pause {web.name}", f"xl unpause {web.name}"):
                ran = cpu_seconds(host, web)
                assert not has_cpu_and_is_blocked(host, web)[0]
                host.outside.fail(f"ping -c 2 -i 0.2 -W 1 {web.address}")
                assert cpu_seconds(host, web) == ran

    def test_its_slice_still_ends(self, host, web, guest, scheduler):
        other = guest("pv")
        for each in (web, other):
            scheduler.pin(each, "3")
        with scheduler.counting() as xen, web.start(NAP_THEN_SPIN) as spinner:
            host.wait_until(lambda: spinner.out)
            other.succeed("for ((n = 0; n < 20000; n++)); do :; done")
        assert xen["halts_resumed"]

    @pytest.mark.full
    def test_freed_pages_are_scrubbed(self, host, web):
        with napping(host, web):
            host.guest("passing").destroy()
            host.wait_until(lambda: "unscrubbed" not in dump(host, "H"))

    @pytest.mark.full
    def test_tasklets_run_and_its_cpu_goes_offline(self, host, web, scheduler):
        """Every CPU must run a tasklet for one to go offline."""
        with napping(host, web):
            for _ in range(3):
                scheduler.pin(web, "3", "3")
                scheduler.pin(web, "all", "3")
                with changed(host, hotplug.offline([3]), hotplug.online([3])):
                    assert scheduler.vcpus(web.name)[0]["cpu"] != 3

    @pytest.mark.parametrize("host", [CREDIT], indirect=True)
    def test_credit_does_not_do_it(self, host, guest, scheduler):
        web = guest("pv")
        with scheduler.counting() as xen:  # Another test gives this host a cpupool of credit2.
            flood(host, web)
        assert not xen["halts"]


class TestQuietTransmit:
    @staticmethod
    def interrupts(guest):
        return int(guest.succeed("grep -e '-tx$' /proc/interrupts").split()[1])

    def test_a_steady_flow_of_replies_costs_few_interrupts(self, host, web):
        """A stall of the emulator looks like a guest that waited, and stops it for a second."""
        backend = Backend(host, web)
        goal = backend.counters()["tx_quiet"] + PINGS // 20

        def has_been_steady_for_long_enough():
            flood(host, web)  # Reading counters meanwhile would stall it.
            return backend.counters()["tx_quiet"] >= goal

        with backend.counting() as netback:
            before = self.interrupts(web)
            host.wait_until(has_been_steady_for_long_enough)
            taken = self.interrupts(web) - before
        spared = netback["tx_quiet"] - netback["tx_overdue"]
        assert spared > 0 and taken <= netback["rx_packets"] - spared

    def test_the_last_response_is_told_of(self, host, web):
        backend = Backend(host, web)

        def ends_with_an_overdue_event():
            with backend.counting() as netback:
                flood(host, web)
                host.wait_until(backend.responses_are_collected)
            return netback["tx_overdue"]

        host.wait_until(ends_with_an_overdue_event)

    def test_switched_off_every_event_is_sent(self, host, web):
        off = changed(host, "xenio set quiet-tx=off", "xenio set quiet-tx=on")
        with off, Backend(host, web).counting() as netback:
            flood(host, web)
        assert not netback["tx_quiet"]

    def test_a_sender_that_waits_is_seldom_kept_waiting(self, host, web):
        with Backend(host, web).counting() as netback:
            seconds = float(web.succeed(f"{STOP_AND_WAIT} {host.outside.address}"))
        assert 0 < netback["tx_overdue"] <= 3 + 2 * seconds
