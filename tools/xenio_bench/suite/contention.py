"""Workloads in which guests compete for the CPUs."""

import time
from collections.abc import Sequence
from contextlib import ExitStack

from xenio_lab import Guest, Host, loads, xentrace
from xenio_lab.machine import Machine

from ..workloads import INWARDS, TCP_FRAME_BYTES, received, start, transfer
from . import paced
from .stage import Delivery, Stage

BUSY_SECONDS, BUSY_RATE = 4, 250
TRACED_SECONDS = 1
CONTENDED_SECONDS = 3
SPARE_SECONDS = 2  # real ones
WAIT_GRACE = 0.010  # twice the default cosched-wait-us: to be let out, and then to get a CPU


def _cpu_seconds(host: Host, guests: Sequence[Guest]) -> float:
    """By Xen's runstate times. Unlike xentop, this leaves dom0 alone between two readings."""
    rows = [line.split() for line in host.succeed("xl list").splitlines()]
    return sum(float(row[-1]) for row in rows if row[0] in {guest.name for guest in guests})


def requests(with_stream: bool, stage: Stage) -> Delivery:
    """To the first guest, while the others are busy."""
    host, (guest, *neighbours) = stage.host, stage.guests
    with loads.spinning(host, neighbours), ExitStack() as stack:
        before, began = _cpu_seconds(host, neighbours), stage.now()
        if with_stream:
            extent = f"-t {stage.real_seconds(BUSY_SECONDS) + SPARE_SECONDS}"
            stream = stack.enter_context(start(host, guest, f"{INWARDS} {extent}"))
        answered, timings = paced.requests(BUSY_SECONDS * BUSY_RATE, BUSY_RATE, stage)
        if with_stream:
            timings["throughput"] = received(stream)["bits_per_second"] / 1e6
        used = _cpu_seconds(host, neighbours) - before
        if neighbours:
            timings["neighbours_cpu"] = 100 * used / (stage.now() - began)
    return Delivery(answered, timings)


def _runstates(host: Host) -> dict[tuple[str, int], tuple[int, int]]:
    """Each vCPU's nanoseconds of running and of queueing. Only xenio tells the second."""
    return {
        (v["name"] if v["domid"] else host.name, v["vcpu"]): (v["running_ns"], v["queued_ns"])
        for v in host.status()["vcpus"]
    }


def streams(stage: Stage) -> Delivery:
    """Into half of the guests, while the others are busy. The runstates show who holds it up."""
    host, half = stage.host, len(stage.guests) // 2
    receivers, neighbours = stage.guests[:half], stage.guests[half:]
    with loads.spinning(host, neighbours):
        before, began = _runstates(host), stage.now()
        extent = f"-t {stage.real_seconds(CONTENDED_SECONDS)}"
        summaries = transfer(host, receivers, f"{INWARDS} {extent}")
        after, percent = _runstates(host), (stage.now() - began) * 1e9 / 100

    def shares(machines: Sequence[Machine], state: int) -> list[float]:
        names = {each.name for each in machines}
        return [(after[v][state] - before[v][state]) / percent for v in after if v[0] in names]

    running, queueing = max(zip(shares([host], 0), shares([host], 1), strict=True))
    timings = {
        "throughput": sum(each["bits_per_second"] for each in summaries) / 1e6,
        "backend_cpu": running,
        "backend_queueing": queueing,
        "receivers_queueing": max(shares(receivers, 1)),
        "dom0_cpu": sum(shares([host], 0)),
        "neighbours_cpu": sum(shares(neighbours, 0)),
    }
    return Delivery(sum(each["bytes"] for each in summaries) / TCP_FRAME_BYTES, timings)


def event_flood(stage: Stage) -> Delivery:
    host, (flooder, *neighbours) = stage.host, stage.guests
    with flooder.start(loads.FLOOD_EVENTS) as flood:
        host.wait_until(lambda: "flooding" in flood.out)
        with loads.spinning(host, neighbours):
            use = loads.cpu_use(host, seconds := stage.scaled(BUSY_SECONDS))
    shares = {
        "flooder_cpu": 100 * use[flooder.name],
        "neighbours_cpu": 100 * sum(use[each.name] for each in neighbours),
    }
    return Delivery(seconds, shares)


def traced_streams(stage: Stage) -> Delivery:
    host, seconds = stage.host, stage.scaled(TRACED_SECONDS)
    with ExitStack() as streams:
        for guest in stage.guests:
            streams.enter_context(host.outside.stream_to(guest, INWARDS))
        records = xentrace.record(host, xentrace.RUNSTATE_MASK, seconds)
    time.sleep(SPARE_SECONDS)  # for the servers to notice the end
    share = xentrace.idle_while_queueing(records, WAIT_GRACE)
    return Delivery(seconds, {"idle_while_queueing": 100 * share})
