"""Builds the real policy into a simulated host, and drives it.

The simulator checks the rules in invariants.c after every round, and any breach fails the test.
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
# emulation.h stands in for these.
HEADERS = "asm/system xen/bitops xen/bug xen/cache xen/kernel xen/lib xen/types"
WARNINGS = "-Wall -Wextra -Werror"
CHECKED = "-O1 -fsanitize=address,undefined,bounds-strict -fno-sanitize-recover"
FAST = "-O2"

ONE_CPU = 1_000_000
EXPIRY = 2000
# The expiry, the round in which traffic stopped, and the backend's next.
LET_GO = EXPIRY + 120
REFUSALS = ("off", "affinity", "followers", "capacity")
KINDS = ("plain", "receive", "transmit", "forward")


@functools.cache
def build(flags: str) -> tuple[Path, subprocess.CompletedProcess[str]]:
    """A failure is returned, not raised, so that it too is cached."""
    work = Path(tempfile.mkdtemp(prefix="xenio-policy-"))
    atexit.register(shutil.rmtree, work)
    for name in HEADERS.split():
        (work / name).parent.mkdir(exist_ok=True)
        (work / f"{name}.h").touch()
    sources = [*POLICY.glob("policy-*.c"), *HARNESS.glob("*.c")]
    includes = ["-include", HARNESS / "emulation.h", "-I", work, "-I", POLICY]
    command = ["gcc", *f"{WARNINGS} {flags}".split(), *includes, *sources, "-lm"]
    command += ["-o", work / "host"]
    return work / "host", subprocess.run(command, capture_output=True, text=True, check=False)


class Vcpu(NamedTuple):
    domid: int
    vcpu: int


class State(NamedTuple):
    """A vCPU at the end of a run. The last three are counts over that run."""

    peer: Vcpu | None
    home: int | None
    load: float
    traffic: int  # the bytes a second that it is credited with
    io: bool
    active: bool
    changes: int  # of home, gains and losses included
    switches: int  # homes that differ from the last one it had
    io_rounds: int


@dataclass
class Outcome:
    vcpus: dict[Vcpu, State]
    refusals: dict[str, int]  # those that began in this run
    pairs: int
    tracked: int  # vCPUs that the planner still visits
    kept: float  # the part of the run's bytes whose guest and backend had one home
    local: float  # the part whose guest and backend were in one LLC, if only by luck

    def __getitem__(self, vcpu: Vcpu) -> State:
        return self.vcpus[vcpu]

    def homes(self, *vcpus: Vcpu) -> list[int | None]:
        return [self[vcpu].home for vcpu in vcpus]

    @property
    def changes(self) -> int:
        """The most that any vCPU had."""
        return max(state.changes for state in self.vcpus.values())


class Optimum(NamedTuple):
    kept: float
    policys: float  # what the policy's present homes would keep, by the optimiser's reckoning
    fill: float  # how far it was allowed to fill an LLC's cores


class Cost(NamedTuple):
    """Of the policy alone, in the thread's CPU time and with cold caches."""

    longest_step_us: float
    round_us: float
    steps: int
    round_ms: int  # from one round to the next


class Simulator:
    def __init__(self, flags: str = CHECKED) -> None:
        program, compiled = build(flags)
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
    """A host with so many cores in each LLC. host.h explains noise, apart and drift.

    The LLCs are divided evenly among the NUMA nodes. A setting of 0 is the hypervisor's default.
    """

    def __init__(
        self,
        cores: Sequence[int],
        *,
        threads: int = 1,
        nodes: int = 1,
        seed: int = 1,
        rule: str = "share",
        events: int = 0,
        followers: int = 0,
        period: int = 30,
        jitter: int = 3,
        noise: int = 10,
        apart: int = 0,
        drift: int = 0,
        steering: bool = False,
        flags: str = CHECKED,
    ) -> None:
        super().__init__(flags)
        self.threads, self.nodes = threads, nodes
        self.domains: dict[int, list[Vcpu]] = {}
        self._flows = 0
        self.set_cores(cores)
        policy = ("share", "events").index(rule), events, followers
        model = period * 1000, jitter * 1000, noise, apart, drift, int(steering)
        self.tell("settings", seed, *policy, *model)

    def set_cores(self, cores: Sequence[int]) -> None:
        self.cores = cores
        llcs = (f"{self.node_of(llc)} {count}" for llc, count in enumerate(cores))
        self.tell("topology", self.threads, len(cores), *llcs)

    def node_of(self, llc: int) -> int:
        return llc * self.nodes // len(self.cores)

    def llcs_of(self, node: int) -> list[int]:
        return [llc for llc in range(len(self.cores)) if self.node_of(llc) == node]

    def _mask(self, llcs: Iterable[int] | None) -> int:
        return sum(1 << llc for llc in set(range(len(self.cores)) if llcs is None else llcs))

    def domain(
        self,
        *llcs: int,
        allowed: Iterable[int] | None = None,
        load: float = 0,
        nic: int | None = None,
    ) -> list[Vcpu]:
        """Create a domain with the lowest free id, and a vCPU that starts in each LLC given.

        `nic` is the node that its interrupts come from.
        """
        domid = next(n for n in range(len(self.domains) + 1) if n not in self.domains)
        near = self._mask([] if nic is None else self.llcs_of(nic))
        each = f"{self._mask(allowed)} {near} {round(load * ONE_CPU)}"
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
        rate: float = 3000,
        loads: tuple[float, float] = (0.2, 0.2),
        *,
        size: int = 0,
        packets: int = 1,
        signalled: int = 100,
        kind: str = "plain",
        source: Vcpu | None = None,
        copying: float = 1,
        on: int = 1000,
        off: int = 0,
        delay: int = 0,
    ) -> int:
        """Start batches that put these loads on their two ends, and return a number for stop().

        host.h explains the options. `copying` is the part of the sender's load that steering moves.
        """
        parts = (loads[0] * (1 - copying), loads[0] * copying, loads[1])
        ends = (KINDS.index(kind), *sender, *target, *(source or ()))
        batches = (round(rate * 1000), size, packets, signalled)
        self.tell("start", *ends, *batches, *(round(n * ONE_CPU) for n in parts), on, off, delay)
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
            Vcpu(*vcpu): State(
                peer and Vcpu(*peer), home, load / ONE_CPU, traffic, bool(io), bool(active), *counts
            )
            for vcpu, peer, home, load, traffic, io, active, *counts in rows
        }
        reported = zip(REFUSALS, answer["refusals"], strict=True)
        answer["refusals"] = {why: count for why, count in reported if count}
        return Outcome(**answer)

    def optimum(self, effort: int = 300) -> Optimum:
        """What optimiser.c finds. With an effort of 0, it tries every placement."""
        return Optimum(**self.ask("optimise", effort))

    def cost(self) -> Cost:
        return Cost(**self.ask("time"))
