"""Turns the benchmark's JSON into one HTML file beside it, which needs no other."""

import argparse
import sys
from html import escape
from pathlib import Path

from xenio_build.steps import say, write_if_changed
from xenio_lab import LabError

from .. import markup
from ..figures import LEGEND
from . import plots, tables
from .results import Results, load
from .targets import MAIN_FIGURES

INTRODUCTION = f"""<title>xenio: benchmark</title>
<h1>xenio against stock Xen</h1>
<p>Each host ran nested in QEMU. Nothing here was measured on hardware.
<code>docs/benchmark.md</code> gives the method.</p>
<pre>{escape(LEGEND)}</pre>"""


def render(results: Results) -> str:
    parts = [markup.HEAD, INTRODUCTION]
    if results.unfinished:
        parts.append("<p><strong>This benchmark is unfinished.</strong></p>")
    for table in tables.summary(results):
        parts += markup.table(table, 2)
    for row in tables.measured_rows(results):
        heading, *main = markup.table(tables.of_row(results, row, MAIN_FIGURES), 2)
        _, *every = markup.table(tables.of_row(results, row), 2)
        parts += [heading, markup.picture(plots.of_row(results, row)), *main]
        parts += ["<details><summary>Every figure</summary>", *every, "</details>"]
    return "\n".join([*parts, "</html>\n"])


def main() -> int:
    parser = argparse.ArgumentParser(prog="xenio_bench.suite.page", description=__doc__)
    parser.add_argument("json", type=Path)
    source = parser.parse_args().json
    try:
        write_if_changed(source.with_suffix(".html"), render(load(source)).encode())
    except (LabError, OSError) as error:
        say(str(error))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
