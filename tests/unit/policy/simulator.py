"""Builds the real policy into a simulated host, and drives it.

The simulator checks the rules in invariants.c after every period, and any breach fails the test.
Loads are in CPUs, times in milliseconds and rates in signals a second.
"""

import atexit
import functools
import json
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

HARNESS = Path(__file__).parent
POLICY = Path(__file__).parents[3] / "xen/common/sched/xenio"
FLAGS = "-O1 -Wall -Wextra -Werror -fsanitize=address,undefined,bounds-strict -fno-sanitize-recover"

ONE_CPU = 1_000_000
EXPIRY = 2000
# The expiry, the period in which traffic stopped, and what rounding elapsed_ms loses.
LET_GO = EXPIRY + 120
REFUSALS = ("off", "affinity", "dwell", "followers", "capacity")


@functools.cache
def build() -> tuple[Path, subprocess.CompletedProcess[str]]:
    """A failure is returned, not raised, so that it too is cached."""
    work = Path(tempfile.mkdtemp(prefix="xenio-policy-"))
    atexit.register(shutil.rmtree, work)
    (work / "xen").mkdir()
    for name in ("bitops", "bug", "kernel", "lib", "types"):
        (work / f"xen/{name}.h").touch()
    sources = [*POLICY.glob("policy-*.c"), *HARNESS.glob("*.c")]
    includes = ["-include", HARNESS / "emulation.h", "-I", work, "-I", POLICY]
    command = ["gcc", *FLAGS.split(), *includes, *sources, "-o", work / "host"]
    return work / "host", subprocess.run(command, capture_output=True, text=True, check=False)


class Vcpu(NamedTuple):
    domid: int
    vcpu: int


class State(NamedTuple):
    """A vCPU at the end of a run. The last three are counts over that run."""

    peer: Vcpu | None
    home: int | None
    load: float
    io: bool
    active: bool
    changes: int  # of home, gains and losses included
    switches: int  # homes that differ from the last one it had
    io_periods: int


@dataclass
class Outcome:
    vcpus: dict[Vcpu, State]
    refusals: dict[str, int]  # those reported in this run
    pairs: int
    planned: int  # vCPUs that the planner still follows

    def __getitem__(self, vcpu: Vcpu) -> State:
        return self.vcpus[vcpu]

    def homes(self, *vcpus: Vcpu) -> list[int | None]:
        return [self[vcpu].home for vcpu in vcpus]

    @property
    def changes(self) -> int:
        """The most that any vCPU had."""
        return max(state.changes for state in self.vcpus.values())


class Simulator:
    def __init__(self) -> None:
        program, compiled = build()
        assert compiled.returncode == 0, compiled.stderr
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(program, stdin=pipe, stdout=pipe, stderr=pipe, text=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        _, errors = self._process.communicate()
        assert self._process.returncode == 0, errors

    def tell(self, *words: object) -> None:
        print(*words, file=self._process.stdin)

    def ask(self, *words: object) -> Any:
        print(*words, file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


class Host(Simulator):
    """A host with so many cores in each LLC. host.h explains noise, apart and drift."""

    def __init__(
        self,
        cores: Sequence[int],
        *,
        threads: int = 1,
        seed: int = 1,
        rule: str = "share",
        events: int = 150,
        followers: int = 4,
        period: int = 30,
        jitter: int = 3,
        noise: int = 10,
        apart: int = 0,
        drift: int = 0,
    ) -> None:
        super().__init__()
        self.threads = threads
        self.domains: dict[int, list[Vcpu]] = {}
        self._flows = 0
        self.set_cores(cores)
        policy = ("share", "events").index(rule), events, followers
        self.tell("settings", seed, *policy, period * 1000, jitter * 1000, noise, apart, drift)

    def set_cores(self, cores: Sequence[int]) -> None:
        self.cores = cores
        self.tell("topology", sum(cores) * self.threads, len(cores), *cores)

    def _mask(self, llcs: Iterable[int] | None) -> int:
        return sum(1 << llc for llc in set(range(len(self.cores)) if llcs is None else llcs))

    def domain(
        self, *llcs: int, allowed: Iterable[int] | None = None, load: float = 0
    ) -> list[Vcpu]:
        """Create a domain with the lowest free id, and a vCPU that starts in each LLC given."""
        domid = next(n for n in range(len(self.domains) + 1) if n not in self.domains)
        each = f"{self._mask(allowed)} {round(load * ONE_CPU)}"
        self.tell("create", domid, len(llcs), *(f"{llc} {each}" for llc in llcs))
        self.domains[domid] = [Vcpu(domid, n) for n in range(len(llcs))]
        return self.domains[domid]

    def vcpu(self, llc: int, allowed: Iterable[int] | None = None, load: float = 0) -> Vcpu:
        """Create a domain with one vCPU."""
        return self.domain(llc, allowed=allowed, load=load)[0]

    def destroy(self, domid: int) -> None:
        del self.domains[domid]
        self.tell("destroy", domid)

    def allow(self, vcpu: Vcpu, llcs: Iterable[int] | None) -> None:
        self.tell("allow", *vcpu, self._mask(llcs))

    def stream(
        self,
        sender: Vcpu,
        target: Vcpu,
        rate: int = 30_000,
        loads: tuple[float, float] = (0.2, 0.2),
        *,
        on: int = 1000,
        off: int = 0,
        delay: int = 0,
    ) -> int:
        """Start signals that put these loads on their two ends, and return a number for stop()."""
        parts = (round(load * ONE_CPU) for load in loads)
        self.tell("start", *sender, *target, rate, *parts, on, off, delay)
        self._flows += 1
        return self._flows - 1

    def stop(self, *flows: int) -> None:
        """Stop these streams, or all."""
        for flow in flows or range(self._flows):
            self.tell("stop", flow)

    def run(self, time: int) -> Outcome:
        answer = self.ask("run", time)
        rows = answer["vcpus"][:-1]  # a null ends the list
        answer["vcpus"] = {
            Vcpu(domid, vcpu): State(
                None if peer < 0 else Vcpu(peer, peer_vcpu),
                None if home < 0 else home,
                load / ONE_CPU,
                bool(io),
                bool(active),
                *counts,
            )
            for domid, vcpu, peer, peer_vcpu, home, load, io, active, *counts in rows
        }
        reported = zip(REFUSALS, answer["refusals"], strict=True)
        answer["refusals"] = {why: count for why, count in reported if count}
        return Outcome(**answer)
