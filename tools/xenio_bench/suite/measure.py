"""Makes one boot's runs."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from xenio_lab import Guest, Host, LabError
from xenio_meter import Report

from ..figures import Figures
from ..workloads import costs
from .contenders import CONTENDERS
from .plan import Boot, Run
from .rows import RIGS
from .stage import Stage
from .traffic import WORKLOADS

WARM_UP_SIZE = 1 / 8
# Each event is counted as the calls of these functions.
EVENTS = {
    "hypercalls": ("xen", ["pv_hypercall", "hvm_hypercall"]),
    "event_sends": ("xen", ["evtchn_send"]),
    "context_switches": ("xen", ["context_switch"]),
    "dom0_task_switches": ("dom0", ["__switch_to"]),
}


def _per_packet(report: Report, guests: Sequence[Guest], packets: float) -> Figures:
    totals = {
        "xen_instructions": report.total("xen").instructions,
        "dom0_instructions": report.total("dom0").instructions,
        "guest_instructions": report.total(*(guest.name for guest in guests)).instructions,
        "misses": report.total().misses,
    }
    for event, (owner, functions) in EVENTS.items():
        totals[event] = sum(report.calls(owner, function) for function in functions)
    return costs(report, packets) | {name: total / packets for name, total in totals.items()}


def measure(stage: Stage, workload: str) -> Figures:
    """Costs on a host with the meter, and timings on one without."""
    host, reports = stage.host, []

    @contextmanager
    def metered() -> Iterator[None]:
        host.meter.start()
        yield
        reports.append(host.meter.stop())

    packets, timings = WORKLOADS[workload].run(
        replace(stage, window=metered) if host.options.meter else stage
    )
    if not packets:
        raise LabError(f"{workload} delivered nothing")
    figures = _per_packet(reports[0], stage.guests, packets) if reports else timings
    return figures | {"delivered": packets}


def _set_up(host: Host, boot: Boot, size: float) -> Stage:
    rig, contender = RIGS[boot[0].rig], CONTENDERS[boot[0].contender]
    workloads = [WORKLOADS[name] for name in dict.fromkeys(run.workload for run in boot)]
    host.succeed(contender.before_guests or "true")
    guests = host.guests([f"guest{number}" for number in range(rig.guests)], *rig.lines)
    for command in filter(None, (contender.after_guests, rig.set_up)):
        host.succeed(command)
    for serve in dict.fromkeys(each.server for each in workloads if each.server):
        serve(guests[0])
    if rig.options.meter:
        host.meter.start()
    # QEMU translates code when it first runs, and the modelled caches begin empty.
    for workload in workloads:
        workload.run(Stage(host, guests, WARM_UP_SIZE))
    host.succeed(contender.proof or "true")
    return Stage(host, guests, size)


def of_boot(boot: Boot, size: float = 1) -> Iterator[tuple[Run, Figures]]:
    """Each run's figures, as they come. After a failure the host is not to be trusted."""
    stock = CONTENDERS[boot[0].contender].stock
    with Host(replace(RIGS[boot[0].rig].options, sched=boot[0].sched, stock=stock)) as host:
        stage = _set_up(host, boot, size)
        for name, runs in itertools.groupby(boot, lambda run: run.contender):
            if switch := CONTENDERS[name].switch:
                host.succeed(switch(host.options))
                WORKLOADS["tcp-in"].run(replace(stage, size=WARM_UP_SIZE))
            for run in runs:
                figures = measure(stage, run.workload)
                host.check_consoles()
                yield run, figures
            if switch_back := CONTENDERS[name].switch_back:
                host.succeed(switch_back)
