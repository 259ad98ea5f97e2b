"""Entries of Xen's network rings, and packets made of them.

Requests point into a few pages of fixed noise, so a packet's bytes follow from its slots.
"""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random

PAGE = 4096
RING = 256
ETHERNET_HEADER = 14

CSUM_BLANK, VALIDATED, MORE_DATA, EXTRA_INFO = 1, 2, 4, 8
RX_MORE_DATA, RX_EXTRA_INFO = 4, 8
GSO, MULTICAST_ADD, MULTICAST_DELETE, HASH, XDP = range(1, 6)
TCPV4, TCPV6 = 1, 2

# What became of each entry of a transmit ring is written as one character.
OKAY, ERROR, NULL, UNANSWERED = ".", "E", "x", "_"
MARKS = {0: OKAY, -1: ERROR, 1: NULL}

# Pages that the backend may not use, or not write.
UNKNOWN, FOREIGN, READ_ONLY = "beyond the grant table", "granted to another domain", "read-only"

TCP_HEADERS = bytes.fromhex(
    "020000000002 020000000001 0800"
    "4500 0000 0000 4000 4006 0000 c6336401 c6336402"
    "0400 0401 00000001 00000001 5010 ffff 0000 0000"
)
NOISE_PAGES = 16
TCP_PAGE = NOISE_PAGES


def _pages() -> list[bytes]:
    # Any two of these bytes make an EtherType that means nothing to dom0.
    random = Random(0)
    noise = [bytes(random.choices(range(0x90, 0x100), k=PAGE)) for _ in range(NOISE_PAGES + 1)]
    noise[TCP_PAGE] = (TCP_HEADERS + noise[TCP_PAGE])[:PAGE]
    return noise


PAGES = _pages()
Page = int | str
"""An index into PAGES, or one of the pages that the backend may not use."""


@dataclass(frozen=True)
class Slot:
    """A transmit request. In a packet's first, `size` is that of the whole packet."""

    page: Page
    offset: int
    size: int
    flags: int = 0

    def pack(self, references: Mapping[Page, int], identifier: int) -> bytes:
        fields = references[self.page], self.offset, self.flags, identifier, self.size
        return struct.pack("<I4H", *fields)


@dataclass(frozen=True)
class Extra:
    kind: int
    body: bytes = bytes(6)
    more: bool = False

    def pack(self, references: Mapping[Page, int], identifier: int) -> bytes:
        return struct.pack("<BB10s", self.kind, self.more, self.body)


Entry = Slot | Extra


def gso(size: int, protocol: int = TCPV4) -> Extra:
    return Extra(GSO, struct.pack("<HB3x", size, protocol))


def flow_hash(kind: int) -> Extra:
    return Extra(HASH, struct.pack("<BBI", kind, 1, 0x12345678))


def packet(
    random: Random,
    sizes: Sequence[int],
    *,
    pages: Mapping[int, Page] | None = None,
    offsets: Mapping[int, int] | None = None,
    extras: Sequence[Extra] = (),
    flags: int = 0,
    total: int | None = None,
) -> list[Entry]:
    """The entries for slots of these sizes. `pages` and `offsets` are by the slot's index."""
    slots = []
    for index, size in enumerate(sizes):
        room = max(PAGE - size, 0)
        page = (pages or {}).get(index, random.randrange(NOISE_PAGES))
        offset = random.choice([0, room, random.randint(0, room), random.randint(0, room)])
        more = MORE_DATA if index < len(sizes) - 1 else 0
        slots.append(Slot(page, (offsets or {}).get(index, offset), size, more))

    first = slots[0]
    total = sum(sizes) % 2**16 if total is None else total
    flags |= first.flags | (EXTRA_INFO if extras else 0)
    chain = [Extra(each.kind, each.body, n < len(extras)) for n, each in enumerate(extras, 1)]
    return [Slot(first.page, first.offset, total, flags), *chain, *slots[1:]]
