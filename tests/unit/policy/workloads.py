"""Seeded random workloads for the simulated host."""

import random

from policy.simulator import Host, Vcpu


class Workload:
    """Backends in dom0 and driver domains, and guests of every kind that they serve.

    `fill` is roughly the part of the host's cores that the traffic wants.
    """

    def __init__(self, host: Host, seed: int, domains: int, fill: float, bursty: bool) -> None:
        self.host, self.bursty = host, bursty
        self.random = random.Random(seed)
        self.llcs = range(len(host.cores))
        self.backends: list[list[Vcpu]] = []
        self.guests: list[list[Vcpu]] = []
        self.size = min(0.4, fill * sum(host.cores) / domains / 2.5)
        for _ in range(1 + domains // 40):
            self.add_backend(min(16, 2 + domains // 3))
        while len(host.domains) < domains:
            self.add_guest()

    def affinity(self) -> list[int] | None:
        """Free, pinned, bound to one of two NUMA nodes, or not to be placed."""
        llc = self.random.choice(self.llcs)
        node = [n for n in self.llcs if 2 * n // len(self.llcs) == 2 * llc // len(self.llcs)]
        return self.random.choices([None, [llc], node, []], [12, 2, 5, 1])[0]

    def stream(self, sender: Vcpu, target: Vcpu, timing: dict[str, int]) -> None:
        rate = round(300 * 100 ** self.random.random())
        loads = [self.size * self.random.uniform(0.3, 1.7) for _ in range(2)]
        self.host.stream(sender, target, rate, (loads[0], loads[1]), **timing)

    def timing(self) -> dict[str, int]:
        if not self.bursty or self.random.random() < 0.3:
            return {}
        pick = self.random.randrange
        return {"on": pick(100, 2000), "off": pick(30, 1500), "delay": pick(1000)}

    def add_backend(self, vcpus: int) -> None:
        interrupt, *workers = self.host.domain(*self.random.choices(self.llcs, k=vcpus), load=0.01)
        for worker in self.random.sample(workers, min(2, len(workers))):
            self.stream(interrupt, worker, {})
        self.backends.append(workers)

    def add_guest(self) -> None:
        count = self.random.choice([1, 1, 1, 2, 2, 4])
        kind = self.random.choices(["stream", "queues", "guest", "trickle"], [5, 2, 1, 2])[0]
        load = self.size * self.random.random() if kind == "trickle" else 0
        llcs = self.random.choices(self.llcs, k=count)
        vcpus = self.host.domain(*llcs, allowed=self.affinity(), load=load)
        workers, timing = self.random.choice(self.backends), self.timing()
        worker = self.random.choice(workers)
        if kind == "trickle":
            self.host.stream(worker, vcpus[0], 5, (0, 0))
        elif kind == "queues":
            for vcpu in vcpus:
                self.stream(self.random.choice(workers), vcpu, timing)
        else:
            self.stream(worker, vcpus[0], timing)
        if kind == "guest" and self.guests:
            self.stream(worker, self.random.choice(self.guests)[0], timing)
        self.guests.append(vcpus)

    def disturb(self) -> None:
        """Do one thing that an administrator might."""
        guest = self.random.choice(self.guests)
        action = self.random.choices(["guest", "backend", "pin", "pin backend"], [8, 1, 8, 2])[0]
        if action == "guest":
            self.guests.remove(guest)
            self.host.destroy(guest[0].domid)
            self.add_guest()
        elif action == "backend" and len(self.backends) > 1:
            workers = self.backends.pop(self.random.randrange(1, len(self.backends)))
            self.host.destroy(workers[0].domid)
            self.add_backend(self.random.randint(2, 16))
        else:
            vcpus = guest if action == "pin" else self.random.choice(self.backends)
            self.host.allow(self.random.choice(vcpus), self.affinity())
