"""The record of one soak, in a directory of its own."""

import json
import shutil
import threading
import time
from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path

from xenio_build.steps import say, write_if_changed
from xenio_lab import Options

from .holdings import Holdings, pages_lost
from .plan import Action

FORMAT_VERSION = 1


@dataclass
class Entry:
    """An action, and the seconds from the start at which it really began and ended."""

    action: Action
    began: float | None = None
    ended: float | None = None


@dataclass
class Report:
    directory: Path
    seed: int
    minutes: int
    options: Options
    entries: list[Entry]
    failure: str | None = "the soak did not finish"
    seconds: float = 0
    verified: dict[str, int] = field(default_factory=dict)
    evidence: dict[str, int] = field(default_factory=dict)
    before: Holdings | None = None
    after: Holdings | None = None

    def __post_init__(self) -> None:
        self._lock = threading.Lock()
        self._start = time.monotonic()

    def start_clock(self) -> None:
        self._start = time.monotonic()

    def now(self) -> float:
        return round(time.monotonic() - self._start, 1)

    def note(self, text: str) -> None:
        """Written at once, so that it outlasts a soak that is killed."""
        line = f"{self.now():7.1f}  {text}"
        with self._lock, (self.directory / "actions.log").open("a") as log:
            print(line, file=log)

    @property
    def counts(self) -> dict[str, int]:
        done = Counter(entry.action.kind for entry in self.entries if entry.ended is not None)
        return dict(sorted(done.items()))

    @property
    def command(self) -> str:
        options = self.options
        return (
            f"make soak SEED={self.seed} MINUTES={self.minutes} SCHED={options.sched} "
            f"KERNEL={options.kernel}{' LOCKDEP=1' if options.lockdep else ''}"
        )

    def to_json(self) -> dict[str, object]:
        return {
            "version": FORMAT_VERSION,
            "seed": self.seed,
            "minutes": self.minutes,
            "sched": self.options.sched,
            "kernel": self.options.kernel,
            "lockdep": self.options.lockdep,
            "passed": self.failure is None,
            "failure": self.failure,
            "seconds": self.seconds,
            "counts": self.counts,
            "verified_bytes": self.verified,
            "evidence": self.evidence,
            "before": self.before and asdict(self.before),
            "after": self.after and asdict(self.after),
            "actions": [
                {**asdict(each.action), "began": each.began, "ended": each.ended}
                for each in self.entries
            ],
        }

    def __str__(self) -> str:
        def listed(numbers: dict[str, int]) -> list[str]:
            return [f"  {number:>15,}  {name}" for name, number in numbers.items()]

        lines = [f"{self.command}: {'FAILED' if self.failure else 'passed'}"]
        done = sum(self.counts.values())
        lines += [f"{done:,} of {len(self.entries):,} actions in {self.seconds:.0f} s"]
        lines += listed(self.counts)
        lines += [f"{sum(self.verified.values()):,} bytes verified", *listed(self.verified)]
        if self.evidence:
            lines += ["Counted along the way", *listed(self.evidence)]
        if (before := self.before) and (after := self.after):
            growth = {name: n - before.slabs.get(name, 0) for name, n in after.slabs.items()}
            most = max(growth, key=growth.__getitem__)
            changes = {
                "domains": len(after.domains) - len(before.domains),
                "mapped grants": after.grants - before.grants,
                "pages of Xen's heap": pages_lost(before, after),
                "bytes of Xen's small objects": after.xmalloc_bytes - before.xmalloc_bytes,
                f"objects in {most}, dom0's slab that grew most": growth[most],
            }
            lines += ["Held at the end, more than at the start", *listed(changes)]
        if self.failure:
            under_way = (e for e in self.entries if e.began is not None and e.ended is None)
            lines += [*(f"Under way: {entry.action}" for entry in under_way), self.failure]
        return "\n".join(lines)

    def save(self) -> None:
        stored = json.dumps(self.to_json(), indent=1)
        write_if_changed(self.directory / "report.json", f"{stored}\n".encode())
        write_if_changed(self.directory / "report.txt", f"{self}\n".encode())

    def keep_consoles(self, logs: Path) -> None:
        """The lab deletes its own after a week."""
        for log in logs.glob("*.log"):
            shutil.copy(log, self.directory)
        say(f"the report, the actions and the consoles are in {self.directory}")
