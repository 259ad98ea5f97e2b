"""A benchmark whose figures are made up, and known."""

from xenio_bench.suite import rows
from xenio_bench.suite.plan import Choice
from xenio_bench.suite.run import fill, open_results

DEFAULT = Choice([row.name for row in rows.DEFAULT])
COSTS = {"stock": 10_000, "tuned": 6000, "xenio": 5500, "kvm": 8000}
SWITCHED_OFF = 6875


def figures(run):
    """xenio takes 0.55 of stock's cycles, and its UDP has half the throughput.

    Every contender pays 1,000 cycles for an exit, and 2,100 for misses.
    """
    cycles = COSTS.get(run.contender, SWITCHED_OFF) * (1 + run.repeat / 100)
    owners = ("xen_instructions", "dom0_instructions", "guest_instructions")
    return {
        "modelled_cycles": cycles,
        "host_instructions": 2 * (cycles - 3100) / 3,
        **dict.fromkeys(owners, (cycles - 3100 + cycles / 4) / 3),
        "stalled": cycles / 4,
        "misses": 9,
        "streamed_misses": 4,
        "cross_llc_lines": 1 if run.contender == "xenio" else 4,
        "exits": 1,
        "throughput": 50 if (run.contender, run.workload) == ("xenio", "udp-out") else 100,
        "disturbance": 1,
    }


def measurer(boot):
    return ((run, figures(run)) for run in boot)


def bench(choice, directory, measure=measurer, given=None):
    path, results = open_results(choice, given, directory)
    fill(results, path, choice, measure)
    return path
