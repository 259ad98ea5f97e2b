"""Idle vCPUs lend to their domain's I/O vCPUs, and nothing is created."""

import re

import pytest

from scheduling import with_credit_in_full, with_each_scheduler
from xenio_lab import loads


def lent(scheduler):
    counters = scheduler.counters()
    return counters["credit_lent"] + counters["weight_lent"]


def wait_until_lending_ends(host, scheduler):
    host.wait_until(lambda: lent(scheduler) == lent(scheduler))


@pytest.fixture
def web(host, guest, scheduler):
    """A guest that dom0 serves with its first vCPU alone, on a CPU that it may have to share."""
    web = guest("pv")
    scheduler.change(loads.confine_io(0b01), loads.confine_io(0b11))
    tool = f"xl sched-{host.options.sched}"
    scheduler.change(f"{tool} -d 0 -w 64", f"{tool} -d 0 -w 256 -c 0")
    if host.options.sched == "credit2":
        yield web
        return
    # Credit lends only to a vCPU in debt, which takes contention.
    neighbours = [guest("second"), guest("third")]
    for machine in (host, *neighbours):
        scheduler.pin(machine, "0-1")
    with loads.spinning(host, neighbours):
        yield web


@with_credit_in_full
def test_dom0_lends_only_while_it_is_on_and_there_is_traffic(host, scheduler, web):
    counter = {"credit": "credit_lent", "credit2": "weight_lent"}[host.options.sched]
    before = scheduler.counters()
    with host.outside.stream_to(web):
        scheduler.wait_for(counter, before)
        scheduler.set("steal", "off")
        wait_until_lending_ends(host, scheduler)
        settled = lent(scheduler)
        host.succeed("sleep 2")
        assert lent(scheduler) == settled
        host.succeed("xl set-parameters steal=on")
        host.wait_until(lambda: lent(scheduler) > settled)
    # Lending also pauses while the lender runs our own commands.
    scheduler.wait_until_let_go()
    wait_until_lending_ends(host, scheduler)

    vcpus = scheduler.vcpus("dom0")
    assert sum(v["lent"] for v in vcpus) == sum(v["borrowed"] for v in vcpus) > 0
    dump = host.succeed("xl dmesg -c >/dev/null; xl debug-keys r; xl dmesg")
    assert set(re.findall(r"\[0\.\d\] .*\[w=(\d+)", dump)) == {"64"}


@pytest.mark.full
@with_each_scheduler
def test_a_cap_holds(host, scheduler, web):
    before = lent(scheduler)
    with host.outside.stream_to(web):
        host.succeed(f"xl sched-{host.options.sched} -d 0 -c 50")
        used = loads.cpu_use(host, 5)["dom0"]
        host.succeed(f"xl sched-{host.options.sched} -d 0 -c 0")
    assert lent(scheduler) > before and used < 0.56


@pytest.mark.full
@with_each_scheduler
def test_a_guest_lends_only_when_told_to(host, guest, scheduler):
    wide, neighbour = host.guest("lender", "vcpus=3", 'cpus="3"'), guest("second")
    scheduler.pin(neighbour, "3")
    host.succeed(f"xl sched-{host.options.sched} -d lender -w 32")

    def borrowed():
        return sum(vcpu["borrowed"] for vcpu in scheduler.vcpus("lender"))

    with loads.spinning(host, [neighbour]), host.outside.stream_to(wide):
        host.wait_until(lambda: any(vcpu["io"] for vcpu in scheduler.vcpus("lender")))
        assert not borrowed()
        host.succeed("xenio set steal=on --domain lender")
        host.wait_until(borrowed)
    wide.destroy()
