"""Turns the study's JSON into one HTML file beside it, which needs no other."""

import argparse
import base64
import json
import sys
from collections.abc import Iterator
from html import escape
from pathlib import Path

from xenio_build.steps import say, write_if_changed

from . import plots, tables
from .figures import FORMAT_VERSION, TITLES, Json, by_workload

HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<title>xenio: DCA policies</title>
<style>
body { font: 15px/1.45 sans-serif; max-width: 70em; margin: 2em auto; padding: 0 1em }
img { width: 100% }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2em .8em; border-bottom: 1px solid #ddd; text-align: right }
tr > :nth-child(-n+2), .prose tr > * { text-align: left; vertical-align: top }
</style>
<h1>Direct cache access under Xen</h1>
<p>A real Xen host ran in QEMU, and its memory accesses and its NIC's writes went through a model
of each machine's caches. Every policy saw the same accesses. Nothing here was measured on
hardware. <code>docs/dca.md</code> gives the method and its limits.</p>"""


def _table(table: tables.Table, level: int) -> Iterator[str]:
    yield f"<h{level}>{escape(table.title)}</h{level}>\n<p>{escape(table.note)}</p>"
    yield '<table class="prose">' if table.prose else "<table>"
    for number, row in enumerate(table.rows):
        tag = "td" if number else "th"
        yield "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
    yield "</table>"


def render(stored: Json) -> str:
    parts = [HEAD]
    for workload, results in by_workload(stored).items():
        picture = base64.b64encode(plots.svg(results)).decode()
        parts.append(f"<h2>{TITLES[workload]}</h2>")
        parts.append(
            f'<img alt="Plots of the tables below" src="data:image/svg+xml;base64,{picture}">'
        )
        for table in tables.of_workload(workload, results):
            parts += _table(table, 3)
    for table in tables.of_study(stored):
        parts += _table(table, 2)
    return "\n".join([*parts, "</html>\n"])


def main() -> int:
    parser = argparse.ArgumentParser(prog="xenio_bench.dca.page", description=__doc__)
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
