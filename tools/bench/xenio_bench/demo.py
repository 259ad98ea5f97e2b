"""`make demo`: the same traffic through stock Xen and xenio."""

from collections.abc import Sequence

from xenio_build.steps import say
from xenio_lab import Host, Options

from . import workloads
from .results import LEGEND, Comparison
from .workloads import Figures

TIMED_SECONDS = 4
TITLES = ("TCP into a guest", "Ping to a guest")


def _measure(options: Options) -> tuple[Figures, Figures]:
    """The figures of TCP, and of ping."""
    with Host(options) as host:
        say("  starting a guest with xl")
        web = host.guest("web")
        say("  timing TCP into it")
        # The meter slows the host from its first use on.
        speed = workloads.throughput(host, web, TIMED_SECONDS)
        say("  metering TCP and ping")
        host.meter.start()
        workloads.warm_up(host, [web])
        tcp = workloads.per_frame(host, lambda: workloads.tcp_in(host, [web]))
        ping = workloads.per_frame(host, lambda: workloads.ping(host, web))
        host.check_consoles()
    return {**tcp, "throughput": speed}, ping


def run(schedulers: Sequence[str]) -> None:
    tables = []
    for sched in schedulers:
        stock = _measure(Options(stock=True, sched=sched, meter=True))
        xenio = _measure(Options(sched=sched, meter=True))
        for title, old, new in zip(TITLES, stock, xenio, strict=True):
            result = Comparison("demo", sched, title, ("stock", "xenio"), ([old], [new]))
            tables.append(result.table(intervals=False))
    print("\nPer frame, from a host beyond the NIC; two LLCs of two CPUs; nothing pinned.\n")
    print(*tables, LEGEND, sep="\n\n")
