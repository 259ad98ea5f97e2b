"""Domains that come and go leave nothing in Xen's heap."""

from raw import call
from scheduling import with_credit_in_full
from xenio_lab import hotplug
from xenio_soak import holdings

TIMER_HEAP_BYTES = 144  # a CPU allocates one when it first sets a timer


def _used(host):
    return holdings.parse(host.succeed(holdings.XEN), "").xmalloc_bytes


@with_credit_in_full
def test_a_domain_that_changes_cpupool_and_dies_leaves_no_objects(host, scheduler):
    scheduler.change(hotplug.make_side_pool([3], host.options.sched), hotplug.end_side_pool([3]))
    before = _used(host)
    domids = call(host, "create", 8, 5).split()
    assert _used(host) > before
    for domid in domids[:4]:
        # xl moves only a domain that has a name.
        host.succeed(
            f"xenstore-write /local/domain/{domid}/name bare; xl cpupool-migrate {domid} side; "
            f"xenstore-rm /local/domain/{domid}"
        )
    call(host, "destroy", *domids)
    host.wait_until(lambda: _used(host) <= before + host.options.cpus * TIMER_HEAP_BYTES)
