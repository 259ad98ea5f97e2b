"""Makes one boot's runs."""

import itertools
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace

from xenio_lab import Host
from xenio_lab.pace import HARDWARE_RATE

from ..figures import Figures
from .contenders import CONTENDERS
from .plan import Boot, Run
from .rows import RIGS
from .stage import Stage
from .traffic import WORKLOADS
from .window import measure

WARM_UP_SIZE = 1 / 8
SETTLE_SECONDS = 0.4
"""Nested ones, in which a scheduler can respond to a change in who is busy."""


def _warm_up(stage: Stage, workload: str, seconds: float) -> None:
    """At least once: QEMU translates code when it first runs, and the modelled caches are cold."""
    until = stage.now() + seconds * stage.size
    while True:
        WORKLOADS[workload].run(replace(stage, size=min(stage.size, WARM_UP_SIZE)))
        if stage.now() >= until:
            return


def _combined(parts: Sequence[Figures]) -> Figures:
    means = {name: statistics.fmean(part[name] for part in parts) for name in parts[0]}
    return means | {"disturbance": max(part["disturbance"] for part in parts)}


def _repeat(stage: Stage, runs: Sequence[Run]) -> Iterator[tuple[Run, Figures]]:
    """Each guest takes the first place in turn, since a cost depends on where its vCPU settled."""
    parts: dict[Run, list[Figures]] = {run: [] for run in runs}
    turns = RIGS[runs[0].rig].turns
    for turn in range(turns):
        turned = replace(stage, guests=[*stage.guests[turn:], *stage.guests[:turn]])
        due = [run for run in runs if turn == 0 or WORKLOADS[run.workload].guests]
        for _, alike in itertools.groupby(due, lambda run: WORKLOADS[run.workload].guests):
            for place, run in enumerate(alike):
                _warm_up(turned, run.workload, 0 if place else SETTLE_SECONDS)
                parts[run].append(measure(turned, run.workload))
                stage.host.check_consoles()
                if len(parts[run]) == (turns if WORKLOADS[run.workload].guests else 1):
                    yield run, _combined(parts[run])


def _set_up(host: Host, boot: Boot, size: float) -> Stage:
    rig, contender = RIGS[boot[0].rig], CONTENDERS[boot[0].contender]
    host.succeed(contender.before_guests or "true")
    guests = host.guests([f"guest{number}" for number in range(rig.guests)], *rig.lines)
    for command in filter(None, (contender.after_guests, rig.set_up)):
        host.succeed(command)
    for serve in filter(None, dict.fromkeys(WORKLOADS[run.workload].server for run in boot)):
        for guest in guests:
            serve(guest)
    if rig.options.meter:
        host.meter.start()  # which slows the CPUs, so it comes before the clock is fitted to them
    return Stage(host, guests, size)


def of_boot(
    boot: Boot, size: float = 1, rate: float = HARDWARE_RATE
) -> Iterator[tuple[Run, Figures]]:
    """Each run's figures, as they come. After a failure the host is not to be trusted."""
    system, options = CONTENDERS[boot[0].contender].system, RIGS[boot[0].rig].options
    options = replace(options, sched=boot[0].sched, stock=system == "stock", kvm=system == "kvm")
    with Host(options) as host:
        stage = _set_up(host, boot, size)
        with host.clock.slowed(rate):
            for name, its in itertools.groupby(boot, lambda run: run.contender):
                contender = CONTENDERS[name]
                host.succeed(contender.switch(options) if contender.switch else "true")
                for _, runs in itertools.groupby(its, lambda run: run.repeat):
                    for made in _repeat(stage, list(runs)):
                        if contender.proof:
                            host.succeed(contender.proof)
                        yield made
                host.succeed(contender.switch_back or "true")
