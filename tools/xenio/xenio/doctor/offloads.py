"""Offloads that someone has switched off, on the vifs and on the NICs that guests use."""

from collections.abc import Iterator

from .. import XenioError
from ..text import shell
from . import programs
from .finding import PROBLEM, Facts, Finding, Fix, listed

# Each as `ethtool -k` lists it, with the word that `ethtool -K` takes.
OFFLOADS = {
    "rx-checksumming": "rx",
    "tx-checksum-ipv4": "tx",
    "tx-checksum-ip-generic": "tx",
    "tx-checksum-ipv6": "tx",
    "tx-scatter-gather": "sg",
    "tx-tcp-segmentation": "tso",
    "tx-tcp6-segmentation": "tso",
    "generic-segmentation-offload": "gso",
    "generic-receive-offload": "gro",
}
CAUTION = "The link may drop for a moment. Leave an offload off if it works around a NIC's bug."


def _switched_off(listing: str) -> list[str]:
    """Not `off [fixed]` or `off [requested on]`, which are the device's or the guest's choice."""
    lines = {line.strip() for line in listing.splitlines()}
    return list(dict.fromkeys(word for name, word in OFFLOADS.items() if f"{name}: off" in lines))


def check(facts: Facts) -> Iterator[Finding]:
    for device in facts.devices:
        try:
            off = _switched_off(programs.output("ethtool", "-k", device))
        except XenioError:
            if facts.host.kernel.index(device) is None:
                continue
            raise
        if off:
            is_vif = device in facts.vifs
            whose = f", a vif of {facts.name_of(facts.vifs[device])}" if is_vif else ""
            command = shell("ethtool", "-K", device, *(w for word in off for w in (word, "on")))
            yield Finding(
                "offloads-off",
                PROBLEM,
                f"Offloads are off on {device}{whose}: {listed(off)}. dom0 does that work itself, "
                "packet by packet.",
                (Fix(command, None if is_vif else CAUTION),),
            )
