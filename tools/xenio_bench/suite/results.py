"""A benchmark's file: what was compared, and each run's figures. See docs/benchmark.md."""

import json
import math
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from xenio_build.steps import write_if_changed
from xenio_lab import LabError

from ..figures import Figures
from .plan import Run
from .prices import Prices
from .rows import Row

FORMAT_VERSION = 3
FLAT_PRICES = Prices(400, 400, 0)  # of versions 1 and 2
Json = dict[str, Any]


@dataclass
class Results:
    sources: str
    """A fingerprint of what the hosts were built from."""
    rows: list[Row] = field(default_factory=list)
    runs: dict[Run, Figures] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)
    """Of boots. They stay when a later boot has made up their runs."""
    unfinished: str = ""
    """The request that has runs left to make, if any."""
    rate: float = 0
    """The instructions in a nested second. 0 is real time."""
    prices: Prices = field(default_factory=Prices)

    def save(self, path: Path) -> None:
        stored = {
            "version": FORMAT_VERSION,
            "sources": self.sources,
            "rate": self.rate,
            "prices": self.prices._asdict(),
            "unfinished": self.unfinished,
            "failures": self.failures,
            "rows": [asdict(row) for row in self.rows],
            "runs": [{**run._asdict(), "figures": figures} for run, figures in self.runs.items()],
        }
        try:
            write_if_changed(path, f"{json.dumps(stored, indent=1)}\n".encode())
        except OSError as error:
            raise LabError(f"cannot write {path}: {error.strerror}") from None


def _figures(stored: Json) -> Figures:
    figures = {name: float(value) for name, value in stored.items()}
    if not all(0 <= value < math.inf for value in figures.values()):
        raise ValueError("a figure is negative or not finite")
    return figures


def _version_1(stored: Json) -> Results:
    """It was a list of comparisons, each of two contenders on one workload."""
    results = Results(sources="", prices=FLAT_PRICES)
    for each in stored["results"]:
        name, title, sched = each["scenario"], each["title"], each["sched"]
        results.rows.append(Row(name, name, name, [title], each["contenders"], [sched]))
        for contender, runs in zip(each["contenders"], each["runs"], strict=True):
            for repeat, figures in enumerate(runs):
                results.runs[Run(name, sched, contender, title, repeat)] = _figures(figures)
    return results


def _version_2(stored: Json) -> Results:
    runs = {
        Run(*(each[name] for name in Run._fields)): _figures(each["figures"])
        for each in stored["runs"]
    }
    rows = [Row(**row) for row in stored["rows"]]
    failures = list(stored["failures"])
    return Results(stored["sources"], rows, runs, failures, stored["unfinished"], 0, FLAT_PRICES)


def _version_3(stored: Json) -> Results:
    prices = Prices(*(float(stored["prices"][name]) for name in Prices._fields))
    return replace(_version_2(stored), rate=float(stored["rate"]), prices=prices)


READERS = {1: _version_1, 2: _version_2, FORMAT_VERSION: _version_3}


def load(path: Path) -> Results:
    try:
        stored = json.loads(path.read_bytes())
        if (version := stored["version"]) not in READERS:
            raise ValueError(f"its version is {version}, and the newest known is {FORMAT_VERSION}")
        return READERS[version](stored)
    except (KeyError, TypeError, AttributeError):
        raise LabError(f"{path} is not from `make bench`") from None
    except OSError as error:
        raise LabError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise LabError(f"cannot read {path}: {error}") from None
