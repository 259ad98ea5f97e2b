"""The driver of the plugin's full model: its options, its programming, and its results."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from xenio_meter import MeterError
from xenio_meter.memory import QemuMemory
from xenio_meter.probe import Probe
from xenio_meter.xen import Owner

from . import virtio
from .events import Access, Events
from .landing import Packet, Run
from .machine import Machine
from .wiring import Wiring


class Tally(NamedTuple):
    owner: Owner
    virtual: int
    policy: int
    access: Access
    events: Events


@dataclass
class Reading:
    """One interval. A policy's number is its place in `policies`."""

    machine: Machine
    policies: dict[str, int] = field(default_factory=dict)
    """For each, the dirty lines that its injections pushed out to memory."""
    nic_lines: int = 0
    unreadable: int = 0
    tallies: list[Tally] = field(default_factory=list)
    timeline: list[Run | Packet] = field(default_factory=list)


def plugin_options(machine: Machine, hypervisor: range, context_switch: int) -> list[str]:
    """`hypervisor` has Xen's virtual addresses, of which `context_switch` is one."""
    caches = {"l1": machine.l1, "l2": machine.l2, "llc": machine.llc}
    return [
        *(f"{name}={cache.sets}:{cache.ways}" for name, cache in caches.items() if cache),
        *([f"prefetch={machine.prefetch}"] if machine.prefetch else []),
        f"xen={hypervisor.start:x}:{hypervisor.stop:x}:{context_switch:x}",
    ]


def _mac_number(mac: str) -> int:
    if not re.fullmatch(r"[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){5}", mac):
        raise MeterError(f"{mac!r} is not a MAC address")
    return int(mac.replace(":", ""), 16)


def _or_none(number: int) -> int | None:
    return None if number < 0 else number


class Engine:
    """The machine must be paused around each call."""

    def __init__(self, probe: Probe, machine: Machine):
        self._probe = probe
        self._machine = machine

    def _tell(self, verb: str, *numbers: int) -> None:
        self._probe.command(" ".join([verb, *(f"{number:x}" for number in numbers)]))

    def program(self, memory: QemuMemory, wiring: Wiring) -> None:
        if not (rings := virtio.receive_rings(self._probe.qmp)):
            raise MeterError("the full model needs a virtio NIC whose driver has started")
        self._tell("forget")
        for region in memory.regions():
            self._tell("ram", *region)
        for ring in rings:
            self._tell("ring", *ring)
        for mac, domid in wiring.domain_of_mac.items():
            self._tell("mac", _mac_number(mac), domid)
        self._tell("map", wiring.core_map.start, len(wiring.core_map))

    def freeze_map(self, frozen: bool) -> None:
        self._tell("freeze" if frozen else "thaw")

    def begin_capture(self, spool: Path, copies: Iterable[range]) -> None:
        self._probe.command(f"capture {spool}")
        for code in copies:
            self._tell("copy", code.start, code.stop)

    def captured(self) -> int:
        """The frames since the last mark. The machine may be running."""
        return int(self._probe.command("progress")[0], 16)

    def end_capture(self) -> list[tuple[int, ...]]:
        """Each block's number, and its addresses as read() has them."""
        lines = self._probe.command("origins")
        self._tell("finish")
        return [tuple(int(word, 16) for word in line.split()) for line in lines]

    def read(self, owner_of: Callable[[int, int], Owner]) -> Reading:
        """`owner_of` takes where code is for the guest, and in QEMU's own memory."""
        reading = Reading(self._machine)
        for line in self._probe.command("events"):
            virtual, host, policy, access, *events = (int(word, 16) for word in line.split())
            tally = Tally(owner_of(virtual, host), virtual, policy, Access(access), Events(*events))
            reading.tallies.append(tally)
        for line in self._probe.command("packets"):
            kind, *words = line.split()
            if kind == "policy":
                reading.policies[words[0]] = int(words[1], 16)
                continue
            match kind, [int(word, 16) for word in words]:
                case "nic", [lines, unreadable]:
                    reading.nic_lines, reading.unreadable = lines, unreadable
                case "run", [cpu, host]:
                    owner = owner_of(0, host)
                    reading.timeline.append(Run(cpu, owner if isinstance(owner, int) else None))
                case "switch", [cpu]:
                    reading.timeline.append(Run(cpu, None))
                case "packet", [domid, *cores]:
                    reading.timeline.append(Packet(_or_none(domid), [*map(_or_none, cores)]))
                case _:
                    raise MeterError("too many packets and context switches; meter a shorter time")
        return reading
