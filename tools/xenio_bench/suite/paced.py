"""Workloads that send at a set rate, or not at all."""

import json
import math
import re
import statistics
import time
from collections.abc import Sequence

from xenio_agent.outside import TAP
from xenio_lab import Guest, LabError

from . import sender
from .stage import Delivery, Stage

PINGS = 2000
EACH_PINGS, EACH_RATE = 400, 3000
IDLE_SECONDS = 1
SETTLE_SECONDS = 2.5  # xenio forgets a link after two
MACS, FRAME_RATE = 10_000, 60_000
LEARNING_ROUNDS = 5
FDB_ENTRY_BYTES = 16


def serve_udp(guest: Guest) -> None:
    listening = f"grep -q ':{sender.PORT:04X} ' /proc/net/udp"
    guest.succeed(
        f"sockperf server --port {sender.PORT} &>/dev/null & until {listening}; do sleep 0.1; done"
    )


def _send(stage: Stage, count: int, rate: int, *options: object, guests: int = 1) -> str:
    addresses = (guest.address for guest in stage.guests[:guests])
    words = [count, rate, *addresses, *options, "--slowdown", stage.slowdown]
    return stage.run_outside(sender, *words)


def round_trips(seconds: Sequence[float | None]) -> Delivery:
    """A lost request counts as the slowest, and as no quicker than the sender's patience."""
    answered = [each for each in seconds if each is not None]
    lost = len(seconds) - len(answered)
    trips = sorted(answered + [max([sender.PATIENCE_SECONDS, *answered])] * lost)
    timings = {
        "p99_round_trip": 1000 * trips[math.ceil(0.99 * len(trips)) - 1],
        "median_round_trip": 1000 * statistics.median(trips),
        "lost": lost,
    }
    return Delivery(len(answered), timings)


def requests(count: int, rate: int, stage: Stage) -> Delivery:
    with stage.window():
        trips = _send(stage, stage.scaled(count), rate)
    return round_trips(json.loads(trips))


def _ping(stage: Stage, guests: int, each: int, rate: int) -> Delivery:
    count = guests * stage.scaled(each)
    with stage.window():
        trips = _send(stage, count, guests * rate, "--protocol", "icmp", guests=guests)
    return round_trips(json.loads(trips))


def ping(stage: Stage) -> Delivery:
    """Each follows the last one's reply."""
    return _ping(stage, 1, PINGS, 0)


def ping_each(stage: Stage) -> Delivery:
    return _ping(stage, len(stage.guests), EACH_PINGS, EACH_RATE)


def _send_frames(stage: Stage, to: str, macs: int, count: int) -> None:
    _send(stage, count, FRAME_RATE, "--frames", TAP, stage.host.outside.address, to, macs)


def _learn(stage: Stage, macs: int) -> None:
    """By frames for an address on their own port, which the bridge drops."""
    own = stage.host.outside.succeed(f"ip -brief link show {TAP}").split()[2]
    for _ in range(LEARNING_ROUNDS):
        _send_frames(stage, own, macs, macs)
        known = int(stage.host.succeed("cat /sys/class/net/xenbr0/brforward | wc -c"))
        if known // FDB_ENTRY_BYTES > macs:
            return
    raise LabError(f"the bridge learned only {known // FDB_ENTRY_BYTES} of {macs} addresses")


def _datagrams_read(guest: Guest) -> int:
    return int(re.findall(r"Udp: (\d+)", guest.succeed("echo $(</proc/net/snmp)"))[0])


def udp_in(macs: int, stage: Stage) -> Delivery:
    guest, macs = stage.guests[0], stage.scaled(macs)
    if macs > 1:
        _learn(stage, macs)
    before = _datagrams_read(guest)
    with stage.window():
        _send_frames(stage, guest.mac, macs, stage.scaled(MACS))
        _send(stage, 1, FRAME_RATE)  # its reply shows that the queues have drained
    delivered = _datagrams_read(guest) - before
    if macs > 1:
        stage.host.succeed("ip link set eth0 type bridge_slave fdb_flush")
    return Delivery(delivered, {})


def idle(stage: Stage) -> Delivery:
    time.sleep(stage.real_seconds(SETTLE_SECONDS))
    with stage.window():
        began = stage.now()
        time.sleep(stage.real_seconds(IDLE_SECONDS))
        seconds = stage.now() - began
    return Delivery(seconds, {})
