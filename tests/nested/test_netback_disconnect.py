"""A vif's queues cost the shared xenwatch thread no more waiting than they do on stock."""

import pytest

from vifs import Backend, changed

LIMIT = "/sys/module/xen_netback/parameters/max_queues"


@pytest.mark.full
@pytest.mark.parametrize("host", [{"meter": True}], indirect=True)
def test_a_queue_adds_one_grace_period(host):
    wide, waits = host.guest("wide", "vcpus=2"), []
    for queues in (1, 2):
        with changed(host, f"echo {queues} > {LIMIT}", f"echo 2 > {LIMIT}"):
            backend = Backend.attach(host, wide, "bridge=xenbr0")
        host.meter.start()
        host.succeed(backend.detach_command())
        waits.append(host.meter.stop().calls("dom0", "synchronize_net"))
    assert waits[1] - waits[0] == 1, waits
    wide.destroy()
