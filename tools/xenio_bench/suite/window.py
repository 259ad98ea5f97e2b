"""Runs one workload, and gives its figures."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from xenio_build.steps import say
from xenio_lab import LabError
from xenio_meter import Report

from ..figures import Figures
from . import disturbance
from .stage import Stage
from .traffic import WORKLOADS

TRIES = 3
# Each event is counted as the calls of these functions.
EVENTS = {
    "hypercalls": ("xen", ["pv_hypercall", "hvm_hypercall"]),
    "event_sends": ("xen", ["evtchn_send"]),
    "context_switches": ("xen", ["context_switch"]),
    "dom0_task_switches": ("dom0", ["__switch_to"]),
}


def _costs(report: Report, stage: Stage) -> Figures:
    everything, on_host = report.total(), report.total("xen", "dom0")
    events = {
        event: sum(report.calls(owner, function) for function in functions)
        for event, (owner, functions) in EVENTS.items()
        if not (owner == "xen" and stage.host.options.kvm)
    }
    return {
        "modelled_cycles": everything.cycles,
        "host_instructions": on_host.instructions,
        "xen_instructions": report.total("xen").instructions,
        "dom0_instructions": report.total("dom0").instructions,
        "guest_instructions": report.total(*(guest.name for guest in stage.guests)).instructions,
        "bridge_instructions": report.total("dom0", module="bridge").instructions,
        "spinning": on_host.spinning,
        "stalled": everything.stalled,
        "misses": everything.misses,
        "streamed_misses": everything.streamed,
        "cross_llc_lines": everything.cross_llc,
        "guests_cross_llc_lines": everything.cross_llc - on_host.cross_llc,
        "exits": everything.exits,
        **events,
    }


def _once(stage: Stage, workload: str) -> Figures:
    host, reports = stage.host, []

    @contextmanager
    def metered() -> Iterator[None]:
        host.meter.start()
        yield
        # Without their symbols, the guests' own stalls would be charged.
        reports.append(host.meter.stop(guest_symbols=True))

    before = disturbance.read(host)
    packets, timings = WORKLOADS[workload].run(
        replace(stage, window=metered) if host.options.meter else stage
    )
    if not packets:
        raise LabError(f"{workload} delivered nothing")
    costs = _costs(reports[0], stage) if reports else {}
    return {
        **{name: total / packets for name, total in costs.items()},
        **timings,
        "delivered": packets,
        "slowdown": stage.slowdown,
        "disturbance": 100 * disturbance.since(before, host),
    }


def is_disturbed(figures: Figures) -> bool:
    return figures.get("disturbance", 0) > 100 * disturbance.QUIET


def measure(stage: Stage, workload: str) -> Figures:
    """Timings and, with the meter, costs: of the first try that is not disturbed, or the least."""
    tries = []
    for _ in range(TRIES):
        tries.append(figures := _once(stage, workload))
        if not is_disturbed(figures):
            break
        say(f"  other work took {figures['disturbance']:.0f}% of the CPU time during {workload}")
    return min(tries, key=lambda figures: figures["disturbance"])
