"""The parts of an HTML report that needs no other file."""

import base64
import io
from collections.abc import Iterator
from html import escape

from matplotlib.figure import Figure

from .table import Table

HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<style>
body { font: 15px/1.45 sans-serif; max-width: 70em; margin: 2em auto; padding: 0 1em }
img { width: 100% }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2em .8em; border-bottom: 1px solid #ddd; text-align: right }
tr > :nth-child(-n+2), .prose tr > * { text-align: left; vertical-align: top }
</style>"""


def table(content: Table, level: int) -> Iterator[str]:
    yield f"<h{level}>{escape(content.title)}</h{level}>\n<p>{escape(content.note)}</p>"
    yield '<table class="prose">' if content.prose else "<table>"
    for number, row in enumerate(content.rows):
        tag = "td" if number else "th"
        yield "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
    yield "</table>"


def picture(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
    return f'<img alt="Plots of the tables below" src="{source}">'
