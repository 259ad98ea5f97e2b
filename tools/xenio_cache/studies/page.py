"""Turns the study's JSON into one HTML file beside it, which needs no other."""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path

from xenio_bench import markup
from xenio_build.steps import say, write_if_changed

from . import plots, tables
from .comparison import plan
from .comparison import plots as comparison_plots
from .comparison import tables as comparison_tables
from .figures import FORMAT_VERSION, TITLES, Json, by_workload

INTRODUCTION = """<title>xenio: DCA policies</title>
<h1>Direct cache access under Xen</h1>
<p>A real Xen host ran in QEMU, and its memory accesses and its NIC's writes went through a model
of each machine's caches. Every policy saw the same accesses. Nothing here was measured on
hardware. <code>docs/dca.md</code> gives the method and its limits.</p>"""


def _comparison(stored: Json) -> Iterator[str]:
    if (version := stored["version"]) != plan.FORMAT_VERSION:
        raise ValueError(f"its comparison's version is {version}, not {plan.FORMAT_VERSION}")
    yield "<h2>The I/O architectures, replayed on captures</h2>"
    yield markup.picture(comparison_plots.per_packet(stored))
    yield markup.picture(comparison_plots.sweeps(stored))
    for table in comparison_tables.every(stored):
        yield from markup.table(table, 3)


def render(stored: Json) -> str:
    parts = [markup.HEAD, INTRODUCTION]
    for workload, results in by_workload(stored).items():
        parts.append(f"<h2>{TITLES[workload]}</h2>")
        parts.append(markup.picture(plots.of_workload(results)))
        for table in tables.of_workload(workload, results):
            parts += markup.table(table, 3)
    for table in tables.of_study(stored):
        parts += markup.table(table, 2)
    if "comparison" in stored:
        parts += _comparison(stored["comparison"])
    return "\n".join([*parts, "</html>\n"])


def main() -> int:
    parser = argparse.ArgumentParser(prog="xenio_cache.studies.page", description=__doc__)
    parser.add_argument("json", type=Path)
    source = parser.parse_args().json
    try:
        stored = json.loads(source.read_bytes())
        if stored["version"] != FORMAT_VERSION:
            raise ValueError(f"its version is {stored['version']}, not {FORMAT_VERSION}")
        write_if_changed(source.with_suffix(".html"), render(stored).encode())
    except (KeyError, TypeError):
        say(f"{source} is not from `make dca`")
        return 1
    except (OSError, ValueError) as error:
        say(f"cannot make a page of {source}: {error}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
