"""Workloads that go as fast as they can."""

from xenio_lab import Guest, Machine

from .. import web
from ..workloads import PINGS, TCP_FRAME_BYTES, flood_ping, received, tcp_in
from .stage import Delivery, Stage

TCP_BYTES = 60 << 20
DATAGRAMS = 8000
STREAM_SECONDS = 8
WEB_SECONDS = 4


def _iperf3(stage: Stage, client: Machine, server: Guest, options: str, unit: int) -> Delivery:
    with stage.window():
        summary = received(client.iperf3(server, f"--json {options}"))
    return Delivery(summary["bytes"] / unit, {"throughput": summary["bits_per_second"] / 1e6})


def tcp(options: str, stage: Stage) -> Delivery:
    options += f" -n {stage.scaled(TCP_BYTES)}"
    return _iperf3(stage, stage.host.outside, stage.guests[0], options, TCP_FRAME_BYTES)


def tcp_between(stage: Stage) -> Delivery:
    one, other = stage.guests[:2]
    return _iperf3(stage, one, other, f"-n {stage.scaled(TCP_BYTES)}", TCP_FRAME_BYTES)


def udp_out(payload: int, stage: Stage) -> Delivery:
    options = f"-u -b 0 -l {payload} -k {stage.scaled(DATAGRAMS)} -R"
    return _iperf3(stage, stage.host.outside, stage.guests[0], options, payload)


def streams(stage: Stage) -> Delivery:
    # For a time, not an amount, so that no stream ends early and thins the crowd.
    extent = f"-t {stage.scaled(STREAM_SECONDS)}"
    with stage.window():
        frames = tcp_in(stage.host, stage.guests, extent)
    return Delivery(frames, {})


def ping(stage: Stage) -> Delivery:
    with stage.window():
        answered, mean = flood_ping(stage.host, stage.guests[0], stage.scaled(PINGS))
    return Delivery(answered, {"mean_round_trip": mean})


def browse(stage: Stage) -> Delivery:
    seconds = stage.scaled(WEB_SECONDS)
    with stage.window():
        answered = web.browse(stage.host, stage.guests[0], seconds)
    return Delivery(answered, {"requests": answered / seconds})
