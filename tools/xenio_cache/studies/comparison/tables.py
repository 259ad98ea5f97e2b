"""The comparison's tables."""

from collections.abc import Iterator

from xenio_bench.table import Table

from ..figures import Json
from . import measures, papers
from .measures import MACHINE, SPLIT_MACHINE, TITLES, replay_of
from .sweeps import SWEEPS

HEADINGS = (
    "Policy", "misses", "write-backs", "packets'", "evicted unread",
    "cycles", "late", "NIC's stalls",
)  # fmt: skip
NOTE = (
    "Modelled on {machine}, for each of {packets:,} packets. Misses are those waited for, and "
    "the lines prefetched. Write-backs are the whole host's, and those of the packets' own lines. "
    "Cycles are with every prefetch in time, and every one late. Misses and cycles leave the "
    "memory-hungry guest out."
)


def _captures(stored: Json) -> Table:
    rows = [["Workload", "packets", "bytes", "instructions", "hungry guest's lines"]]
    for workload, title in TITLES.items():
        replay = replay_of(stored, workload, "none")
        figures = measures.count("nic", "bytes"), measures.total("instructions"), measures.hog_lines
        cells = (f"{figure(replay):,.0f}" for figure in figures)
        rows.append([title, f"{measures.packets(replay):,}", *cells])
    note = (
        "Counted, after the warm-up: packets, and for each its bytes and the instructions without "
        "spinning. Modelled: the lines that the memory-hungry guest fetched for each."
    )
    return Table("The captures", note, rows)


def _row(policies: str, replay: Json) -> tuple[str, ...]:
    return (
        policies,
        f"{measures.misses(replay):.2f} + {measures.prefetched(replay):.1f}",
        f"{measures.written_back(replay):.1f}",
        f"{measures.packet_written_back(replay):.1f}",
        f"{measures.evicted_unread(replay):.1%}",
        *(
            f"{figure(replay):,.0f}"
            for figure in (measures.cycles, measures.late_cycles, measures.nic_stalls)
        ),
    )


def _policies(stored: Json, title: str, workload: str, machine: str) -> Table:
    replays = {each: replay_of(stored, workload, each, machine) for each in stored["compared"]}
    note = NOTE.format(machine=machine, packets=measures.packets(replays["none"]))
    return Table(title, note, [HEADINGS, *(_row(*each) for each in replays.items())])


def _sweeps(stored: Json) -> Table:
    rows = [("Sweep", "Workload", "Figure", "For each value")]
    for sweep in SWEEPS:
        for series in sweep.series:
            pairs = zip(sweep.values, sweep.figures(stored, series), strict=True)
            rows.append((
                f"{sweep.policy}:{sweep.parameter}" + (f", with {series}" if series else ""),
                TITLES[sweep.workload],
                sweep.unit,
                "; ".join(f"{value}: {figure:,.2f}" for value, figure in pairs),
            ))  # fmt: skip
    return Table("One parameter of each policy", f"Modelled on {MACHINE}.", rows, prose=True)


def every(stored: Json) -> Iterator[Table]:
    yield _captures(stored)
    for workload, title in TITLES.items():
        yield _policies(stored, f"{title}: the I/O architectures", workload, MACHINE)
    yield _policies(stored, "Bulk TCP where no cores share an LLC", "tcp", SPLIT_MACHINE)
    yield _sweeps(stored)
    yield Table("Beside the papers", papers.NOTE, papers.rows(stored), prose=True)
