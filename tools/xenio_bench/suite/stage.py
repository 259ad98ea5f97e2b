"""What a workload is given, and what it gives back."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple

from xenio_lab import Guest, Host

from ..figures import Figures


@dataclass(frozen=True)
class Stage:
    host: Host
    guests: Sequence[Guest]
    size: float = 1
    """The share of a workload's usual length."""
    window: Callable[[], AbstractContextManager[object]] = nullcontext
    """A workload enters it once, around the part that counts."""

    def scaled(self, amount: int) -> int:
        return math.ceil(amount * self.size)


class Delivery(NamedTuple):
    packets: float
    timings: Figures
