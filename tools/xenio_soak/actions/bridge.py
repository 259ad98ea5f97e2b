"""The bridge's modes, its uplink, and drop rules that no frame may pass in `auto`."""

import json
import re
import time
from contextlib import suppress
from dataclasses import dataclass

from xenio_lab import DeadlineError

from .. import SoakError
from ..ledger import FIRST_PORT
from ..scene import BRIDGE, Scene

MODE = f"/sys/class/net/{BRIDGE}/xenio/mode"
PROBES = 40
IN_FLIGHT_SECONDS = 30
# The probes are the first two flows.
LOW, HIGH = FIRST_PORT, FIRST_PORT + 1


@dataclass(frozen=True)
class Filter:
    add: str
    show: str
    counter: str
    """Finds the dropped frames in what `show` prints."""
    remove: str


def _chain(hook: str, rule: str = "") -> str:
    return f"chain {hook} {{ type filter hook {hook} priority 0; {rule} }};"


def _nft(hook: str) -> Filter:
    chain = _chain(hook, f"udp dport {LOW}-{HIGH} counter drop;")
    table = "table bridge soak"
    return Filter(
        f"nft '{table} {{ {chain} }}'", f"nft list {table}", r"packets (\d+)", f"nft delete {table}"
    )


FILTERS = {
    **{hook: _nft(hook) for hook in ("prerouting", "forward", "postrouting")},
    "ebtables": Filter(
        f"ebtables-legacy -A FORWARD -p IPv4 --ip-proto udp --ip-dport {LOW}:{HIGH} -j DROP",
        "ebtables-legacy -L FORWARD --Lc",
        r"pcnt = (\d+)",
        "ebtables-legacy -F; rmmod ebtable_filter",
    ),
    "iptables": Filter(
        "modprobe br_netfilter; iptables-nft -A FORWARD -m physdev --physdev-is-bridged "
        f"-p udp --dport {LOW}:{HIGH} -j DROP",
        "iptables-nft -nvxL FORWARD",
        r"(\d+) +\d+ DROP",
        "nft delete table ip filter; rmmod br_netfilter",
    ),
}


def try_filter(scene: Scene, rule: str, added_in: str) -> None:
    host, chosen, sent = scene.host, FILTERS[rule], PROBES * len(scene.probes)

    def dropped() -> int:
        listing = host.succeed(chosen.show)
        if not (found := re.search(chosen.counter, listing)):
            raise SoakError(f"the drop rule has gone:\n{listing}")
        return int(found[1])

    host.succeed(f"echo {added_in} > {MODE}; {chosen.add}; echo auto > {MODE}")
    scene.streams.send_forbidden(scene.probes, PROBES)
    # None may still be on its way when the rule goes. A few may have been lost before it.
    with suppress(DeadlineError):
        host.wait_until(lambda: dropped() >= sent, IN_FLIGHT_SECONDS)
    scene.streams.ledger.check()
    if not (count := dropped()):
        raise SoakError(f"none of {sent} frames met the drop rule")
    scene.tally["frames_dropped_by_rules"] += count
    host.succeed(chosen.remove)


def shape(scene: Scene, leaf: str, mbit: int, seconds: int) -> None:
    """A guest outruns the uplink, whose queue then goes with the packets that are in it."""
    host = scene.host
    host.succeed(
        f"tc qdisc add dev eth0 root handle 1: tbf rate {mbit}mbit burst 16k limit 2m; "
        f"tc qdisc add dev eth0 parent 1:1 {leaf}"
    )
    with scene.streams.surging(scene.steady, host.outside):
        time.sleep(seconds)
        shown = host.succeed("tc -json -s qdisc show dev eth0 root; tc qdisc delete dev eth0 root")
    scene.tally["shaped_packets"] += json.loads(shown)[0]["packets"]


def change_mode(scene: Scene, mode: str, seconds: int) -> None:
    scene.host.succeed(f"echo {mode} > {MODE}")
    time.sleep(seconds)
    scene.host.succeed(f"echo auto > {MODE}")
