"""dom0's network devices, as any Linux shows them. One that has gone has no attributes."""

import os

from .sysfs import GONE, list_directory, read_if_there

IFF_UP, IFF_PROMISC = 0x1, 0x100
LOWER = "lower_"


def _link(path: str) -> str | None:
    try:
        return os.path.basename(os.readlink(path))
    except OSError as error:
        if error.errno in GONE:
            return None
        raise


class Devices:
    def __init__(self, sysfs: str, proc: str) -> None:
        self._net = f"{sysfs}/class/net"
        self._routes = f"{proc}/net/route"

    def names(self) -> list[str]:
        return list_directory(self._net)

    def path(self, device: str, attribute: str) -> str:
        return f"{self._net}/{device}/{attribute}"

    def number(self, device: str, attribute: str) -> int | None:
        text = read_if_there(f"{self._net}/{device}/{attribute}")
        return None if text is None else int(text, 0)

    def statistics(self, device: str, *names: str) -> list[int]:
        return [self.number(device, f"statistics/{name}") or 0 for name in names]

    def is_promiscuous(self, device: str) -> bool:
        return bool((self.number(device, "flags") or 0) & IFF_PROMISC)

    def bridge_calls(self, bridge: str, tables: str) -> bool:
        """Whether it asks br_netfilter for iptables or ip6tables, whatever the sysctls say."""
        return self.number(bridge, f"bridge/nf_call_{tables}") == 1

    def master(self, device: str) -> str | None:
        return _link(f"{self._net}/{device}/master")

    def is_nic(self, device: str) -> bool:
        return not (_link(f"{self._net}/{device}/device") or "vif-").startswith("vif-")

    def nics(self, *statistics: str) -> dict[str, list[int]]:
        return {
            name: self.statistics(name, *statistics) for name in self.names() if self.is_nic(name)
        }

    def lower(self, device: str) -> list[str]:
        """A bridge's ports, a bond's members, or a VLAN's device."""
        files = list_directory(f"{self._net}/{device}")
        return [file.removeprefix(LOWER) for file in files if file.startswith(LOWER)]

    def hardware_below(self, device: str) -> set[str]:
        """The NICs and vifs under a bridge, through any bonds and VLANs."""
        if _link(f"{self._net}/{device}/device"):
            return {device}
        return {found for name in self.lower(device) for found in self.hardware_below(name)}

    def way_to_nics(self, device: str) -> list[str]:
        """The device, and those between it and its NICs. Empty if it leads to none."""
        if hardware := _link(f"{self._net}/{device}/device"):
            return [] if hardware.startswith("vif-") else [device]
        below = [each for name in self.lower(device) for each in self.way_to_nics(name)]
        return [device, *below] if below else []

    def default_route(self) -> str | None:
        """The device of IPv4's."""
        rows = map(str.split, (read_if_there(self._routes) or "").splitlines())
        return next((row[0] for row in rows if row[1] == row[7] == "00000000"), None)
