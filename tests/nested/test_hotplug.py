"""A CPU that leaves takes no interrupt with it, strands no vCPU, and leaves no timer behind."""

import re

import pytest

from scheduling import CREDIT, CREDIT2
from xenio_lab.hotplug import end_side_pool, make_side_pool, offline, online

ROUNDS = 40  # it is a race, which stock Xen loses only now and then
# The CPU that takes a level-triggered interrupt owes an EOI until dom0 has handled it.
LEVEL = {"xen_args": "ioapic_ack=new -- pci=nomsi"}


@pytest.mark.parametrize(
    ("host", "kind"),
    [({}, "msi"), pytest.param(LEVEL, "ioapic-level", marks=pytest.mark.full)],
    indirect=["host"],
)
def test_the_nic_still_receives_after_its_cpu_has_gone_offline(host, kind, scheduler):
    host.succeed(f"grep {kind}.*virtio /proc/interrupts")
    # Sparse, so that the NIC is waiting to interrupt, and its interrupt has not moved yet.
    with host.outside.start(f"ping -q -i 0.02 {host.address}"):
        scheduler.pin(host, "3")
        for _ in range(ROUNDS):
            host.succeed(f"xl vcpu-pin 0 all 3; sleep 0.1; {offline([3])}; {online([3])}")
    host.outside.succeed(f"ping -c 1 -w 10 {host.address}")
    assert "Broke affinity for IRQ" in host.logs.console.read_text(errors="replace")


@pytest.mark.parametrize(
    "host",
    [
        pytest.param(CREDIT, id="credit"),
        pytest.param(CREDIT2, id="credit2", marks=pytest.mark.full),
    ],
    indirect=True,
)
@pytest.mark.parametrize(
    ("leave", "come_back"),
    [
        pytest.param(offline([3]), online([3]), id="offline"),
        pytest.param(
            "xl cpupool-cpu-remove Pool-0 3",
            "xl cpupool-cpu-add Pool-0 3",
            id="cpupool",
            marks=pytest.mark.full,
        ),
    ],
)
def test_a_busy_vcpu_outlives_the_only_cpu_that_it_may_use(host, leave, come_back, scheduler):
    if host.options.sched == "credit":
        # Each tick picks a CPU for the running vCPU. One must fall while the CPU is leaving.
        scheduler.change("xl sched-credit -s -t 1", "xl sched-credit -s -t 30")
    scheduler.pin(host, "all")
    with host.start("taskset -c 1 sh -c 'while :; do :; done'"):
        for _ in range(ROUNDS):
            row = host.succeed(f"xl vcpu-pin 0 1 3; {leave}; xl vcpu-list 0; {come_back}")
            assert re.search(r"^Domain-0 +0 +1 +[012] .* all / all$", row, re.MULTILINE), row


@pytest.mark.full
@pytest.mark.parametrize("host", [CREDIT], indirect=True)
def test_credits_timers_may_fire_while_a_pools_only_cpu_comes_and_goes(host, scheduler):
    scheduler.change(make_side_pool([3], "credit"), end_side_pool([3]))
    host.succeed("xl sched-credit -s -p side -t 1")
    leave, come_back = (f"xl cpupool-cpu-{verb} side 3" for verb in ("remove", "add"))
    for _ in range(ROUNDS):
        pools = host.succeed(f"{leave}; xl cpupool-list side; {come_back}; " * 5)
        assert re.findall(r"^side +(\d+)", pools, re.MULTILINE) == ["0"] * 5


@pytest.mark.full
def test_credit2_may_balance_while_a_runqueue_comes_and_goes(host, scheduler):
    leave, come_back = (f"xl cpupool-cpu-{verb} Pool-0 2,3" for verb in ("remove", "add"))
    scheduler.pin(host, "0-1")
    before = host.logs.console.read_text(errors="replace").count("First cpu on runqueue")
    # Each of these wake-ups may make CPU 0 or 1 look for a less loaded runqueue.
    with host.outside.start(f"ping -q -f {host.address}"):
        for _ in range(ROUNDS):
            host.succeed(f"{leave}; {come_back}; " * 3)
    made = host.logs.console.read_text(errors="replace").count("First cpu on runqueue") - before
    assert made == 3 * ROUNDS
