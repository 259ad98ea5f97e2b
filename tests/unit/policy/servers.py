"""Real servers, each with a NIC that has RSS, and seeded guests to keep it busy.

To print every figure, run `python3 -m policy.servers [SEED]` in tests/unit.
"""

import random
import sys
from dataclasses import dataclass
from typing import Any, NamedTuple

from policy.simulator import FAST, Cost, Host, Optimum, Vcpu


class Server(NamedTuple):
    nodes: int
    llcs: int
    cores: int  # in each LLC, with two threads each
    dom0: int
    gbps: int
    guests: tuple[int, int] = (100, 1000)


SERVERS = {
    "Ryzen": Server(nodes=1, llcs=2, cores=8, dom0=4, gbps=25, guests=(30, 100)),
    "Xeon": Server(nodes=2, llcs=2, cores=64, dom0=16, gbps=100),
    "EPYC": Server(nodes=2, llcs=24, cores=8, dom0=16, gbps=100),
    "EPYC-512": Server(nodes=2, llcs=32, cores=8, dom0=16, gbps=100),
}
# All are skewed. "staggered" starts with the guests of one half of the host, and adds the rest
# when those have been placed. "unsteered" is with steer=off.
TRAFFIC = ("skewed", "bursty", "guest-to-guest", "staggered", "unsteered")

# dom0's CPUs for each Gb/s of bulk traffic, and the part of that which is the copy.
DOM0_COST, COPYING = 0.08, 0.6
# Small packets cost this much more for a byte, so their guests move that much less.
SMALL_COST = 10
# The part of the cores that guests' other work takes, before any that is CPU-bound.
BACKGROUND = 0.35
SETTLING, MEASURED = 20_000, 20_000
# The optimiser's tries. It starts from the policy's answer too, so too few flatter the policy.
EFFORT = 2000


@dataclass
class Guest:
    vcpus: list[Vcpu]
    gbps: float  # on average, for each vCPU and its queue
    cost: float  # its own CPUs for each Gb/s
    small: bool
    timing: dict[str, int]


class Tenants:
    """Traffic follows Zipf's law. Each guest has a queue for each vCPU, and xl's NUMA placement."""

    def __init__(self, host: Host, server: Server, count: int, traffic: str, seed: int) -> None:
        self.host, self.server, self.traffic = host, server, traffic
        self.random = random.Random(seed)
        self.dom0 = host.domain(*self.anywhere(range(server.llcs), server.dom0), load=0.02, nic=0)
        weights = [1 / rank for rank in range(1, count + 1)]
        self.random.shuffle(weights)
        background = BACKGROUND * server.llcs * server.cores / count
        scale = server.gbps / sum(weights)
        guests = [self.guest(weight * scale, background) for weight in weights]
        for _ in range(server.llcs * server.cores // 16):
            self.cpu_bound()
        for guest in guests:
            for vcpu in guest.vcpus:
                self.connect(guest, vcpu, guests)

    def anywhere(self, llcs: range | list[int], count: int) -> list[int]:
        return self.random.choices(llcs, k=count)

    def affinity(self, pinned: float) -> list[int]:
        node = self.host.llcs_of(self.random.randrange(self.server.nodes))
        return [self.random.choice(node)] if self.random.random() < pinned else node

    def cpu_bound(self) -> None:
        allowed = self.affinity(pinned=0.5)
        self.host.domain(*self.anywhere(allowed, 1), allowed=allowed, load=1)

    def guest(self, gbps: float, background: float) -> Guest:
        count = self.random.choice([1, 2, 2, 4]) if gbps < 4 else 4
        allowed = self.affinity(pinned=0.03)
        load = min(0.5, self.random.expovariate(count / background))
        vcpus = self.host.domain(*self.anywhere(allowed, count), allowed=allowed, load=load)
        timing = {}
        if self.traffic == "bursty" and self.random.random() < 0.7:
            pick = self.random.randrange
            timing = {"on": pick(100, 2000), "off": pick(30, 1500), "delay": pick(1000)}
        if self.traffic == "staggered" and 2 * allowed[0] >= self.server.llcs:
            timing = {"delay": self.random.randrange(4000, 8000)}
        cost = min(self.random.uniform(0.05, 0.4), 0.5 * count / gbps)
        return Guest(vcpus, gbps / count, cost, self.random.random() < 0.2, timing)

    def flow(
        self, guest: Guest, kind: str, ends: tuple[Vcpu, Vcpu], part: float, **more: Any
    ) -> None:
        """A busier ring has larger batches, and fewer of them end with an event."""
        gbps = guest.gbps * part
        if "off" in guest.timing:
            gbps *= min(2, 1 + guest.timing["off"] / guest.timing["on"])
        loads = (gbps * DOM0_COST, gbps * guest.cost)
        packet = 128 if guest.small else 1500
        bytes_a_second = gbps * 1e9 / 8 / (SMALL_COST if guest.small else 1)
        packets = max(1, min(64, round(bytes_a_second / packet / 200)))
        self.host.stream(
            *ends,
            bytes_a_second / packet / packets,
            loads,
            size=packet * packets,
            packets=packets,
            signalled=100 - packets,
            kind=kind,
            copying=COPYING,
            **guest.timing,
            **more,
        )

    def connect(self, guest: Guest, vcpu: Vcpu, guests: list[Guest]) -> None:
        """RSS gives each flow in to any of dom0's vCPUs. One takes all that the queue sends."""
        received = self.random.choice([0.03, 0.5, 0.97])
        flows = self.random.choice([1, 2, 4, 16])
        for _ in range(flows):
            self.flow(guest, "receive", (self.random.choice(self.dom0), vcpu), received / flows)

        backend, other = self.random.choice(self.dom0), self.random.choice(guests)
        if self.traffic == "guest-to-guest" and other is not guest and self.random.random() < 0.5:
            ends = (backend, self.random.choice(other.vcpus))
            self.flow(guest, "forward", ends, 1 - received, source=vcpu)
        else:
            self.flow(guest, "transmit", (backend, vcpu), 1 - received)


class Figures(NamedTuple):
    kept: float
    local: float
    optimum: Optimum
    homes: int
    changes: float  # of home, a minute, for each vCPU that has one
    backend_moves: int
    cost: Cost

    @property
    def placed(self) -> float:
        """The policy's homes against the optimiser's, when both are scored in the same way."""
        return self.optimum.policys / self.optimum.kept

    @property
    def delivered(self) -> float:
        """The same for the bytes that really stayed, though only the policy's backends can tire."""
        return self.kept / self.optimum.kept


def measure(name: str, guests: int, traffic: str, seed: int = 1) -> Figures:
    """The figures of a host that has had time to settle."""
    server = SERVERS[name]
    with Host(
        [server.cores] * server.llcs,
        threads=2,
        nodes=server.nodes,
        seed=seed,
        noise=40,
        apart=30,
        drift=1,
        steering=traffic != "unsteered",
        flags=FAST,
    ) as host:
        tenants = Tenants(host, server, guests, traffic, seed)
        host.run(SETTLING)
        outcome = host.run(MEASURED)
        states = outcome.vcpus.values()
        homes = sum(state.home is not None for state in states)
        changes = sum(state.changes for state in states) / max(homes, 1) * 60_000 / MEASURED
        moves = sum(outcome[vcpu].switches for vcpu in tenants.dom0)
        optimum = host.optimum(EFFORT)
        return Figures(outcome.kept, outcome.local, optimum, homes, changes, moves, host.cost())


def main(seed: int = 1) -> None:
    print("server guests traffic kept optimum placed delivered homes changes moves", *Cost._fields)
    for name, server in SERVERS.items():
        for guests in server.guests:
            for traffic in TRAFFIC:
                got = measure(name, guests, traffic, seed)
                parts = (got.kept, got.optimum.kept, got.placed, got.delivered)
                settling = (got.homes, f"{got.changes:.2f}", got.backend_moves)
                print(name, guests, traffic, *(f"{n:.3f}" for n in parts), *settling, *got.cost)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
