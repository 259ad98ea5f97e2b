"""What a comparison found, as JSON and as text."""

import json
import statistics
from dataclasses import dataclass

from ..paired import pairs_to_settle, ratio, ratio_interval
from ..report import tabulate

FORMAT = 1
NEGLIGIBLE = 1.02  # a ratio that is nearer to 1 than this counts as no difference
HIGHER, LOWER, SAME, INCONCLUSIVE = "higher", "lower", "same", "inconclusive"


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


@dataclass
class Result:
    """It has at least two pairs of figures, all above 0."""

    command: list[str]
    features: list[str]
    timed: bool
    off: list[float]
    on: list[float]

    def _interval(self) -> tuple[float, float]:
        interval = ratio_interval(self.off, self.on)
        assert interval
        return interval

    def _verdict(self) -> str:
        low, high = self._interval()
        if not low <= 1 <= high:
            return HIGHER if low > 1 else LOWER
        return SAME if 1 / NEGLIGIBLE <= low <= high <= NEGLIGIBLE else INCONCLUSIVE

    def _pairs_needed(self) -> int | None:
        if self._verdict() != INCONCLUSIVE:
            return None
        return pairs_to_settle(self.off, self.on, NEGLIGIBLE)

    def to_json(self) -> str:
        return json.dumps(
            {
                "version": FORMAT,
                "command": self.command,
                "features": self.features,
                "measure": "seconds" if self.timed else "number",
                "off": self.off,
                "on": self.on,
                "ratio": ratio(self.off, self.on),
                "interval": self._interval(),
                "verdict": self._verdict(),
                "pairs_needed": self._pairs_needed(),
            }
        )

    def _in_words(self) -> str:
        verdict = self._verdict()
        if pairs := self._pairs_needed():
            return (
                "The result is inconclusive: the interval is too wide to tell.\n"
                f"About {pairs} pairs should settle it (--pairs {pairs}), or fewer of a steadier "
                "command."
            )
        if verdict == SAME:
            return f"These runs show no difference: any is within {NEGLIGIBLE - 1:.0%}."
        if self.timed:
            amount = "more" if verdict == HIGHER else "less"
            return f"With the features on, the command takes {amount} time."
        return f"With the features on, the number is {verdict}."

    def to_text(self) -> str:
        rows: list[list[object]] = [
            [side, *(figure(pick(runs)) for pick in (statistics.median, min, max))]
            for side, runs in (("off", self.off), ("on", self.on))
        ]
        low, high = self._interval()
        lines = [
            f"{len(self.on)} pairs of runs, switching {', '.join(self.features)}",
            "",
            tabulate(f"{'SECONDS' if self.timed else 'NUMBER'} MEDIAN LEAST MOST", rows),
            "",
            f"on / off = {ratio(self.off, self.on):.3f} (95% interval {low:.3f} to {high:.3f})",
            self._in_words(),
        ]
        return "\n".join(lines)
