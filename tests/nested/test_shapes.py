"""Co-scheduling on the hosts that people own."""

import re

import pytest

from scheduling import LIGHT, LLC_CPUS

pytestmark = pytest.mark.full


def on(shape):
    hosts = [{"host": shape, "sched": sched} for sched in ("credit2", "credit")]
    return pytest.mark.parametrize("host", hosts, ids=["credit2", "credit"], indirect=True)


@on("chiplet")
def test_llcs_within_one_socket(host, guest, scheduler):
    status = host.status()
    assert (status["llcs"], status["llc_source"]) == ([[0, 1], [2, 3]], "cpuid")
    web = guest("pv")
    with host.outside.stream_to(web, LIGHT), scheduler.counting() as risen:
        for llc, cpus in enumerate(LLC_CPUS):
            scheduler.pin(host, cpus)
            scheduler.wait_until_paired(web, llc)
    assert risen["moves"]


@pytest.mark.parametrize(
    ("host", "runqueues"),
    [
        ({"host": "chiplet"}, list(LLC_CPUS)),
        ({"host": "chiplet", "xen_args": "credit2_runqueue=socket"}, ["0-3"]),
    ],
    ids=["default", "chosen"],
    indirect=["host"],
)
def test_credit2s_runqueues_are_llcs_unless_chosen_otherwise(host, runqueues):
    dump = host.succeed("xl dmesg -c >/dev/null; xl debug-keys r; xl dmesg")
    assert re.findall(r"\tcpus += (\S+)", dump) == runqueues


@on("numa")
def test_a_guest_stays_with_its_memory(host, guest, scheduler):
    web = guest("pv")
    node = LLC_CPUS.index(host.succeed("xl vcpu-list pv").split()[-1])
    with host.outside.stream_to(web, LIGHT):
        scheduler.wait_until_paired(web, llc=node)

        # Clearing the soft affinity that xl gave it moves no memory.
        before = scheduler.counters()
        scheduler.pin(web, "all")
        scheduler.pin(host, LLC_CPUS[1 - node])
        scheduler.wait_for("refused_affinity", before)
        assert scheduler.vcpus("pv")[0]["home"] is None
