"""A benchmark's tables."""

from collections.abc import Collection, Iterator

from ..figures import MEANINGS, number
from ..table import Table
from . import checks, targets
from .results import Results
from .rows import DATAPATH, Row
from .samples import cells, median, ratio, sample
from .traffic import WORKLOADS
from .window import TRIES, is_disturbed


def title(workload: str) -> str:
    return WORKLOADS[workload].title if workload in WORKLOADS else workload


def of_row(results: Results, row: Row, figures: Collection[str] = MEANINGS) -> Table:
    baseline = row.contenders[0]
    lines = [["Workload", "Figure", "Contender", "Median", "Range", "Runs", "Ratio", "Kind"]]
    above = ["", ""]
    for cell in cells(results, row):
        label, kind, _ = MEANINGS[cell.figure]
        for contender in row.contenders if cell.figure in figures else ():
            if not (values := sample(results, cell, contender)):
                continue
            found = contender != baseline and ratio(results, [cell], baseline, contender)
            subject = [f"{title(cell.workload)}, {cell.sched}", label]
            lines.append(
                [
                    subject[0] * (subject[0] != above[0]),
                    subject[1] * (subject != above),
                    contender,
                    number(median(values)),
                    f"{number(min(values.values()))} to {number(max(values.values()))}",
                    str(len(values)),
                    str(found or ""),
                    kind,
                ]
            )
            above = subject
    units = dict.fromkeys(WORKLOADS[each].unit for each in row.workloads if each in WORKLOADS)
    note = f"Ratios are to {baseline}, with their 95% intervals."
    if units and is_metered(results, row):
        note += f" Costs are for one {' or '.join(units)}."
    return Table(f"{row.title} ({row.name})", note, lines)


def is_metered(results: Results, row: Row) -> bool:
    return any(cell.figure == "modelled_cycles" for cell in cells(results, row))


def summary(results: Results) -> Iterator[Table]:
    if verdicts := targets.verdicts(results):
        lines = [["Measure", "Scheduler", "Ratio", "Target", ""]]
        lines += [
            [v.measure, v.sched, str(v.ratio), f"{v.most:.2f}", "met" if v.met else "MISSED"]
            for v in verdicts
        ]
        yield Table("Targets", "xenio's modelled cycles over its rival's.", lines)
    for row in results.rows:
        if row.name == DATAPATH.name and results.rate:
            yield from checks.of_headline(results, row)
    if worse := targets.regressions(results):
        lines = [["Workload", "Figure", "Host", "Scheduler", "Ratio", "Kind"]]
        for cell, found in worse.items():
            label, kind, _ = MEANINGS[cell.figure]
            lines.append([title(cell.workload), label, cell.rig, cell.sched, str(found), kind])
        note = f"By over {targets.TOLERANCE:.0%}, and by more than noise explains."
        yield Table("Where xenio is worse than stock", note, lines)
    yield from doubts(results)


def doubts(results: Results) -> Iterator[Table]:
    if disturbed := {run: each for run, each in results.runs.items() if is_disturbed(each)}:
        lines = [["Workload", "Contender", "Host", "Repeat", "CPU time lost"]]
        for run, figures in disturbed.items():
            lost = f"{figures['disturbance']:.0f}%"
            lines.append([title(run.workload), run.contender, run.rig, str(run.repeat + 1), lost])
        note = (
            f"Other work on the build machine disturbed all {TRIES} tries, so do not trust these "
            "figures. Stop that work, and measure again."
        )
        yield Table("Disturbed runs", note, lines)
    if results.failures:
        lines = [
            ["Boot", "Failure"],
            *(list(each.partition(": ")[::2]) for each in results.failures),
        ]
        yield Table("Boots that failed", "The runs that they had made count.", lines, prose=True)


def measured_rows(results: Results) -> list[Row]:
    return [row for row in results.rows if any(cells(results, row))]
