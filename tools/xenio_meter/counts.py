"""What the meter measures, and the constants of its model."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass

LLC_BYTES = 4 << 20
LLC_WAYS = 16
LINE_BYTES = 64  # fixed in the plugin
LLC_SETS = LLC_BYTES // (LLC_WAYS * LINE_BYTES)
MISS_CYCLES, STREAMED_CYCLES, EXIT_CYCLES = 400, 25, 1000
PRICES = (
    f"instructions, but for those stalled, + {MISS_CYCLES} a lone miss "
    f"+ {STREAMED_CYCLES} a streamed miss + {EXIT_CYCLES:,} a VM exit"
)


def miss_cycles(
    misses: float, streamed: float, lone: float = MISS_CYCLES, in_stream: float = STREAMED_CYCLES
) -> float:
    return lone * (misses - streamed) + in_stream * streamed


@dataclass(frozen=True, slots=True)
class Counts:
    """`spinning` is a part of `instructions`, and `stalled` of that. `cross_llc` and `streamed`
    are parts of `misses`."""

    instructions: int = 0
    spinning: int = 0
    misses: int = 0
    cross_llc: int = 0
    streamed: int = 0
    exits: int = 0
    stalled: int = 0

    @property
    def cycles(self) -> int:
        misses = round(miss_cycles(self.misses, self.streamed))
        return self.instructions - self.stalled + misses + EXIT_CYCLES * self.exits

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            self.instructions + other.instructions,
            self.spinning + other.spinning,
            self.misses + other.misses,
            self.cross_llc + other.cross_llc,
            self.streamed + other.streamed,
            self.exits + other.exits,
            self.stalled + other.stalled,
        )

    def to_json(self) -> dict[str, int]:
        return {**asdict(self), "cycles": self.cycles}


def total(parts: Iterable[Counts]) -> Counts:
    return sum(parts, Counts())
