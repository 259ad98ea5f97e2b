"""Asks dom0 what the engine must know."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from xenio_meter import MeterError
from xenio_meter.memory import PAGE_SIZE

QUESTIONS = (
    "xenhypfs cat /xenio/map; cat /sys/class/net/xenbr0/address; "
    "xenstore-ls -f /local/domain/0/backend/vif 2>/dev/null || true"
)
VIF_MAC = re.compile(r'/vif/(\d+)/\d+/mac = "(.*)"')


@dataclass(frozen=True)
class Wiring:
    core_map: range
    """Its physical addresses."""
    domain_of_mac: Mapping[str, int]


def read(in_dom0: Callable[[str], str]) -> Wiring:
    """Where the core map is, and the MACs of dom0's bridge and of the vifs that dom0 serves."""
    answer = in_dom0(QUESTIONS)
    try:
        heading, row, own_mac, *_ = filter(None, answer.splitlines())
        core_map = dict(zip(heading.split(), map(int, row.split()), strict=True))
        start, size = core_map["mfn"] * PAGE_SIZE, core_map["frames"] * PAGE_SIZE
    except (ValueError, KeyError):
        raise MeterError(f"cannot tell where the core map is from:\n{answer[:200]}") from None
    guests = {mac: int(domid) for domid, mac in VIF_MAC.findall(answer)}
    return Wiring(range(start, start + size), {own_mac: 0, **guests})
