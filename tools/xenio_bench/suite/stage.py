"""What a workload is given, and what it gives back."""

import math
import shlex
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from types import ModuleType
from typing import NamedTuple

from xenio_lab import Guest, Host

from ..figures import Figures
from ..workloads import TIMEOUT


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

    @property
    def slowdown(self) -> float:
        """The real seconds that a nested one takes. Workloads' times and rates are nested."""
        return self.host.clock.factor

    def real_seconds(self, nested: float) -> int:
        """For a program beyond the NIC, which keeps real time. It is scaled too."""
        return math.ceil(nested * self.size * self.slowdown)

    def run_outside(self, program: ModuleType, *arguments: object) -> str:
        words = [sys.executable, "-I", program.__file__, *arguments]
        return self.host.outside.succeed(shlex.join(map(str, words)), TIMEOUT)

    def now(self) -> float:
        return time.monotonic() / self.slowdown


class Delivery(NamedTuple):
    packets: float
    timings: Figures
