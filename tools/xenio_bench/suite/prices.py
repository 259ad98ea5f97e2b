"""What turns counts into modelled cycles, and what those would be at other prices."""

from typing import NamedTuple

from xenio_meter.counts import EXIT_CYCLES, MISS_CYCLES, STREAMED_CYCLES, miss_cycles

from ..figures import Figures


class Prices(NamedTuple):
    """In cycles. The defaults are the meter's."""

    miss: float = MISS_CYCLES
    streamed: float = STREAMED_CYCLES
    exit: float = EXIT_CYCLES

    def parts(self, figures: Figures) -> dict[str, float]:
        """Files of versions 1 and 2 count neither streamed misses nor exits."""
        streamed = figures.get("streamed_misses", 0)
        return {
            "misses": miss_cycles(figures["misses"], streamed, self.miss, self.streamed),
            "VM exits": self.exit * figures.get("exits", 0),
        }

    def scaled(self, misses: float = 1, exits: float = 1) -> "Prices":
        return Prices(self.miss * misses, self.streamed * misses, self.exit * exits)


def repriced(figures: Figures, old: Prices, new: Prices) -> Figures:
    if "misses" not in figures:
        return figures
    change = sum(new.parts(figures).values()) - sum(old.parts(figures).values())
    return figures | {"modelled_cycles": figures["modelled_cycles"] + change}
