"""What a check reports, and what it has to go on."""

from typing import NamedTuple

from ..advice import Fix
from ..host import Host
from ..status import Status

PROBLEM, NOTE = "problem", "note"


class Finding(NamedTuple):
    id: str
    level: str
    text: str
    fixes: tuple[Fix, ...] = ()
    """Any one of them is enough."""


class Facts:
    def __init__(self, host: Host) -> None:
        self.host = host
        self.status = Status(host)
        self.on_xenio = bool(self.status.llcs)
        self.vifs = {name: domid for name, domid, *_ in host.netback.statistics().values()}
        below = {name: host.devices.hardware_below(name) for name in self.status.bridges}
        self.bridges = {
            name: bridge["mode"] for name, bridge in self.status.bridges.items() if below[name]
        }
        """The mode of each that holds a vif or a NIC, which leaves out those of containers."""
        self.devices = sorted(set(self.vifs).union(*below.values()))

    def bridges_in(self, mode: str) -> list[str]:
        return [name for name in self.bridges if self.bridges[name] == mode]

    def name_of(self, domid: object) -> str:
        name = next((row["name"] for row in self.status.domains if row["domid"] == domid), None)
        return f"{name} (domain {domid})" if name else f"domain {domid}"
