"""Replays a capture under each of some policies. See docs/dca.md."""

import argparse
import json
import sys
from collections.abc import Mapping
from pathlib import Path

from xenio.columns import align
from xenio_build.steps import BuildError, say
from xenio_meter import MeterError

from .. import build, machine
from ..replay import FORMAT_VERSION, Replay, Replayer
from .comparison.measures import MACHINE

LEGEND = """Modelled on {machine}, of the whole host, for each of {packets:,} packets. Cycles are
with every prefetch in time, and with every one late. The NIC's stalls are not among them."""


def _listing() -> str:
    lines = []
    for name, policy in Replayer(build.replay()).policies().items():
        lines.append(f"{name}: {policy.summary}")
        lines += [f"    {p.name}={p.default} ({p.range}): {p.help}" for p in policy.parameters]
    return "\n".join(lines)


def _summary(replays: Mapping[str, Replay]) -> str:
    first = next(iter(replays.values()))
    if not (packets := first.packets):
        return "The NIC received nothing after the capture's last mark, so see --json."
    rows = [["Policies", "misses", "prefetched", "write-backs", "cycles", "late", "NIC's stalls"]]
    counts = []
    for name, each in replays.items():
        lines = each.events().misses, each.events().prefetched, each.written_back()
        cycles = each.cycles(), each.cycles(late_prefetch=True), each.counts["nic"]["cycles"]
        cells = [*(f"{n / packets:.2f}" for n in lines), *(f"{n / packets:,.0f}" for n in cycles)]
        rows.append([name, *cells])
        own = [
            f"{counter} {value:,}"
            for group, values in each.counts.items()
            for counter, value in values.items()
            if group != "nic" or (counter == "packets_evicted_unread" and value)
        ]
        counts += [f"{name}, in all: {', '.join(own)}"] if own else []
    legend = LEGEND.format(machine=first.machine.name, packets=packets)
    return "\n\n".join(filter(None, [align(rows), legend, "\n".join(counts)]))


def _compare(capture: Path, names: list[str], model: str, as_json: bool) -> str:
    shape, program = machine.load(model), Replayer(build.replay())
    replays = {name: program.run(capture, shape, name) for name in names or program.policies()}
    if not as_json:
        return _summary(replays)
    stored = {name: each.to_json() for name, each in replays.items()}
    return json.dumps({"version": FORMAT_VERSION, "replays": stored}, indent=1)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/replay", description=__doc__)
    add = parser.add_argument
    add("capture", type=Path, nargs="?")
    add("policies", nargs="*", help="like ddio:ways=4+header-only; by default, each alone")
    add("--machine", default=MACHINE, help=f"a name or a file (default: {MACHINE})")
    add("--json", action="store_true", help="print every count")
    add("--list", action="store_true", help="show the policies and their parameters")
    given = parser.parse_intermixed_args()
    if not given.list and not given.capture:
        parser.error("give a capture, or --list")
    try:
        if given.list:
            print(_listing())
        else:
            print(_compare(given.capture, given.policies, given.machine, given.json))
    except (BuildError, MeterError) as error:
        say(str(error))
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
