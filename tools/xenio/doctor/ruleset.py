"""All of dom0's firewall, and which of its chains get the frames that a bridge forwards.

Asking a program about a module that is not loaded would load it, so each is asked only if it is.
"""

import re
from contextlib import suppress

from .. import XenioError, programs
from ..sysfs import BYPASS
from . import iptables, nftables
from .finding import Facts
from .rules import Hook

# Each family, with its program and the list of that program's legacy tables.
IPTABLES = {"ip": ("iptables", "ip_tables_names"), "ip6": ("ip6tables", "ip6_tables_names")}
IP_FAMILIES = (*IPTABLES, "inet")
EBTABLES = ("ebtable_filter", "ebtable_nat", "ebtable_broute")
# Rules have their own quoting and wildcards, so no command is written for any other name.
PLAIN_NAME = re.compile(r"[A-Za-z_][\w.-]*", re.ASCII)


class Ruleset:
    def __init__(self, facts: Facts) -> None:
        self._proc, self._kernel = facts.host.proc, facts.host.kernel
        self._devices = facts.host.devices
        self.bypassed = [
            name for name, bridge in facts.status.bridges.items() if bridge["mode"] == BYPASS
        ]
        self.br_netfilter = self._kernel.has_loaded("br_netfilter")
        self.ebtables = list(filter(self._kernel.has_loaded, EBTABLES))
        """The modules of ebtables-legacy that are loaded."""
        self.arptables = bool(self._words("net/arp_tables_names"))
        self.hooks: list[Hook] = []
        self.dormant: list[Hook] = []
        self.unread: list[str] = []
        """Why there may be more rules than these."""
        if not (facts.bridges or self.bypassed):
            return
        for read in (self._read_iptables_legacy, self._read_ebtables_legacy, self._read_nftables):
            try:
                read()
            except XenioError as error:
                self.unread.append(str(error))

    def _words(self, path: str) -> list[str]:
        with suppress(FileNotFoundError), open(f"{self._proc}/{path}") as file:
            return file.read().split()
        return []

    def _read_saved(self, program: str, family: str) -> None:
        self.hooks += iptables.parse(programs.output(f"{program}-save"), program, family)

    def _read_iptables_legacy(self) -> None:
        for family, (program, tables) in IPTABLES.items():
            if self._words(f"net/{tables}"):
                self._read_saved(f"{program}-legacy", family)

    def _read_ebtables_legacy(self) -> None:
        for module in self.ebtables if self.bypassed else ():
            program, table = "ebtables-legacy", module.removeprefix("ebtable_")
            listing = programs.output(program, "-t", table, "-L")
            self.hooks += iptables.parse_ebtables(listing, program, table)

    def _read_nftables(self) -> None:
        if not self._kernel.has_loaded("nf_tables"):
            return
        # nft lists iptables's chains too, but cannot say what their matches are.
        for family, (program, _) in IPTABLES.items():
            with suppress(XenioError):
                self._read_saved(f"{program}-nft", family)
        known = {(h.family, h.table, h.chain) for h in self.hooks if h.program.endswith("-nft")}
        listing = programs.output("nft", "--json", "list", "ruleset")
        hooks = nftables.parse(listing)
        self.hooks += [hook for hook in hooks if (hook.family, hook.table, hook.chain) not in known]
        self.dormant = nftables.parse(listing, dormant=True)

    def calls(self, family: str, bridge: str) -> bool:
        """Whether that family's chains get what the bridge forwards, were it not in bypass."""
        if family == "inet":
            return any(self.calls(each, bridge) for each in IPTABLES)
        if family not in IPTABLES or not self.br_netfilter:
            return family == "bridge"
        program, _ = IPTABLES[family]
        everywhere = self._words(f"sys/net/bridge/bridge-nf-call-{program}") == ["1"]
        return everywhere or self._devices.bridge_calls(bridge, program)

    def sees(self, hook: Hook, bridge: str) -> bool:
        return bridge not in self.bypassed and self.calls(hook.family, bridge)
