"""What a comparison found, as JSON and as text."""

import json
import statistics
from dataclasses import dataclass

from ..paired import ratio, ratio_interval
from ..report import tabulate

FORMAT = 1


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
            }
        )

    def _verdict(self) -> str:
        low, high = self._interval()
        if low <= 1 <= high:
            return "The interval includes 1, so these runs show no difference."
        if self.timed:
            return f"With the features on, the command takes {'more' if low > 1 else 'less'} time."
        return f"With the features on, the number is {'higher' if low > 1 else 'lower'}."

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
            self._verdict(),
        ]
        return "\n".join(lines)
