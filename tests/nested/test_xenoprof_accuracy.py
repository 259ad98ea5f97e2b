"""xenoprof against the meter's exact counts, on a host whose clock counts instructions.

Its CPUs take turns, so one that is not halted may still not be running. All work is therefore kept
on CPU 1. CPU 0 wakes for its timer alone, and its NMI finds CPU 1 just where the clock stopped it.
"""

import time
from collections import Counter

import pytest

from profiling import interrupt, interrupted, recording
from xenio_lab import loads, qemu
from xenoprof.record.command import DEFAULT_RATE

COUNTING = {"icount": True, "llcs": 1, "cores": 2, "dom0_vcpus": 1, "meter": True, "model": "none"}
UNNAMED = ("[unknown]", "[no symbol]", "[stubs]")
SLOW_HARDWARE = 1e9  # instructions a second

pytestmark = [
    pytest.mark.full,
    pytest.mark.parametrize("host", [COUNTING], ids=["icount"], indirect=True),
]


@pytest.fixture
def web(host, guest):
    host.succeed("xl vcpu-pin 0 all 1")
    return guest("pv", 'cpus="1"')


def shares(rows, field):
    """By owner and symbol."""
    total, found = sum(row[field] for row in rows), Counter()
    for row in rows:
        name = UNNAMED[0] if row["symbol"] in UNNAMED else row["symbol"]
        found[row["owner"], name] += row[field] / total
    return found


def test_owners_and_top_symbols_agree_with_the_meter(host, web):
    # The guest runs dom0's kernel. Its modules are left unnamed on both sides.
    host.succeed("grep -vF [ /proc/kallsyms >/tmp/System.map", 300)
    host.meter.start()
    options = "--rate 2000 --symbols pv=/tmp/System.map"
    with recording(host, options) as (job, pid), host.outside.stream_to(web):
        host.meter.start()
        time.sleep(60)
        host.succeed(f"kill -INT {pid}")
        report = host.meter.stop(guest_symbols=True)
        profile = interrupted(host, job)

    exact = shares(report.to_json()["symbols"], "instructions")
    sampled = shares(profile.rows(), "samples")
    print(f"{profile.samples} samples, {report.total().instructions} instructions")
    for owner in ("xen", "dom0", "pv"):
        a, b = (sum(n for key, n in each.items() if key[0] == owner) for each in (exact, sampled))
        print(f"{owner}: {a:.1%} counted, {b:.1%} sampled")
        assert a > 0.05 and abs(a - b) <= 0.05
    for key, share in exact.most_common(15):
        print(f"{key}: {share:.2%} counted, {sampled[key]:.2%} sampled")
    agreed = dict(exact.most_common(10)).keys() & dict(sampled.most_common(10)).keys()
    print(f"{len(agreed)} of the top ten agree")
    assert len(agreed) >= 7


def test_a_sample_costs_little(host, web):
    def host_share():
        host.meter.start()
        time.sleep(15)
        report = host.meter.stop()
        everything = report.total().instructions
        return [report.total(owner).instructions / everything for owner in ("xen", "dom0")]

    with loads.spinning(host, [web]):
        before = host_share()
        with recording(host) as (job, pid):
            during = host_share()
            interrupt(host, job, pid)

    # The busy CPU is charged for the idle one's samples too, and for the recorder.
    between_samples = 1e9 / qemu.ICOUNT_NANOSECONDS / DEFAULT_RATE
    xen, dom0 = ((b - a) * between_samples for a, b in zip(before, during, strict=True))
    print(f"a period costs {xen:.0f} instructions in Xen and {dom0:.0f} in dom0")
    assert xen > 0
    assert (xen + dom0) * DEFAULT_RATE <= 0.03 * SLOW_HARDWARE
