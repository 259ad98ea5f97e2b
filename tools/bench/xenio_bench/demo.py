"""`make demo`: the same traffic through stock Xen and xenio, under each scheduler."""

from xenio_build.steps import say
from xenio_lab import Host, Options
from xenio_lab.options import SCHEDULERS

from . import workloads
from .results import LEGEND, Comparison
from .workloads import Figures

RUNS = 3
TIMED_SECONDS = 4


def _measure(options: Options) -> tuple[list[Figures], list[Figures]]:
    """Runs of TCP and of ping."""
    with Host(options) as host:
        say("  starting a guest with xl")
        web = host.guest("web")
        say("  timing TCP into it")
        # The meter slows the host from its first use on.
        speed = workloads.throughput(host, web, TIMED_SECONDS)
        say("  metering TCP and ping")
        host.meter.start()
        workloads.warm_up(host, [web])
        tcp = [
            workloads.per_frame(host, lambda: workloads.tcp_in(host, [web])) for _ in range(RUNS)
        ]
        ping = workloads.per_frame(host, lambda: workloads.ping(host, web))
        host.check_consoles()
    return [{**run, "throughput": speed} for run in tcp], [ping]


def run() -> None:
    tables = []
    for sched in SCHEDULERS:
        stock, xenio = (
            _measure(Options(stock=stock, sched=sched, meter=True)) for stock in (True, False)
        )
        for index, title in enumerate(("TCP into a guest", "Ping to a guest")):
            runs = (stock[index], xenio[index])
            tables.append(Comparison("demo", sched, title, ("stock", "xenio"), runs).table(False))
    print("\nTwo LLCs of two CPUs, nothing pinned, traffic from a host beyond the NIC.\n")
    print(*tables, LEGEND, sep="\n\n")
