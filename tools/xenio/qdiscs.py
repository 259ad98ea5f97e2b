"""dom0's qdiscs, from `tc -json -statistics qdisc show`."""

import json
from collections import defaultdict
from typing import Any, NamedTuple

from . import XenioError

ROOT = "root"
DEFAULT_HANDLE = "0:"  # of a qdisc that nobody has set up
INGRESS_KINDS = ("ingress", "clsact")


class Qdisc(NamedTuple):
    kind: str
    handle: str
    packets: int
    bytes: int
    drops: int
    overlimits: int
    backlog: int
    """In bytes, now."""
    options: dict[str, Any]

    @property
    def rate(self) -> int | None:
        """Its limit in bytes a second, if it has one for all its traffic."""
        rate = self.options.get("rate") or self.options.get("bandwidth")
        rate = rate.get("rate") if isinstance(rate, dict) else rate
        return rate if isinstance(rate, int) else None

    @property
    def delay(self) -> float:
        """The seconds that netem adds to each packet."""
        return float(self.options.get("delay", {}).get("delay", 0)) if self.kind == "netem" else 0


def parse(listing: str) -> dict[str, dict[str, Qdisc]]:
    """By device, and then by parent."""
    found: dict[str, dict[str, Qdisc]] = defaultdict(dict)
    try:
        for each in json.loads(listing):
            if each["kind"] != "noqueue":
                found[each["dev"]][each.get("parent", ROOT)] = Qdisc(
                    each["kind"], each["handle"], each["packets"], each["bytes"], each["drops"],
                    each["overlimits"], each["backlog"], each.get("options", {}),
                )  # fmt: skip
    except (ValueError, KeyError) as error:
        raise XenioError(f"cannot read tc's list of qdiscs: {error}") from error
    return dict(found)
