"""The benchmark's hosts and workloads work, in runs too short to compare."""

import pytest

from xenio_bench.suite import measure, rows
from xenio_bench.suite.plan import Run
from xenio_bench.suite.stage import Stage

SIZE = 1 / 16


def figures_of(lab, rig, contender, workloads):
    lab.close()
    boot = [Run(rig, "credit", contender, workload, 0) for workload in workloads]
    return {run.workload: figures for run, figures in measure.of_boot(boot, SIZE)}


def workloads_on(rig):
    return list(
        dict.fromkeys(each for row in rows.FULL if row.rig == rig for each in row.workloads)
    )


@pytest.mark.parametrize("host", [{"meter": True}], indirect=True)
def test_a_ping_is_counted_in_every_way(host, guest):
    ping = measure.measure(Stage(host, [guest("pv")], SIZE), "ping")
    assert ping["delivered"] == 125
    assert ping["host_instructions"] == pytest.approx(
        ping["xen_instructions"] + ping["dom0_instructions"]
    )
    # The request and the reply each cross between domains.
    assert ping["hypercalls"] > ping["event_sends"] >= 1
    assert ping["context_switches"] and ping["dom0_task_switches"] and ping["guest_instructions"]


@pytest.mark.full
@pytest.mark.parametrize("rig", ["counted", "timed"])
def test_every_workload_delivers(lab, rig):
    found = figures_of(lab, rig, "no-steal", workloads_on(rig))
    assert list(found) == workloads_on(rig)
    assert all(("modelled_cycles" in each) == (rig == "counted") for each in found.values())


@pytest.mark.full
@pytest.mark.parametrize("contender", ["tuned", "netfilter", "ovs"])
def test_a_rival_switches_frames_its_own_way(lab, contender):
    ping = figures_of(lab, "counted", contender, ["ping"])["ping"]
    assert bool(ping["bridge_instructions"]) == (contender != "ovs")
