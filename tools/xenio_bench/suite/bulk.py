"""Workloads that go as fast as they can."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from xenio_lab import Guest

from .. import web
from ..workloads import INWARDS, TCP_FRAME_BYTES, transfer
from . import peer
from .stage import Delivery, Stage

TCP_BYTES = 60 << 20
EACH_BYTES = 20 << 20
DATAGRAMS = 8000
STREAM_SECONDS = 0.25
WEB_SECONDS = 0.25


def _delivery(octets: float, seconds: float, unit: int) -> Delivery:
    return Delivery(octets / unit, {"throughput": 8 * octets / seconds / 1e6})


def _iperf3(stage: Stage, guests: Sequence[Guest], options: str, unit: int) -> Delivery:
    with stage.window():
        summaries = transfer(stage.host, guests, options)
    # The receiver does the timing, and only a guest's clock is slowed.
    slowdown = stage.slowdown if "-R" in options.split() else 1
    seconds = max(each["seconds"] for each in summaries) / slowdown
    return _delivery(sum(each["bytes"] for each in summaries), seconds, unit)


def tcp(options: str, stage: Stage) -> Delivery:
    options += f" -n {stage.scaled(TCP_BYTES)}"
    return _iperf3(stage, stage.guests[:1], options, TCP_FRAME_BYTES)


def tcp_into_each(stage: Stage) -> Delivery:
    return _iperf3(stage, stage.guests, f"{INWARDS} -n {stage.scaled(EACH_BYTES)}", TCP_FRAME_BYTES)


def streams(each: int, stage: Stage) -> Delivery:
    # For a time, not an amount, so that no stream ends early and thins the crowd.
    options = f"{INWARDS} -P {each} -t {stage.real_seconds(STREAM_SECONDS)}"
    return _iperf3(stage, stage.guests, options, TCP_FRAME_BYTES)


def udp_out(payload: int, stage: Stage) -> Delivery:
    # A host that the meter does not slow can overflow the receiver's socket, and iperf3 would then
    # wait in vain for its count.
    extent = f"-k {stage.scaled(DATAGRAMS)}" if stage.host.options.meter else "-t 1"
    return _iperf3(stage, stage.guests[:1], f"-u -b 0 -l {payload} {extent} -R", payload)


def serve_peer(guest: Guest) -> None:
    source = Path(peer.__file__).read_text(encoding="utf-8")
    guest.succeed(f"python3 -S -c {shlex.quote(source)} &>/tmp/peer.log &")
    guest.wait_for_port(peer.PORT)


def tcp_between(stage: Stage) -> Delivery:
    order = [*(guest.address for guest in stage.guests[:2]), stage.scaled(TCP_BYTES)]
    with stage.window():
        octets, seconds = map(float, stage.run_outside(peer, *order).split())
    return _delivery(octets, seconds, TCP_FRAME_BYTES)


def browse(stage: Stage) -> Delivery:
    seconds = stage.real_seconds(WEB_SECONDS)
    with stage.window():
        answered = web.browse(stage.host, stage.guests[0], seconds)
    return Delivery(answered, {"requests": answered * stage.slowdown / seconds})
