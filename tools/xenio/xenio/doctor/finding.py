"""What a check reports, and what it has to go on."""

from collections.abc import Iterable
from typing import NamedTuple

from ..host import Host
from ..status import Status

PROBLEM, NOTE = "problem", "note"


class Fix(NamedTuple):
    command: str
    caution: str | None = None
    """What it gives up. Any command that weakens a firewall has one."""


class Finding(NamedTuple):
    id: str
    level: str
    text: str
    fixes: tuple[Fix, ...] = ()
    """Any one of them is enough."""


def listed(names: Iterable[object]) -> str:
    *others, last = map(str, names)
    return f"{', '.join(others)} and {last}" if others else last


class Facts:
    def __init__(self, host: Host) -> None:
        self.host = host
        self.status = Status(host)
        self.on_xenio = bool(self.status.llcs)
        self.vifs = {name: domid for name, domid, *_ in host.netback.statistics().values()}
        below = {name: host.kernel.hardware_below(name) for name in self.status.bridges}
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
