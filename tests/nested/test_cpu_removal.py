"""vCPUs may be pinned, and domains come and go, while a CPU is being removed."""

from contextlib import contextmanager

import pytest

from raw import CALLS
from scheduling import LIGHT, with_credit_in_full
from xenio_lab.hotplug import end_side_pool, make_side_pool, offline, online

ROUNDS = 25
REMOVALS = {
    "offline": (offline([3]), online([3])),
    "cpupool": ("xl cpupool-cpu-remove Pool-0 3", "xl cpupool-cpu-add Pool-0 3"),
}
POOL_SIZE = "xl cpupool-list {} | awk 'NR == 2 {{ print $2 }}'"


@contextmanager
def churning(host, cpu, pool=0):
    """Domains are made, pinned to that CPU and destroyed, as fast as Xen allows.

    At the end the result says how often each call succeeded, and how often it was refused.
    """
    calls = {}
    with host.start(f"rm -f /run/enough; {CALLS} churn {cpu} {pool}") as job:
        host.wait_until(lambda: job.out or not job.running)
        yield calls
        host.succeed("touch /run/enough")
        calls |= {name: int(n) for name, n in map(str.split, job.succeed().splitlines()[1:])}


def remove_and_restore(host, pool, leave, come_back, size):
    for _ in range(ROUNDS):
        assert int(host.succeed(f"{leave} >&2; {POOL_SIZE.format(pool)}; {come_back} >&2")) == size


@with_credit_in_full
@pytest.mark.parametrize("how", ["cpupool", pytest.param("offline", marks=pytest.mark.full)])
def test_pinning_and_creating_domains_under_traffic(host, guest, scheduler, how):
    web = guest("pv")
    scheduler.change("true", "xl vcpu-pin pv all all all")
    repin = "while :; do for cpus in 3 2-3 all; do xl vcpu-pin pv all $cpus; done; done"
    with host.outside.stream_to(web, LIGHT) as stream:
        scheduler.wait_until_paired(web)
        with host.start(repin), churning(host, 3) as calls:
            remove_and_restore(host, "Pool-0", *REMOVALS[how], size=3)
        assert stream.running
    assert calls["created"] == calls["destroyed"] > ROUNDS
    assert calls["pinned"] and calls["not-pinned"]
    web.succeed("true")


@pytest.mark.full
@with_credit_in_full
def test_creating_domains_in_a_pool_that_loses_its_last_cpu(host, scheduler):
    scheduler.change(make_side_pool([3], host.options.sched), end_side_pool([3]))
    pool = max(int(row.split()[-1]) for row in host.succeed("xenhypfs ls /cpupool").splitlines())
    # It is refused while the pool has a domain.
    size = POOL_SIZE.format("side")
    leave = f"until [ $({size}) = 0 ]; do xl cpupool-cpu-remove side 3 || :; done"
    with churning(host, 3, pool) as calls:
        remove_and_restore(host, "side", leave, "xl cpupool-cpu-add side 3", size=0)
    assert calls["created"] == calls["destroyed"] > 0 and calls["not-created"]
