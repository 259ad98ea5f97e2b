"""The host at one moment: its status, and what each guest's interfaces have carried."""

import time
from typing import NamedTuple

from .host import Host
from .status import Status
from .table import Value

STATISTICS = ("tx_packets", "tx_bytes", "rx_packets", "rx_bytes", "tx_dropped", "rx_dropped")


class Traffic(NamedTuple):
    """As the guest sees it: what its vif transmits, it receives."""

    receive_packets: int
    receive_bytes: int
    transmit_packets: int
    transmit_bytes: int
    drops: int
    """netback counts some that were bound for the guest as rx_dropped, so they have no side."""


class Vif(NamedTuple):
    device: str
    domid: int
    number: int
    traffic: Traffic


class Reading:
    def __init__(self, host: Host) -> None:
        self.time = time.monotonic()
        self.vifs: dict[int, Vif] = {}
        """By interface index, which a later vif of the same name does not share."""
        for index, (device, domid, number, counts) in host.netback.statistics(*STATISTICS).items():
            traffic = Traffic._make([*counts[:4], sum(counts[4:])])
            self.vifs[index] = Vif(device, domid, number, traffic)
        self.status = Status(host)
        self.names: dict[Value, Value] = {row["domid"]: row["name"] for row in self.status.domains}
