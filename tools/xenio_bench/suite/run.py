"""One `make bench`: finds its file, makes the runs that it lacks, and reports."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from xenio_build import host as build_host
from xenio_build import linux, xen
from xenio_build.config import BUILD, ROOT, option
from xenio_build.steps import building, digest, say
from xenio_lab import LabError
from xenio_meter import MeterError

from ..drawing import write_page
from ..figures import LEGEND, MEANINGS, Figures, number
from . import measure, tables
from .plan import Boot, Choice, Run, boots
from .results import Results, load
from .targets import MAIN_FIGURES

REPORTS = BUILD / "bench"
Measurer = Callable[[Boot], Iterator[tuple[Run, Figures]]]


def sources(rate: float) -> str:
    files = sorted(path for name in ("xen", "dom0-kernel") for path in (ROOT / name).rglob("*"))
    upstream = (xen.version(), linux.listed(option("KERNEL")).version, option("XEN_SRC"))
    return digest(str(rate), *upstream, *(path for path in files if path.is_file()))


def open_results(choice: Choice, given: Path | None, directory: Path) -> tuple[Path, Results]:
    """The file given, or one that the same request left unfinished, or else a new one."""
    ours = sources(choice.rate)
    if given:
        if given.suffix != ".json":
            raise LabError(f"RESULTS={given} must end in .json")
        results = load(given) if given.exists() else Results(ours, rate=choice.rate)
        if results.sources != ours:
            raise LabError(
                f"{given} was measured from other sources or options, so its runs cannot be "
                "mixed with new ones; give RESULTS= a new name"
            )
        return given, results
    for path in sorted(directory.glob("*.json"), reverse=True):
        with suppress(LabError):
            if ((results := load(path)).sources, results.unfinished) == (ours, str(choice)):
                return path, results
    return directory / time.strftime("%Y%m%d-%H%M%S.json"), Results(ours, rate=choice.rate)


def _add_rows(results: Results, choice: Choice) -> None:
    """A row that the file has already gains any new schedulers."""
    known = {(row.name, row.title, row.rig): row for row in results.rows}
    for row in choice.rows():
        key = row.name, row.title, row.rig
        had = known[key].schedulers if key in known else ()
        schedulers = dict.fromkeys([*had, *(choice.schedulers or row.schedulers)])
        known[key] = replace(row, schedulers=list(schedulers))
    results.rows = list(known.values())


def fill(results: Results, path: Path, choice: Choice, measurer: Measurer) -> None:
    """Saves after each run. A boot that fails is recorded and left, unless the last failed too."""
    plan = boots(choice, results.runs)
    left, done, failed, began = sum(map(len, plan)), 0, False, time.monotonic()
    had = len(choice.runs()) - left
    say(f"{left} runs in {len(plan)} boots, into {path}" + f", which has {had} already" * bool(had))
    _add_rows(results, choice)
    results.unfinished = str(choice)
    results.save(path)
    for boot in plan:
        try:
            for run, figures in measurer(boot):
                results.runs[run] = figures
                results.save(path)
                done += 1
                minutes = (time.monotonic() - began) / done * (left - done) / 60
                name = next(name for name in MEANINGS if name in figures)
                say(
                    f"  {done}/{left}, {minutes:.0f} min to go: {run.contender}, {run.workload}, "
                    f"{MEANINGS[name].label} {number(figures[name])}"
                )
            failed = False
        except (LabError, MeterError) as error:
            rig, sched, contender, *_ = boot[0]
            results.failures.append(f"{rig}, {sched}, {contender}: {error}")
            results.save(path)
            say(f"that boot failed: {error}")
            if failed:
                break
            failed = True
    if done == left:
        results.unfinished = ""
        results.save(path)


def make_runs(choice: Choice, given: Path | None, directory: Path) -> tuple[Path, Results]:
    if not choice.runs():
        raise LabError("the chosen rows have none of those workloads and contenders together")
    with building():
        build_host.prepare(build_host.BENCH_PACKAGES)
        path, results = open_results(choice, given, directory)
    try:
        fill(results, path, choice, partial(measure.of_boot, rate=choice.rate))
    except KeyboardInterrupt:
        say(f"{len(results.runs)} runs are in {path}; the same command goes on from there")
        raise
    return path, results


def draw(path: Path, results: Results) -> None:
    write_page(f"{__package__}.page", path)
    say(f"the report is {path.with_suffix('.html')}, and each run's figures are in {path.name}")
    if results.unfinished:
        raise LabError("some boots failed; the same command makes the runs that are missing")


def run(choice: Choice, given: Path | None = None) -> None:
    path, results = make_runs(choice, given, REPORTS)
    rows = (tables.of_row(results, row, MAIN_FIGURES) for row in tables.measured_rows(results))
    print("", *(each.text() for each in (*rows, *tables.summary(results))), LEGEND, sep="\n\n")
    draw(path, results)
