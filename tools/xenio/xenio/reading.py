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
    """Both ways. Debian's netback knows only of those that it drops itself."""


class Vif(NamedTuple):
    device: str
    domid: int
    number: int
    traffic: Traffic
    causes: dict[tuple[str, str], int]
    """Its drops by direction and cause. Empty with Debian's netback."""


class Reading:
    def __init__(self, host: Host) -> None:
        self.time = time.monotonic()
        statistics = host.netback.statistics(*STATISTICS)
        self.status = Status(host)
        self.vifs: dict[int, Vif] = {}
        """By interface index, which a later vif of the same name does not share."""
        for index, (device, domid, number, counts) in statistics.items():
            causes = {
                (direction, cause): count
                for direction, by_cause in self.status.drops.get(device, {}).items()
                for cause, count in by_cause.items()
            }
            # What the statistics count as dropped is among the causes already.
            traffic = Traffic._make([*counts[:4], sum(causes.values() or counts[4:])])
            self.vifs[index] = Vif(device, domid, number, traffic, causes)
        self.names: dict[Value, Value] = {row["domid"]: row["name"] for row in self.status.domains}
