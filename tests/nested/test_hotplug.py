"""A CPU that goes offline takes no interrupt with it."""

import pytest

from xenio_lab.hotplug import offline, online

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
