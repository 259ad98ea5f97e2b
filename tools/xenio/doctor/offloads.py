"""Offloads that someone has switched off, on the vifs and on the NICs that guests use."""

from collections.abc import Iterator

from ..advice import listed, switch_on
from .finding import PROBLEM, Facts, Finding


def check(facts: Facts) -> Iterator[Finding]:
    ethtool = facts.host.open_ethtool()
    for device in facts.devices:
        if off := ethtool.offloads(device).switched_off:
            is_vif = device in facts.vifs
            whose = f", a vif of {facts.name_of(facts.vifs[device])}" if is_vif else ""
            yield Finding(
                "offloads-off",
                PROBLEM,
                f"Offloads are off on {device}{whose}: {listed(off)}. dom0 does that work itself, "
                "packet by packet.",
                (switch_on(device, off, is_vif),),
            )
