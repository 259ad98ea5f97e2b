"""Writes docs/results.md, the README's table and its plot, from docs/results.json."""

import argparse
import sys
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from xenio_build.config import ROOT
from xenio_build.steps import say, write_if_changed
from xenio_lab import LabError

from . import published
from .suite.results import load
from .suite.samples import Ratio

COLOURS = ("#1f6fb2", "#e8a33d", "#5a9a5a")
BAR = 0.28
# Text stays text, and ids do not change from one drawing to the next.
STYLE = {"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "xenio"}


def draw(ratios: dict[str, list[Ratio]]) -> Figure:
    figure = Figure(figsize=(8.6, 3.2), layout="constrained")
    axes = figure.subplots()
    for rival, name in enumerate(published.RIVALS.values()):
        places = [number + (rival - 1) * BAR for number in range(len(ratios))]
        bars = [each[rival] for each in ratios.values()]
        values = [bar.value for bar in bars]
        axes.bar(places, values, BAR, color=COLOURS[rival], label=f"against {name}")
        for place, (value, interval) in zip(places, bars, strict=True):
            axes.vlines(place, *(interval or (value, value)), "#333333", linewidth=0.8)
            axes.text(place, 0.04, f"{value:.2f}", ha="center", size=7, color="white")
    axes.axhline(1, color="#777777", linewidth=0.8, linestyle="--", zorder=0)
    axes.set_xticks(range(len(ratios)), list(ratios))
    axes.tick_params(bottom=False)
    axes.set_title("xenio's cycles for a packet, modelled under emulation", loc="left")
    axes.set_ylabel("Ratio; lower is better")
    axes.set_xlabel("Four PVH guests, credit2. Lines are 95% intervals", color="#555555")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper left", frameon=False)
    return figure


def publish(root: Path) -> None:
    results, readme = load(root / "docs/results.json"), root / "README.md"
    write_if_changed(root / "docs/results.md", published.page(results).encode())
    write_if_changed(readme, published.readme(results, readme.read_text("utf-8")).encode())
    with rc_context(STYLE):
        figure = draw(published.ratios(results))
        figure.savefig(root / "docs/figures/headline.svg", metadata={"Date": None})


def main() -> int:
    parser = argparse.ArgumentParser(prog="xenio_bench.headline", description=__doc__)
    parser.add_argument("--root", type=Path, default=ROOT, help="the checkout")
    try:
        publish(parser.parse_args().root)
    except (LabError, OSError) as error:
        say(str(error))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
