"""The benchmark's workloads, by name. Each runs with the meter and without."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from xenio_lab import Guest

from .. import web
from ..workloads import INWARDS
from . import bulk, contention, paced
from .paced import serve_udp
from .stage import Delivery, Stage


class Workload(NamedTuple):
    title: str
    unit: str
    """What its costs are divided by."""
    run: Callable[[Stage], Delivery]
    server: Callable[[Guest], None] | None = None
    """Starts what it needs in a guest."""
    guests: int | None = 1
    """How many it keeps busy. None is all."""


WORKLOADS = {
    "tcp-in": Workload("TCP in", "frame", partial(bulk.tcp, INWARDS)),
    "tcp-out": Workload("TCP out", "frame", partial(bulk.tcp, "-R")),
    "udp-out": Workload("UDP out", "datagram", partial(bulk.udp_out, 1000)),
    "ping": Workload("Ping", "round trip", paced.ping),
    "between": Workload("Guest to guest", "frame", bulk.tcp_between, bulk.serve_peer, 2),
    "tcp-four": Workload("TCP into four", "frame", bulk.tcp_into_each, guests=None),
    "ping-four": Workload("Pings to four", "round trip", paced.ping_each, guests=None),
    "busy": Workload(
        "Requests beside busy guests", "request", partial(contention.requests, False), serve_udp
    ),
    "busy-stream": Workload(
        "Requests and a stream beside busy guests",
        "request",
        partial(contention.requests, True),
        serve_udp,
    ),
    "small-in": Workload("UDP in, 64 bytes", "datagram", partial(paced.udp_in, 1), serve_udp),
    "small-out": Workload("UDP out, 64 bytes", "datagram", partial(bulk.udp_out, 64)),
    "macs": Workload(
        "UDP in from 10,000 MACs", "datagram", partial(paced.udp_in, paced.MACS), serve_udp
    ),
    "spaced": Workload("Spaced requests", "request", partial(paced.requests, 200, 200), serve_udp),
    "nginx": Workload("nginx under wrk", "request", bulk.browse, web.serve),
    "streams": Workload("TCP into every guest", "frame", partial(bulk.streams, 1), guests=None),
    "flows": Workload("Four flows into each guest", "frame", partial(bulk.streams, 4), guests=None),
    "traced": Workload(
        "TCP into every guest, traced", "second", contention.traced_streams, guests=None
    ),
    "contended": Workload(
        "TCP into half of the guests, while the rest are busy",
        "frame",
        contention.streams,
        guests=None,
    ),
    "flood": Workload("An event flood beside busy guests", "second", contention.event_flood),
    "idle": Workload("Idle", "second", paced.idle),
}
ALONE = ("tcp-in", "tcp-out", "udp-out", "ping")
PAIR = (*ALONE, "between")
HEADLINE = (*PAIR, "tcp-four", "ping-four")
