"""What `make bench` measures. docs/results.md gives the method of each."""

import itertools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

from xenio.paired import alternate
from xenio_build.steps import say
from xenio_lab import Guest, Host, LabError, Options, loads, xentrace
from xenio_lab.options import SCHEDULERS, SHAPES

from . import workloads
from .results import Comparison
from .workloads import Figures

TIMED_SECONDS = 10
METERED_SECONDS = 15
RUNS_IN_ONE_BOOT = 3
WARM_UP_SECONDS = 2
# xenio's stated bound: twice the default cosched-wait-us.
WAIT_GRACE = 0.010

Measure = Callable[[Host, Sequence[Guest]], Figures]


def stream_beside_neighbours(host: Host, guests: Sequence[Guest]) -> Figures:
    guest, *neighbours = guests
    with loads.spinning(host, neighbours):
        seconds = TIMED_SECONDS + WARM_UP_SECONDS
        stream = workloads.start_tcp(host, guest, f"-t {seconds} -O {WARM_UP_SECONDS}")
        pings = host.outside.start(
            f"sleep {WARM_UP_SECONDS}; ping -i 0.02 -w {seconds} {guest.address}"
        )
        use = loads.cpu_use(host, TIMED_SECONDS)
        speed = workloads.received(stream)["bits_per_second"] / 1e6
        trips = sorted(map(float, re.findall(r"time=([\d.]+) ms", pings.wait().out)))
    if not trips:
        raise LabError(f"{guest.name} answered no ping")
    return {
        "throughput": speed,
        "p99_round_trip": trips[math.ceil(0.99 * len(trips)) - 1],
        "neighbours_cpu": 100 * sum(use[each.name] for each in neighbours),
        "dom0_cpu": 100 * use["dom0"],
    }


def stream_through_one_vcpu(host: Host, guests: Sequence[Guest]) -> Figures:
    host.succeed(loads.confine_io(1))
    return stream_beside_neighbours(host, guests)


def event_flood(host: Host, guests: Sequence[Guest]) -> Figures:
    flooder, *neighbours = guests
    with flooder.start(loads.FLOOD_EVENTS) as flood:
        host.wait_until(lambda: "flooding" in flood.out)
        with loads.spinning(host, neighbours):
            use = loads.cpu_use(host, TIMED_SECONDS)
    return {
        "flooder_cpu": 100 * use[flooder.name],
        "neighbours_cpu": 100 * sum(use[each.name] for each in neighbours),
    }


def streams_traced(host: Host, guests: Sequence[Guest]) -> Figures:
    with ExitStack() as streams:
        for guest in guests:
            streams.enter_context(host.outside.stream_to(guest, "-l 16K"))
        records = xentrace.record(host, xentrace.RUNSTATE_MASK, 3)
    host.outside.succeed(f"sleep {WARM_UP_SECONDS}")  # for the servers to notice the end
    return {"idle_while_queueing": 100 * xentrace.idle_while_queueing(records, WAIT_GRACE)}


def streams_metered(host: Host, guests: Sequence[Guest]) -> Figures:
    # For a time, not an amount, so that no stream ends early and thins the crowd.
    extent = f"-t {METERED_SECONDS}"
    return workloads.per_frame(host, partial(workloads.tcp_in, host, guests, extent))


def stream_metered(host: Host, guests: Sequence[Guest]) -> Figures:
    return workloads.per_frame(host, partial(workloads.tcp_in, host, guests))


def _metered(workload: Callable[[Host, Guest, Guest], float]) -> Measure:
    """For a workload on one or both of two guests."""
    return lambda host, guests: workloads.per_frame(host, partial(workload, host, *guests))


HEADLINE = [
    ("Ping, per round trip", _metered(lambda host, one, _: workloads.ping(host, one) / 2)),
    ("UDP out of a guest", _metered(lambda host, one, _: workloads.udp_out(host, one))),
    ("TCP into a guest", _metered(lambda host, one, _: workloads.tcp_in(host, [one]))),
    ("TCP out of a guest", _metered(lambda host, one, _: workloads.tcp_out(host, one))),
    ("TCP between guests", _metered(lambda _, one, other: workloads.tcp_between(one, other))),
]


def _start_guests(host: Host, count: int) -> list[Guest]:
    return host.guests([f"guest{number}" for number in range(count)])


@dataclass(frozen=True)
class Switch:
    """xenio with a setting off against xenio with it on, in one boot."""

    name: str
    options: Options
    setting: str
    guests: int
    measures: Sequence[tuple[str, Measure]]
    schedulers: Sequence[str] = SCHEDULERS
    set_up: Sequence[str] = ()
    """Commands for dom0, once the guests are up."""

    def run(self, sched: str, pairs: int) -> Iterator[Comparison]:
        values = (f"{self.setting}=off", f"{self.setting}=on")
        results = [Comparison(self.name, sched, title, values) for title, _ in self.measures]
        with Host(replace(self.options, sched=sched)) as host:
            guests = _start_guests(host, self.guests)
            for command in self.set_up:
                host.succeed(command)
            if self.options.meter:
                host.meter.start()
            workloads.warm_up(host, guests if self.options.meter else guests[:1])
            for result, (_, measure) in zip(results, self.measures, strict=True):
                for side in alternate(pairs):
                    host.succeed(f"xenio set {values[side]}")
                    say(result.add(side, measure(host, guests)))
            host.check_consoles()
        yield from results


@dataclass(frozen=True)
class AgainstStock:
    """Stock Xen against xenio. Timed measures come first, as the meter slows a host for good."""

    name: str
    options: Options
    guests: int
    timed: Sequence[tuple[str, Measure]]
    metered: Sequence[tuple[str, Measure]]
    alternating: bool = True
    """Otherwise each contender boots once, for all of its runs, and makes fewer."""
    schedulers: Sequence[str] = SCHEDULERS
    """Those that run unless the user chooses."""

    def _boots(self, pairs: int) -> list[tuple[int, int]]:
        """Each boot's contender, and how many runs it makes."""
        order = alternate(pairs) if self.alternating else sorted(alternate(pairs))
        return [(side, len(list(runs))) for side, runs in itertools.groupby(order)]

    def run(self, sched: str, pairs: int) -> Iterator[Comparison]:
        pairs = pairs if self.alternating else min(pairs, RUNS_IN_ONE_BOOT)
        measures = [*self.timed, *self.metered]
        results = [Comparison(self.name, sched, title, ("stock", "xenio")) for title, _ in measures]
        for side, runs in self._boots(pairs):
            with Host(replace(self.options, sched=sched, stock=not side, meter=True)) as host:
                guests = _start_guests(host, self.guests)
                for result, (_, measure) in zip(results, measures, strict=True):
                    if result is results[len(self.timed)]:
                        host.meter.start()
                        workloads.warm_up(host, guests)
                    for _ in range(runs):
                        say(result.add(side, measure(host, guests)))
                host.check_consoles()
        yield from results


DEFAULT: list[Switch | AgainstStock] = [
    AgainstStock("datapath", Options(), 2, [], HEADLINE, alternating=False),
    Switch(
        "steer",
        Options(meter=True, xen_args="cosched=off"),
        "steer",
        2,
        [("TCP into two guests, pinned to different LLCs", streams_metered)],
        schedulers=[Options.sched],
        set_up=["xl vcpu-pin guest0 all 0-1", "xl vcpu-pin guest1 all 2-3"],
    ),
    Switch(
        "steal",
        Options(llcs=1, dom0_vcpus=4),
        "steal",
        4,
        [
            ("A stream beside three busy guests on two CPUs", stream_beside_neighbours),
            ("The same, with dom0's I/O on one vCPU", stream_through_one_vcpu),
        ],
    ),
    Switch(
        "neighbours",
        Options(xen_args="steal=off"),
        "cosched",
        4,
        [("A stream beside three busy guests on four CPUs", stream_beside_neighbours)],
        set_up=["xenio set steer=off"],
    ),
    AgainstStock(
        "crowd",
        Options(),
        6,
        [
            ("An event flood beside five busy guests", event_flood),
            ("Six streams, traced", streams_traced),
        ],
        [("Six streams", streams_metered)],
        schedulers=[Options.sched],
    ),
]
ON_EACH_SHAPE = [
    AgainstStock(
        shape,
        Options(host=shape),
        1,
        [],
        [(f"TCP into a guest on the {shape} host", stream_metered)],
        alternating=False,
    )
    for shape in SHAPES
]
SCENARIOS = [
    *DEFAULT,
    AgainstStock(
        "slow-rdtsc", Options(xen_args="fast-rdtsc=off"), 2, [], HEADLINE, alternating=False
    ),
    *ON_EACH_SHAPE,
]
