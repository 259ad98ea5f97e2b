"""What Debian's netback makes of transmit requests that arrive all at once.

With `xenio`, this predicts xenio's netback instead, on or off. `_refused` has the only difference.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import cast

from . import netif
from .netif import ERROR, NULL, OKAY, PAGE, PAGES, UNANSWERED, Entry, Extra, Slot

HEAD = 128  # bytes that are copied; the rest is mapped
FRAGMENTS = 17  # in one socket buffer
MOST_SLOTS = 19  # in a packet that is accepted
MOST_SLOTS_FORGIVEN = 21


class Undefined(Exception):
    """Stock netback has no answer that a test could expect."""


class _Fatal(Exception):
    pass


@dataclass
class Outcome:
    marks: str = ""
    frames: list[bytes] = field(default_factory=list)
    buffers: int = 0
    """How many receive buffers the frames take, when they are sent back."""
    disabled: bool = False


def _next(entries: Iterator[Entry]) -> Entry:
    if (entry := next(entries, None)) is None:
        raise _Fatal
    return entry


def _extras(first: Slot, entries: Iterator[Entry]) -> list[Extra]:
    extras, more = [], first.flags & netif.EXTRA_INFO
    while more:
        extras.append(cast(Extra, _next(entries)))
        if not netif.GSO <= extras[-1].kind <= netif.XDP:
            raise _Fatal
        more = extras[-1].more
    return extras


def _slots(first: Slot, entries: Iterator[Entry]) -> list[Slot]:
    slots = [first]
    while slots[-1].flags & netif.MORE_DATA:
        slots.append(cast(Slot, _next(entries)))
        if len(slots) > MOST_SLOTS_FORGIVEN or slots[-1].offset + slots[-1].size > PAGE:
            raise _Fatal
    return slots


def _refused(slots: Sequence[Slot], sizes: Sequence[int], xenio: bool) -> list[bool]:
    """For each slot, whether bad grants earn it an error."""
    head = min(sum(sizes), HEAD)
    if len(sizes) > FRAGMENTS:
        head = max(head, sizes[0])
    ends = list(accumulate(sizes))
    mapped = [size for size, end in zip(sizes, ends, strict=True) if end > head]
    if not xenio and len(mapped) > FRAGMENTS and all(mapped[:FRAGMENTS]) and not mapped[-1]:
        raise Undefined("an empty slot after 17 mapped ones makes it read past the packet's slots")

    refused: list[bool] = []
    for slot, size, end in zip(slots, sizes, ends, strict=True):
        start = end - size
        # A slot that is partly copied and partly mapped shares in any failure of the head.
        blamed = start < head < end and any(refused)
        refused.append(blamed or (size > 0 and slot.page in (netif.UNKNOWN, netif.FOREIGN)))
    return refused


def _packet(first: Slot, entries: Iterator[Entry], outcome: Outcome, xenio: bool) -> None:
    extras = _extras(first, entries)
    kinds = {extra.kind: extra.body for extra in extras}

    def answer(marks: str) -> None:
        outcome.marks += marks[0] + NULL * len(extras) + marks[1:]

    if kinds.keys() & {netif.MULTICAST_ADD, netif.MULTICAST_DELETE}:
        return answer(OKAY)

    slots = _slots(first, entries)
    sizes = [slot.size for slot in slots]
    sizes[0] -= sum(sizes[1:])
    if len(slots) > MOST_SLOTS or sizes[0] < netif.ETHERNET_HEADER:
        return answer(ERROR * len(slots))
    if first.offset + sizes[0] > PAGE:
        raise _Fatal
    gso = kinds.get(netif.GSO)
    if gso and (gso[:2] == bytes(2) or gso[2] not in (netif.TCPV4, netif.TCPV6)):
        raise _Fatal

    refused = _refused(slots, sizes, xenio)
    answer("".join(ERROR if each else OKAY for each in refused))
    if any(refused):
        return

    pieces = zip(slots, sizes, strict=True)
    frame = b"".join(PAGES[int(slot.page)][slot.offset :][:size] for slot, size in pieces if size)
    if (gso or first.flags & netif.CSUM_BLANK) and not frame.startswith(netif.TCP_HEADERS):
        return  # there is nowhere to put a checksum
    outcome.frames.append(frame)
    outcome.buffers += -(-len(frame) // PAGE) + bool(gso)


def predict(ring: Sequence[Entry], xenio: bool = False) -> Outcome:
    outcome, entries = Outcome(), iter(ring)
    try:
        for first in entries:
            _packet(cast(Slot, first), entries, outcome, xenio)
    except _Fatal:
        outcome.marks = outcome.marks.ljust(len(ring), UNANSWERED)
        outcome.disabled = True
    return outcome
