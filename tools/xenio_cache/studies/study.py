"""What `make dca` runs. docs/dca.md gives the method."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from xenio.paired import alternate
from xenio_bench import web, workloads
from xenio_bench.drawing import write_page
from xenio_build import host as build_host
from xenio_build.config import BUILD
from xenio_build.steps import building, say, write_if_changed
from xenio_lab import Guest, Host, LabError, Options
from xenio_meter.meter import NO_CACHES

from .. import build, machine
from ..replay import Replayer
from . import tables
from .comparison import captures
from .comparison import plan as comparison
from .figures import FORMAT_VERSION, GUEST, Json

MACHINES = ("table-7.4", "xeon-5335", "zen3-chiplet")
RUNS, FULL_RUNS = 3, 7
SECONDS, WARM_UP_SECONDS = 8, 2

WORKLOADS: dict[str, Callable[[Host, Guest, int], object]] = {
    "tcp": lambda host, guest, seconds: workloads.tcp_in(host, [guest], f"-t {seconds}"),
    "web": web.browse,
}
TIMED: dict[str, Callable[[Host, Guest], object]] = {
    "tcp": lambda host, guest: workloads.tcp_in(host, [guest]),
    "md5": lambda _, guest: guest.succeed("head -c 8000000 /dev/zero | md5sum", workloads.TIMEOUT),
}
LIVE_PARTS = (*WORKLOADS, "frozen", "slowdown")
PARTS = (*LIVE_PARTS, "captures", "policies")


def _metered(host: Host, guest: Guest, workload: str) -> Json:
    """The warm-up fills the caches, and lets the scheduler settle."""
    WORKLOADS[workload](host, guest, WARM_UP_SECONDS)
    host.meter.start()
    WORKLOADS[workload](host, guest, SECONDS)
    dca = host.meter.stop().dca
    run = dca.to_json()
    if run["unreadable"] or not dca.packets(GUEST):
        raise LabError(f"the engine could not follow the NIC's rings during {workload}")
    if missing := [part for part, count in run["instructions"].items() if not count]:
        raise LabError(f"the meter does not know the functions of this host's {missing[0]}")
    return run


def _compared(host: Host, guest: Guest, workload: str, runs: int) -> Iterator[Json]:
    """Where no cores share an LLC, there is nothing to co-schedule."""
    shared = host.options.cores > 1
    results: list[list[Json]] = [[], []]
    for side in alternate(runs) if shared else [1] * runs:
        say(f"  {workload}, cosched={('off', 'on')[side]}, run {len(results[side]) + 1}")
        host.succeed(f"xenio set cosched={('off', 'on')[side]}")
        results[side].append(_metered(host, guest, workload))
    host.succeed("xenio set cosched=on")
    for side, each in enumerate(results):
        if each:
            yield {"workload": workload, "cosched": bool(side) if shared else None, "runs": each}


def _moved(host: Host, guest: Guest) -> Iterator[Json]:
    """The guest moves to another core, under a frozen map and under the live one."""
    last = host.options.cpus - 1
    for frozen in (True, False):
        say(f"  moving the guest under a {'frozen' if frozen else 'live'} map")
        host.succeed(f"xl vcpu-pin {GUEST} 0 0")
        guest.succeed("true")
        with ExitStack() as stack:
            if frozen:
                stack.enter_context(host.meter.frozen_map())
            host.succeed(f"xl vcpu-pin {GUEST} 0 {last}")
            yield {"frozen": frozen, "runs": [_metered(host, guest, "tcp")]}
    host.succeed(f"xl vcpu-pin {GUEST} 0 all")


def _seconds(host: Host, guest: Guest, runs: int) -> dict[str, list[float]]:
    def timed(work: Callable[[Host, Guest], object]) -> float:
        began = time.monotonic()
        work(host, guest)
        return time.monotonic() - began

    say(f"  timing fixed work with --model {host.options.model}")
    host.meter.start()
    # The first run translates the code.
    return {name: [timed(work) for _ in range(runs + 1)][1:] for name, work in TIMED.items()}


def _on_host(options: Options, parts: Sequence[str], runs: int) -> Iterator[tuple[str, Json]]:
    """Each result, with its section of the report."""
    with Host(options) as host:
        guest = host.guest(GUEST)
        web.serve(guest)
        # With co-scheduling off, steering would do its job.
        host.succeed("xenio set steer=off")
        host.meter.start()
        for workload in (name for name in WORKLOADS if name in parts):
            yield from (("results", each) for each in _compared(host, guest, workload, runs))
        if "frozen" in parts and options.cpus > 1:
            yield from (("moves", each) for each in _moved(host, guest))
        full = _seconds(host, guest, runs) if "slowdown" in parts else None
        host.check_consoles()
    if full:
        with Host(replace(options, model=NO_CACHES)) as host:
            counter = _seconds(host, host.guest(GUEST), runs)
        for work in TIMED:
            yield "slowdowns", {"work": work, "full": full[work], "counter": counter[work]}


def run(
    machines: Sequence[str],
    schedulers: Sequence[str],
    parts: Sequence[str],
    runs: int,
    saved: Path | None = None,
) -> None:
    """`saved` is a directory of captures, to replay in place of new ones."""
    # Before any boot, so that a wrong file costs no time.
    for capture in captures.paths(saved).values() if saved else ():
        if not capture.is_file():
            raise LabError(f"CAPTURES={saved} has no {capture.name}; ONLY=captures takes them all")
    loaded = {name: machine.load(name) for name in machines}
    hosts = [
        (each.name, partial(Options, llcs=each.llcs, cores=each.cores_per_llc, model=name))
        for name, each in loaded.items()
    ]
    plan = [(name, shape(sched=sched, meter=True)) for sched in schedulers for name, shape in hosts]
    with building():
        build_host.prepare(build_host.DCA_PACKAGES)
    path = BUILD / "dca" / time.strftime("%Y%m%d-%H%M%S.json")
    stored: dict[str, Any] = {
        "version": FORMAT_VERSION,
        "results": [],
        "moves": [],
        "slowdowns": [],
    }
    for name, options in plan if set(parts) & set(LIVE_PARTS) else ():
        for section, result in _on_host(options, parts, runs):
            stored[section].append({"machine": name, "sched": options.sched, **result})
            # Written as it goes, so that an interruption loses little.
            write_if_changed(path, json.dumps(stored, indent=1).encode())
    directory = saved or path.with_suffix("")
    if not saved and {"captures", "policies"} & set(parts):
        captures.take(directory, schedulers[0])
        say(f"to replay these again without a boot: make dca ONLY=policies CAPTURES={directory}")
    if set(parts) == {"captures"}:
        return
    if "policies" in parts:
        stored["comparison"] = comparison.run(Replayer(build.replay()), captures.paths(directory))
    write_if_changed(path, json.dumps(stored, indent=1).encode())
    write_page(f"{__package__}.page", path)
    print("", *(table.text() for table in tables.every(stored)), sep="\n\n", flush=True)
    say(f"the report is {path.with_suffix('.html')}, and each run's figures are in {path.name}")
