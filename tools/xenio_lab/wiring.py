"""Asks dom0 what the meter's data-movement engine must know."""

import re

from xenio_meter import Wiring
from xenio_meter.memory import PAGE_SIZE

from .errors import LabError
from .machine import Machine

QUESTIONS = (
    "xenhypfs cat /xenio/map; cat /sys/class/net/xenbr0/address; "
    "xenstore-ls -f /local/domain/0/backend/vif 2>/dev/null || true"
)
VIF_MAC = re.compile(r'/vif/(\d+)/\d+/mac = "(.*)"')


def read(dom0: Machine) -> Wiring:
    """Where the core map is, and the MACs of dom0's bridge and of the vifs that dom0 serves."""
    answer = dom0.succeed(QUESTIONS)
    try:
        heading, row, own_mac, *_ = filter(None, answer.splitlines())
        core_map = dict(zip(heading.split(), map(int, row.split()), strict=True))
        start, size = core_map["mfn"] * PAGE_SIZE, core_map["frames"] * PAGE_SIZE
    except (ValueError, KeyError):
        raise LabError(f"cannot tell where the core map is from:\n{answer[:200]}") from None
    guests = {mac: int(domid) for domid, mac in VIF_MAC.findall(answer)}
    return Wiring(range(start, start + size), {own_mac: 0, **guests})
