"""One soak: boot, take stock, churn, take stock again."""

import queue
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from xenio_agent.outside import MAC as OUTSIDE_MAC
from xenio_agent.switch import spawn
from xenio_build.config import BUILD
from xenio_build.steps import say
from xenio_frontend.vif import Vif
from xenio_lab import Guest, Host, LabError, Options, hotplug

from . import SoakError, holdings, vcpus
from .actions import ACTIONS, bridge, settings
from .ledger import Ledger
from .plan import LANES, plan
from .report import Entry, Report
from .scene import BRIDGE, GUEST_ARGS, NOMAD_VCPUS, TIMER_SLOP, Scene
from .streams import Streams

REPORTS = BUILD / "soak"
WATCH_SECONDS = 10
PROGRESS_SECONDS = 60
# The first failure may be the echo of a fault that the consoles have yet to show.
ECHO_SECONDS = 3
TRAPPED = 'tsc_mode="always_emulate"'  # or fast-rdtsc would never run
ONLY_UNDER = {"credit": ("boosts_kept", "activations"), "credit2": ("halts_resumed",)}


def _warm_up(host: Host) -> None:
    """Do once what allocates for good, so that it does not look like a leak."""
    filters = [bridge.FILTERS[name] for name in ("forward", "ebtables", "iptables")]
    commands = [
        # QEMU can then use its translation of a program again, which halves each start of xl.
        "echo 0 > /proc/sys/kernel/randomize_va_space",
        "modprobe -a sch_ingress cls_matchall act_mirred sch_tbf sch_fq sch_fq_codel",
        # The streams are too thin to count as bulk traffic.
        f"echo 0 > {settings.NETBACK}/xenio_steer_mbps",
        *(f"{each.add}; {each.remove}" for each in filters),
        settings.record(100, 1),
        hotplug.offline([3]),
        hotplug.online([3]),
    ]
    host.succeed("; ".join(commands), 300)


def _introduce(host: Host, guest: Guest) -> None:
    """Or the probes would be lost for want of ARP while the guest is paused."""
    outside = host.outside
    outside.succeed(f"ip neighbour replace {guest.address} lladdr {guest.mac} dev eth0")
    guest.succeed(f"ip neighbour replace {outside.address} lladdr {OUTSIDE_MAC} dev eth0")


def _set_scene(host: Host, streams: Streams) -> Scene:
    defaults = {key: str(value) for key, value in host.status()["settings"].items()}
    starting = ThreadPoolExecutor(1).submit(host.guest, "steady", GUEST_ARGS, TRAPPED, number=10)
    nomad = host.guest("nomad", GUEST_ARGS, 'type="pvh"', f"vcpus={NOMAD_VCPUS}", number=11)
    steady = starting.result()
    streams.install(steady, nomad)
    _introduce(host, steady)
    vif = Vif(host, steady)
    vif.xenio = True
    probes = streams.open_probes(host.outside, steady)
    return Scene(host, streams, steady, nomad, vif, probes, defaults)


def _perform(scene: Scene, report: Report, entries: Sequence[Entry], stop: threading.Event) -> None:
    for entry in entries:
        action = entry.action
        if stop.wait(max(0, action.at - report.now())):
            return
        if not action.may_begin(report.now(), 60 * report.minutes):
            return
        entry.began = report.now()
        report.note(f"{action.lane:<9}  {action}")
        try:
            ACTIONS[action.kind](scene, **action.details)
        except LabError as error:
            raise SoakError(f"{action}: {error}") from None
        if stop.is_set():  # it was under way at the fault, and the report must say so
            return
        entry.ended = report.now()
        report.note(f"{action.lane:<9}  {action.kind} is done")


def _churn(scene: Scene, report: Report, stop: threading.Event) -> None:
    """Run the lanes, and watch the host until they end or anything fails."""
    host, ledger, queues = scene.host, scene.streams.ledger, vcpus.Queues()
    ends: queue.SimpleQueue[Exception | None] = queue.SimpleQueue()

    def attempt(work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:
            ends.put(error)
        else:
            ends.put(None)

    report.start_clock()
    for lane in LANES:
        entries = [entry for entry in report.entries if entry.action.lane == lane]
        spawn(attempt, partial(_perform, scene, report, entries, stop))
    running, told = len(LANES), 0.0
    while running or report.now() < 60 * report.minutes:
        with suppress(queue.Empty):
            if error := ends.get(timeout=WATCH_SECONDS):
                raise error
            running -= 1
        report.seconds = report.now()
        host.check_consoles()
        ledger.check()
        queues.check(vcpus.read(host))
        if report.seconds > told + PROGRESS_SECONDS:
            told, done = report.seconds, sum(report.counts.values())
            megabytes = sum(ledger.verified().values()) / 1e6
            say(f"{told:5.0f} s: {done} of {len(report.entries)} actions, {megabytes:.0f} MB")


def _evidence(scene: Scene) -> dict[str, int]:
    """Counters that show xenio's paths ran. A vif's start again when it reconnects."""
    status = scene.host.status()
    counters, vifs = status["counters"], sum(map(Counter, status["vifs"].values()), Counter[str]())
    return {
        **scene.tally,
        "bridge_fast": status["bridges"][BRIDGE]["fast"],
        **{name: counters[name] for name in ("homes", "moves", "flushes_skipped", "walks_saved")},
        **{name: counters[name] for name in ONLY_UNDER.get(scene.host.options.sched, ())},
        "lent": counters["credit_lent"] + counters["weight_lent"],
        **{name: vifs[name] for name in ("tx_copied", "tx_copied_large", "tx_mapped")},
        **{name: vifs[name] for name in ("rx_direct", "naps", "steered")},
    }


def _lock_classes(host: Host) -> int:
    """lockdep stops at its first report, and when one of its tables is full."""
    rows = (line.partition(":") for line in host.succeed("cat /proc/lockdep_stats").splitlines())
    stats = {name.strip(): value.split() for name, _, value in rows}
    if stats["debug_locks"] != ["1"]:
        raise SoakError("lockdep has turned itself off; the console says why")
    return int(stats["lock-classes"][0])


def _soak(host: Host, ledger: Ledger, report: Report) -> None:
    streams = Streams(host, ledger)
    _warm_up(host)
    report.before = holdings.measure(host)
    say("Starting the guests and their streams")
    scene = _set_scene(host, streams)
    outside, steady, nomad = host.outside, scene.steady, scene.nomad
    pairs = [(outside, steady), (outside, nomad), (steady, nomad), (host, steady), (host, outside)]
    with streams.flowing(pairs) as flows:
        stop = threading.Event()
        try:
            _churn(scene, report, stop)
        finally:
            stop.set()
        streams.await_progress(flows)
        for machine in (host, outside, steady, nomad):
            streams.check_checksums(machine)
        report.evidence = _evidence(scene)

    say("Looking for leaks")
    scene.vif.close()
    for guest in (steady, nomad):
        guest.destroy()
    vcpus.await_release(host)
    report.after = holdings.settle(host, report.before)
    if leaks := holdings.leaks(report.before, report.after):
        raise SoakError(f"a leak: {'; '.join(leaks)}")
    ledger.check()
    host.check_consoles()
    if host.options.lockdep:
        report.evidence["lock_classes"] = _lock_classes(host)


def _explain(host: Host, error: Exception) -> str:
    """The cause, with the consoles' view first. Xen's state goes to its console if it can."""
    time.sleep(ECHO_SECONDS)
    faults = host.logs.faults()[:10]
    with suppress(LabError):
        host.run("xl debug-keys rqg; sleep 2", 30)
    return "\n".join([*(fault for fault in faults if fault not in str(error)), str(error)])


def soak(options: Options, seed: int, minutes: int) -> Report:
    """A fault is the report's `failure`. Only a host that cannot be built or booted raises."""
    REPORTS.mkdir(parents=True, exist_ok=True)
    directory = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=REPORTS))
    entries = [Entry(action) for action in plan(seed, 60 * minutes)]
    report, ledger = Report(directory, seed, minutes, options, entries), Ledger()
    say(f"Seed {seed}, {len(entries)} actions. To repeat them: {report.command}")
    report.save()
    # Xen passes what follows the dashes to dom0's kernel. The lockdep one checks every slab anyway.
    dom0_args = TIMER_SLOP if options.lockdep else f"{TIMER_SLOP} {holdings.EXACT_SLABS}"
    with Host(replace(options, xen_args=f"{options.xen_args} -- {dom0_args}")) as host:
        try:
            _soak(host, ledger, report)
            report.failure = None
        except (SoakError, LabError) as error:
            report.failure = _explain(host, error)
        finally:
            report.verified = ledger.verified()
            report.save()
            report.keep_consoles(host.logs.directory)
    return report
