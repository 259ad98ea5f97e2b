"""What a check reports, and what it has to go on."""

from typing import NamedTuple

from ..advice import Fix
from ..host import Host
from ..status import Status

PROBLEM, NOTE = "problem", "note"
# By id: the usual level, and the meaning.
FINDINGS = {
    "stock-xen": (PROBLEM, "the host booted another Xen"),
    "old-xen": (PROBLEM, "xenio's Xen is older than the newest that is installed or in apt's "
                "lists, and may lack security fixes. Telling two updates of one release apart "
                "needs the boot banner in `xl dmesg`"),
    "stock-modules": (PROBLEM, "Debian's bridge or netback is loaded, or is the one that will"),
    "built-off": (PROBLEM, "a fast path is off, as upstream has changed a function that it stands "
                  "in for. It needs a newer xenio"),
    "firewall-skipped": (PROBLEM, "rules for guests' traffic do not get it: a bridge is in "
                         "`bypass`, `br_netfilter` is off, a table is dormant, an IP rule names "
                         "a bridged vif, or rules are for a vif that has been replaced"),
    "firewall-drops": (NOTE, "a chain that sees bridged frames drops guests' new connections, as "
                       "Docker's policy does. A problem if it accepts none across a bridge with a "
                       "vif, and no rule for that bridge says so"),
    "br-netfilter": (NOTE, "`br_netfilter` keeps a bridge in `auto` on the slow path. A problem if "
                     "no rule could need it, and no other filter slows the bridge"),
    "bridge-filter": (NOTE, "an nftables or ebtables bridge table keeps frames on the slow path. "
                      "A problem if it has no rules"),
    "bypass": (NOTE, "a bridge's forwarded frames skip the firewall"),
    "promiscuous": (NOTE, "a bridge is promiscuous, as for a capture, and so on the slow path"),
    "split-pair": (PROBLEM, "hard or soft affinities leave a guest no LLC in common with dom0"),
    "offloads-off": (PROBLEM, "checksums, scatter-gather, TSO, GSO or GRO are off on a vif, or on "
                     "a NIC under a bridge"),
    "switched-off": (PROBLEM, "a feature is off, and this host could use it. A note if the "
                     "settings file asks for that"),
    "domain-off": (NOTE, "a domain has `cosched` off"),
    "policy-off": (NOTE, "a cpupool's scheduler cannot co-schedule or steal"),
    "map-full": (PROBLEM, "the core map has left domains out"),
    "pvh-dom0": (NOTE, "`skip-flush`, steering and `xenoprof record` need a PV dom0"),
    "single-llc": (NOTE, "co-scheduling and steering have nothing to gain"),
    "bad-settings": (PROBLEM, "the settings file has a bad line or cannot be read, so the next "
                     "boot applies none of it"),
    "settings-unapplied": (NOTE, "the file has been edited since it was applied, or a guest or "
                           "bridge has not been given its line"),
    "settings-name": (NOTE, "a section cannot be honoured in full, or may not do what was meant"),
    "unchecked": (NOTE, "a check could not be made, as for want of `nft`. A problem if Xen cannot "
                  "be read"),
}  # fmt: skip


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
