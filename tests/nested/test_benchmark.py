"""The benchmark's hosts and workloads work, in runs too short to compare."""

import pytest

from xenio_bench.suite import measure, rows, window
from xenio_bench.suite.plan import Run
from xenio_bench.suite.stage import Stage

SIZE = 1 / 16


def figures_of(lab, rig, contender, workloads):
    lab.close()
    boot = [Run(rig, "credit", contender, workload, 0) for workload in workloads]
    return {run.workload: figures for run, figures in measure.of_boot(boot, SIZE)}


def workloads_on(*rigs):
    return list(
        dict.fromkeys(each for row in rows.FULL if row.rig in rigs for each in row.workloads)
    )


@pytest.mark.parametrize("host", [{"meter": True}], indirect=True)
def test_a_ping_is_counted_in_every_way(host, guest):
    ping = window.measure(Stage(host, [guest("pv")], SIZE), "ping")
    assert ping["delivered"] == 125 and not ping["lost"]
    assert ping["host_instructions"] == pytest.approx(
        ping["xen_instructions"] + ping["dom0_instructions"]
    )
    # The request and the reply each cross between domains.
    assert ping["hypercalls"] > ping["event_sends"] >= 1
    assert ping["context_switches"] and ping["dom0_task_switches"] and ping["guest_instructions"]
    assert 0 < ping["median_round_trip"] <= ping["p99_round_trip"]


@pytest.mark.full
@pytest.mark.parametrize(("rig", "alike"), [("two", ["counted", "queues"]), ("timed", [])])
def test_every_workload_delivers(lab, rig, alike):
    found = figures_of(lab, rig, "no-steal", workloads := workloads_on(rig, *alike))
    assert list(found) == workloads
    assert all(("modelled_cycles" in each) == (rig == "two") for each in found.values())


@pytest.mark.full
@pytest.mark.parametrize("contender", ["tuned", "netfilter", "ovs", "kvm"])
def test_a_rival_switches_frames_its_own_way(lab, contender):
    ping = figures_of(lab, "pvh", contender, ["ping"])["ping"]
    assert bool(ping["bridge_instructions"]) == (contender != "ovs")
    assert bool(ping["xen_instructions"]) == (contender != "kvm")
    assert ping["guest_instructions"] > 1000 and ping["exits"] >= 1
