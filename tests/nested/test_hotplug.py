"""A CPU that goes offline takes no interrupt with it."""

from xenio_lab.hotplug import offline, online

ROUNDS = 40  # it is a race, which stock Xen loses only now and then


def test_the_nic_still_receives_after_its_cpu_has_gone_offline(host, scheduler):
    # Sparse, so that the NIC is waiting to interrupt, and its interrupt has not moved yet.
    with host.outside.start(f"ping -q -i 0.02 {host.address}"):
        scheduler.pin(host, "3")
        for _ in range(ROUNDS):
            host.succeed(f"xl vcpu-pin 0 all 3; sleep 0.1; {offline([3])}; {online([3])}")
    host.outside.succeed(f"ping -c 1 -w 10 {host.address}")
    assert "Broke affinity for IRQ" in host.logs.console.read_text(errors="replace")
