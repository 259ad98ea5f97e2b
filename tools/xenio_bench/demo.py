"""`make demo`: the same traffic through stock Xen and xenio."""

from collections.abc import Sequence
from functools import partial

from xenio.columns import align
from xenio_build.steps import say
from xenio_lab import Host, Options

from . import workloads
from .figures import LEGEND, MEANINGS, Figures, number

TIMED_SECONDS = 4
TITLES = ("TCP into a PVH guest", "Ping to a PVH guest")
# Hardware with a reliable TSC does not trap RDTSC. Xen does not take the emulator's for one.
GUEST = ('type="pvh"', 'tsc_mode="native"')


def _measure(options: Options) -> tuple[Figures, Figures]:
    """The figures of TCP, and of ping."""
    with Host(options) as host:
        say("  starting a PVH guest with xl")
        web = host.guest("web", *GUEST)
        say("  timing TCP into it")
        # The meter slows the host from its first use on.
        speed = workloads.throughput(host, web, TIMED_SECONDS)
        say("  metering TCP and ping")
        host.meter.start()
        workloads.warm_up(host, [web])
        tcp = workloads.per_frame(host, lambda: workloads.tcp_in(host, [web]))
        pings = partial(workloads.flood_ping, host, web, workloads.PINGS)
        ping = workloads.per_frame(host, lambda: 2 * pings()[0])
        host.check_consoles()
    return {**tcp, "throughput": speed}, ping


def table(stock: Figures, xenio: Figures) -> str:
    rows = [["", "stock", "xenio", "ratio", ""]]
    for name, old in stock.items():
        new, (label, kind, _) = xenio[name], MEANINGS[name]
        rows.append([label, number(old), number(new), f"{new / old:.2f}" if old else "-", kind])
    return align(rows)


def run(schedulers: Sequence[str]) -> None:
    tables = []
    for sched in schedulers:
        stock = _measure(Options(stock=True, sched=sched, meter=True))
        xenio = _measure(Options(sched=sched, meter=True))
        for title, old, new in zip(TITLES, stock, xenio, strict=True):
            tables.append(f"{title}, {sched}\n{table(old, new)}")
    print("\nPer frame, from a host beyond the NIC; two LLCs of two CPUs; nothing pinned.\n")
    print(*tables, LEGEND, sep="\n\n")
