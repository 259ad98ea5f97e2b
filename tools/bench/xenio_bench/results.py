"""Runs of two contenders, and how they compare."""

import statistics
from dataclasses import asdict, dataclass, field
from typing import Any

from xenio.paired import ratio_interval

from .workloads import Figures

FORMAT_VERSION = 1

# Each figure's label, and how it is obtained.
FIGURES = {
    "host_instructions": ("Xen + dom0 instructions", "counted"),
    "spinning": ("  of which spinning", "counted"),
    "bridge_instructions": ("bridge instructions", "counted"),
    "cross_llc_lines": ("cross-LLC lines", "modelled"),
    "guests_cross_llc_lines": ("  of which the guests' own", "modelled"),
    "modelled_cycles": ("cycles", "modelled"),
    "throughput": ("throughput, Mb/s", "emulated"),
    "p99_round_trip": ("p99 round trip, ms", "emulated"),
    "neighbours_cpu": ("neighbours' CPU time, %", "emulated"),
    "dom0_cpu": ("dom0's CPU time, %", "emulated"),
    "flooder_cpu": ("the flooder's CPU time, %", "emulated"),
    "idle_while_queueing": ("a CPU idles while one queues, % of the time", "emulated"),
}
LEGEND = """\
counted:  by the meter, per delivered frame
modelled: by the meter's model of the LLCs, per frame; cycles are all instructions + 400 a miss
emulated: timed in QEMU without KVM; it says nothing of speed on hardware"""


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"


@dataclass
class Comparison:
    scenario: str
    sched: str
    title: str
    contenders: tuple[str, str]
    runs: tuple[list[Figures], list[Figures]] = field(default_factory=lambda: ([], []))

    def add(self, side: int, figures: Figures) -> str:
        """Record a contender's run. Returns a line of progress."""
        self.runs[side].append(figures)
        shown = ", ".join(f"{name} {_number(value)}" for name, value in figures.items())
        return f"  {self.scenario}, {self.contenders[side]}, run {len(self.runs[side])}: {shown}"

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def table(self, intervals: bool) -> str:
        """Medians and their ratio. With `intervals`, ranges too, and the ratio's interval."""
        rows = [["", *self.contenders, "ratio", *["95% interval"] * intervals, ""]]
        for figure in self.runs[0][0]:
            before, after = ([run[figure] for run in runs] for runs in self.runs)
            old, new = statistics.median(before), statistics.median(after)
            row = [FIGURES[figure][0], _number(old), _number(new)]
            row.append(f"{new / old:.2f}" if old else "-")
            if intervals:
                for column, values in ((1, before), (2, after)):
                    row[column] += f" ({_number(min(values))} to {_number(max(values))})"
                interval = ratio_interval(before, after)
                row.append("{:.2f} to {:.2f}".format(*interval) if interval else "-")
            rows.append([*row, FIGURES[figure][1]])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join(
                cell.ljust(width) if index in (0, len(row) - 1) else cell.rjust(width)
                for index, (cell, width) in enumerate(zip(row, widths, strict=True))
            )
            for row in rows
        ]
        heading = f"{self.title}, {self.sched}" + f", {len(self.runs[0])} runs each" * intervals
        return "\n".join([heading, *(f"  {line}".rstrip() for line in lines)])
