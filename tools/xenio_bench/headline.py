"""Draws the README's plot from the table in docs/benchmark.md, where its figures stand."""

import argparse
import re
import sys
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from xenio_build.config import ROOT
from xenio_build.steps import say

RATIO = r" ([\d.]+) \(([\d.]+) to ([\d.]+)\) \|"
LINE = re.compile(rf"^\| ([^|]+) \| Credit2 \| [\d,]+ \|{RATIO}{RATIO}", re.MULTILINE)
RIVALS = {"against stock Xen": "#1f6fb2", "against stock Xen tuned by hand": "#e8a33d"}
BAR = 0.38
# Text stays text, and ids do not change from one drawing to the next.
STYLE = {"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "xenio"}


def draw(lines: list[tuple[str, ...]]) -> Figure:
    """Each line is a workload, and then a ratio and the ends of its interval for each rival."""
    figure = Figure(figsize=(6.6, 3), layout="constrained")
    axes = figure.subplots()
    for rival, (label, colour) in enumerate(RIVALS.items()):
        places = [number + (rival - 0.5) * BAR for number in range(len(lines))]
        ratios, lows, highs = (
            [float(line[1 + 3 * rival + part]) for line in lines] for part in range(3)
        )
        axes.bar(places, ratios, BAR, color=colour, label=label)
        axes.vlines(places, lows, highs, "#333333", linewidth=0.8)
        for place, ratio in zip(places, ratios, strict=True):
            axes.text(place, 0.05, f"{ratio:.2f}", ha="center", color=("white", "black")[rival])
    axes.axhline(1, color="#777777", linewidth=0.8, linestyle="--", zorder=0)
    axes.set_xticks(range(len(lines)), [line[0] for line in lines])
    axes.set_yticks([0, 0.5, 1, 1.5])
    axes.tick_params(bottom=False)
    axes.set_title("xenio's cycles for a packet, modelled under emulation", loc="left")
    axes.set_ylabel("Ratio; lower is better")
    axes.set_xlabel("Two LLCs of two CPUs, credit2. Lines are 95% intervals", color="#555555")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper left", frameon=False)
    return figure


def main() -> int:
    parser = argparse.ArgumentParser(prog="xenio_bench.headline", description=__doc__)
    parser.add_argument("--page", type=Path, default=ROOT / "docs/benchmark.md")
    parser.add_argument("--output", type=Path, default=ROOT / "docs/figures/headline.svg")
    options = parser.parse_args()
    try:
        if not (lines := LINE.findall(options.page.read_text(encoding="utf-8"))):
            raise ValueError(f"{options.page} has no table of ratios under credit2")
        with rc_context(STYLE):
            draw(lines).savefig(options.output, metadata={"Date": None})
    except (OSError, ValueError) as error:
        say(str(error))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
