"""The full model's report: for each DCA policy, misses, cycles and where packets landed."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from typing import Any

from xenio.columns import align
from xenio_meter import Counts, MeterError
from xenio_meter.symbols import Symbol
from xenio_meter.xen import Owner

from . import landing
from .engine import Reading
from .events import Access, Events, added
from .landing import PLACES, STATES, Landing, Packet

# Xen's grant copy moves its bytes with memcpy. Linux calls the other on a CPU without FSRM.
DOMAIN_COPY, USER_COPY = "memcpy", "rep_movs_alternative"
PARTS = ("domain_copy", "user_copy", "other")
BASELINES = ("none", "conventional")


def part_of(owner: Owner, symbol: Symbol) -> str:
    if owner == "xen" and symbol.name == DOMAIN_COPY:
        return "domain_copy"
    if isinstance(owner, int) and owner and symbol.name == USER_COPY:
        return "user_copy"
    return "other"


class DcaReport:
    def __init__(
        self,
        reading: Reading,
        sites: Iterable[tuple[Owner, int, Counts]],
        names: Mapping[Owner, str],
        symbol_of: Callable[[Owner, int], Symbol],
    ):
        self.machine = reading.machine
        self._reading = reading
        self._instructions = dict.fromkeys(PARTS, 0)
        for owner, virtual, counts in sites:
            part = part_of(owner, symbol_of(owner, virtual))
            self._instructions[part] += counts.instructions - counts.spinning
        self._numbers = {name: number for number, name in enumerate(reading.policies)}
        self._domains = {name: owner for owner, name in names.items() if isinstance(owner, int)}
        self._packets = Counter(each.domid for each in reading.timeline if isinstance(each, Packet))
        self._landings = landing.score(reading.timeline, self.machine.llc_of_cpu)
        parts = defaultdict(list)
        for owner, virtual, policy, access, events in reading.tallies:
            parts[policy, part_of(owner, symbol_of(owner, virtual)), access].append(events)
        self._events = {key: added(events) for key, events in parts.items()}

    @property
    def policies(self) -> list[str]:
        return [*BASELINES, *sorted(self._numbers.keys() - BASELINES)]

    def _number(self, policy: str) -> int:
        if policy not in self._numbers:
            raise MeterError(f"no policy is named {policy}; there are {', '.join(self.policies)}")
        return self._numbers[policy]

    def _domid(self, domain: str) -> int:
        if domain not in self._domains:
            raise MeterError(f"no domain is named {domain}; there are {', '.join(self._domains)}")
        return self._domains[domain]

    def packets(self, domain: str | None = None) -> int:
        """The frames that the NIC received for a domain, or in all."""
        return self._packets.total() if domain is None else self._packets[self._domid(domain)]

    def events(self, policy: str, part: str | None = None, access: Access | None = None) -> Events:
        """The sum over the whole machine, or over one of PARTS, or one kind of access."""
        if part not in (None, *PARTS):
            raise MeterError(f"no part is named {part}; there are {', '.join(PARTS)}")
        number = self._number(policy)
        return added(
            events
            for key, events in self._events.items()
            if key[0] == number and part in (None, key[1]) and access in (None, key[2])
        )

    def cycles(self, policy: str, part: str | None = None, late_prefetch: bool = False) -> int:
        """Spinning is left out. With `late_prefetch`, each prefetched line costs a full miss."""
        events = self.events(policy, part)
        instructions = sum(self._instructions[each] for each in ([part] if part else PARTS))
        return events.cycles(self.machine, instructions, late_prefetch)

    def written_back(self, policy: str) -> int:
        return self.events(policy).written_back + self._reading.policies[policy]

    def landed(self, policy: str, domain: str, state: str = "running") -> dict[str, int]:
        """A domain's packets by place, of those that came while it was in one of STATES."""
        if state not in STATES:
            raise MeterError(f"no state is named {state}; there are {', '.join(STATES)}")
        domid, number = self._domid(domain), self._number(policy)
        return {place: self._landings[Landing(domid, number, state, place)] for place in PLACES}

    def _policy_json(self, policy: str) -> dict[str, Any]:
        return {
            "cycles": {part: self.cycles(policy, part) for part in PARTS},
            "cycles_late_prefetch": {part: self.cycles(policy, part, True) for part in PARTS},
            "written_back": self.written_back(policy),
            "events": {
                part: {
                    access.name.lower(): self.events(policy, part, access).to_json()
                    for access in Access
                }
                for part in PARTS
            },
            "landed": {
                domain: {state: self.landed(policy, domain, state) for state in STATES}
                for domain in self._domains
            },
        }

    def to_json(self) -> dict[str, Any]:
        return {
            "machine": asdict(self.machine),
            "instructions": self._instructions,
            "packets": self.packets(),
            "packets_by_domain": {domain: self.packets(domain) for domain in self._domains},
            "nic_lines": self._reading.nic_lines,
            "unreadable": self._reading.unreadable,
            "policies": {policy: self._policy_json(policy) for policy in self.policies},
        }

    def summary(self) -> str:
        if not (packets := self.packets()):
            return "The NIC received nothing, so there is no DCA to compare."
        guests = [name for name, domid in self._domains.items() if domid]
        table = [("Policy", "NIC's lines", "domain copy", "user copy", "cycles", "in its core")]
        for policy in self.policies:
            landed = [self.landed(policy, guest) for guest in guests]
            running = sum(sum(each.values()) for each in landed)
            table.append((
                policy,
                f"{self.events(policy, access=Access.NIC_READ).misses / packets:.2f}",
                f"{self.events(policy, 'domain_copy').misses / packets:.2f}",
                f"{self.events(policy, 'user_copy').misses / packets:.2f}",
                f"{self.cycles(policy) / packets:,.0f}",
                f"{sum(each['core'] for each in landed) / running:.1%}" if running else "-",
            ))  # fmt: skip
        return (
            f"{align(table)}\n\n"
            f"Modelled on {self.machine.name}, for each of {packets:,} packets: misses on the\n"
            "NIC's lines and in the two copies, and cycles. The share is of running guests'."
        )
