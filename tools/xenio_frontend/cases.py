"""Transmit rings. A fixed case states stock's responses, in the marks of netif.py."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from random import Random
from typing import Any, cast

from . import netif, stock
from .netif import FOREIGN, PAGE, RING, UNKNOWN, Entry, Extra, Slot, flow_hash, gso

# Either side of the head, of an Ethernet frame, of likely copy thresholds, and of a page.
EDGES = [14, 15, 60, 127, 128, 129, 1024, 1514, 2047, 2048, 2049, 4095, 4096]
# Far enough below netback's limit on queued bytes that no frame is dropped on its way back.
MOST_BYTES = 300_000

packet = partial(netif.packet, Random(0))


@dataclass(frozen=True)
class Case:
    title: str
    ring: list[Entry]
    marks: str
    frames: int
    """How many get through."""


def among_good(title: str, entries: Sequence[Entry], marks: str, frames: int) -> Case:
    """Its neighbours in the batch show whether a packet has put the backend out of step."""
    ring = [*packet([200]), *entries, *packet([100, 300]), *packet([3000, 3000])]
    return Case(title, ring, f".{marks}....", frames + 3)


def passes(title: str, sizes: Sequence[int], **options: Any) -> Case:
    entries = packet(sizes, **options)
    marks = "." + "x" * len(options.get("extras", ())) + "." * (len(sizes) - 1)
    return among_good(title, entries, marks, 1)


def dropped(title: str, marks: str, sizes: Sequence[int], **options: Any) -> Case:
    return among_good(title, packet(sizes, **options), marks, 0)


def fatal(title: str, entries: Sequence[Entry]) -> Case:
    return Case(
        title, [*packet([200]), *packet([3000, 3000]), *entries], "..." + "_" * len(entries), 2
    )


def several(title: str, shapes: Sequence[Sequence[int]]) -> Case:
    ring = [entry for sizes in shapes for entry in packet(sizes)]
    return Case(title, ring, "." * len(ring), len(shapes))


def tcp(**options: Any) -> dict[str, Any]:
    return {"pages": {0: netif.TCP_PAGE}, "offsets": {0: 0}, "flags": netif.CSUM_BLANK, **options}


def well_formed() -> Iterator[Case]:
    yield several("one slot", [[size] for size in EDGES])
    yield several("a header and a body", [[14, size] for size in EDGES])
    yield several("a last byte apart", [[size, 1] for size in EDGES])
    yield several("two halves", [[size // 2, size - size // 2] for size in EDGES[2:]])
    yield several("many slots", [[14 + count] + [100] * count for count in range(19)])
    yield passes("the largest packet", [4095] + [PAGE] * 15)
    yield passes("the largest packet in 19 slots", [3435] + [3450] * 18)
    yield passes("a validated checksum", [500], flags=netif.VALIDATED)
    yield passes("undefined flags", [500], flags=0xFF00)


def bad_grants() -> Iterator[Case]:
    for page in (UNKNOWN, FOREIGN):
        ring = [
            entry for size in EDGES for entry in packet([size], pages={0: page}) + packet([size])
        ]
        yield Case(f"only slots {page}", ring, "E." * len(EDGES), len(EDGES))
    for sizes in ([20] * 3, [64, 64, 1], [128, 500, 500], [682, 683, 683], [683] * 3, [3000] * 3):
        ring = [
            entry
            for index, page in ((0, UNKNOWN), (1, FOREIGN), (2, UNKNOWN))
            for entry in packet(sizes, pages={index: page})
        ]
        yield among_good(f"each bad grant in turn of {sizes}", ring, "E.." + ".E." + "..E", 0)
    yield dropped("a bad grant before the head's last slot", "EE.", [100] * 3, pages={0: UNKNOWN})
    yield dropped("all grants bad", "EEE", [500] * 3, pages=dict.fromkeys(range(3), FOREIGN))
    for size in (10, 300):
        sizes = [200] + [size] * 18
        yield dropped(f"a bad 19th slot of {size}", "." * 18 + "E", sizes, pages={18: UNKNOWN})
        yield dropped(f"a bad 2nd of 19 of {size}", ".E" + "." * 17, sizes, pages={1: UNKNOWN})
    yield dropped(
        "a bad grant and an extra", "Ex.", [190, 900], pages={0: UNKNOWN}, extras=[flow_hash(0)]
    )


def empty_slots() -> Iterator[Case]:
    yield several(
        "empty slots", [[60, 0], [60, 0, 60], [500, 0, 500], [500, 500, 0], [PAGE, 0, PAGE]]
    )
    yield several("18 empty slots", [[size] + [0] * 18 for size in (14, 128, 129, 2048, PAGE)])
    yield passes("17 empty slots in the head", [14] + [0] * 17 + [1000])
    yield passes("an empty slot at a page's end", [60, 0, 600], offsets={1: PAGE})
    yield dropped("an empty first slot", "EE", [0, 500])
    yield passes("a bad empty slot in the head", [60, 0, 600], pages={1: UNKNOWN})
    yield passes("a bad empty slot just after the head", [128, 0, 600], pages={1: UNKNOWN})
    yield passes("a bad empty slot in the body", [600, 0, 600], pages={1: UNKNOWN})
    yield passes("a bad empty slot that ends a short packet", [60, 0], pages={1: UNKNOWN})
    yield passes("a bad empty slot that ends a longer packet", [600, 0], pages={1: UNKNOWN})


def tiny_slots() -> Iterator[Case]:
    for first in (14, 128, 1000):
        yield several(f"{first} bytes and tiny slots", [[first] + [1] * n for n in (16, 17, 18)])
    for count in (20, 21):
        yield dropped(f"{count} slots", "E" * count, [200] + [1] * (count - 1))
    yield several("a ring of one-byte slots", [[14] + [1] * 18] * 13 + [[14] + [1] * 8])
    yield several("a ring of small slots", [[107] * 19] * 13 + [[107] * 9])
    yield several("a ring of slots that fill pages", [[215] * 19] * 13 + [[455] * 9])
    yield several("a ring of four-slot packets", [[500] * 4] * 64)
    yield several("a ring of empty slots", [[200] + [0] * 15] * 16)
    yield several("a ring of the shortest packets", [[14]] * RING)
    yield several("a ring of packets just over the head", [[129]] * RING)
    ring = [entry for _ in range(RING) for entry in packet([13])]
    yield Case("a ring of runts", ring, "E" * RING, 0)


def wrong_sizes() -> Iterator[Case]:
    for size in (0, 1, 13):
        yield dropped(f"a runt of {size}", "E", [size])
    yield dropped("a first slot shorter than a header", "EE", [13, 500])
    yield dropped("a runt that crosses a page", "E", [13], offsets={0: PAGE - 1})
    yield dropped("a slot larger than its packet", "EE", [100, 500], total=400)
    yield dropped("slots that outgrow their packet", "EEEE", [100, 500, 500, 500], total=1200)
    yield dropped("a size that has wrapped", "E" * 17, [PAGE] * 17)
    yield dropped("a runt with an extra", "ExE", [5, 500], extras=[flow_hash(1)])


def extras() -> Iterator[Case]:
    yield passes("a blank checksum", [54, 1000], **tcp())
    for sizes in ([1000], [54, 1900], [54] + [30] * 18, [54] + [PAGE] * 15):
        yield passes(f"GSO in {sizes}", sizes, **tcp(extras=[gso(500)]))
    apart = {"pages": dict.fromkeys(range(3), netif.TCP_PAGE), "offsets": {0: 0, 1: 14, 2: 40}}
    yield passes("GSO with its headers apart", [14, 26, 600], **tcp(extras=[gso(500)], **apart))
    yield passes("GSO and a hash", [54, 3000], **tcp(extras=[gso(1448), flow_hash(1)]))
    yield passes("bad GSO that a later extra replaces", [900], **tcp(extras=[gso(0), gso(500)]))
    for size in (100, 1000, PAGE):
        yield dropped(f"GSO on {size} bytes of noise", ".x", [size], extras=[gso(50)])
        yield dropped(f"a blank checksum on {size} bytes", ".", [size], flags=netif.CSUM_BLANK)
    yield passes("a hash", [1000], extras=[flow_hash(1)])
    yield passes("a hash of no known type", [1000], extras=[flow_hash(200)])
    yield passes("an extra meant for the other ring", [1000], extras=[Extra(netif.XDP)])
    yield passes("200 extras", [100, 1000], extras=[flow_hash(0)] * 200)
    for kind in (netif.MULTICAST_ADD, netif.MULTICAST_DELETE):
        extra = Extra(kind, bytes.fromhex("01005e000001"))
        yield dropped(f"multicast extra {kind}", ".x", [0], pages={0: UNKNOWN}, extras=[extra])


SURVIVED = [
    case
    for group in (well_formed, bad_grants, empty_slots, tiny_slots, wrong_sizes, extras)
    for case in group()
]

FATAL = [
    fatal("a medium packet that crosses a page", packet([1000], offsets={0: PAGE - 999})),
    fatal("22 slots", packet([200] + [1] * 21)),
]

MORE_FATAL = [
    fatal("a short packet that crosses a page", packet([60], offsets={0: PAGE - 59})),
    fatal("a slot larger than a page", packet([PAGE + 1])),
    fatal("the largest offset", packet([60], offsets={0: 0xFFFF})),
    fatal("a later slot that crosses a page", packet([100, 2, 100], offsets={1: PAGE - 1})),
    fatal("an empty slot beyond its page", packet([200, 0], offsets={1: PAGE + 1})),
    fatal("a 20th slot that crosses a page", packet([100] * 20, offsets={19: PAGE - 1})),
    fatal("a packet with no last slot", packet([100] * 3)[:-1]),
    fatal("a ring of one packet", packet([14] + [1] * (RING - 4))),
    fatal("a missing extra", packet([500], extras=[flow_hash(0)])[:-1]),
    fatal("extras with no end", packet([500], extras=[flow_hash(0)] * (RING - 3))[:-1]),
    fatal("an extra of type 0", packet([500], extras=[Extra(0)])),
    fatal("an extra of type 6", packet([500], extras=[Extra(6)])),
    fatal("GSO of size 0", packet([1000], **tcp(extras=[gso(0)]))),
    fatal("GSO of no known type", packet([54] + [100] * 18, **tcp(extras=[gso(500, 3)]))),
]


def _random_packet(random: Random, wild: bool) -> list[Entry]:
    """With `wild`, it is likely to be fatal."""
    count = random.choice([1, 1, 1, 2, 2, 3, 5, 8, 17, 18, 19, 19, 20, 21] + [22] * wild)
    scale = random.choice([2, 16, 128, 2 * 2048 // count, 2 * PAGE // count, PAGE])
    sizes = [
        random.choice([0, 1, *(min(random.randint(1, scale), PAGE) for _ in range(6))])
        for _ in range(count)
    ]
    if random.random() < 0.9:
        sizes[0] = random.choice([random.choice(EDGES), max(sizes[0], 14)])

    flags = random.choice([0] * 8 + [netif.VALIDATED, netif.CSUM_BLANK])
    options: dict[str, Any] = {"flags": flags}
    if random.random() < 0.25:
        bad = random.choices(range(count), k=random.randint(1, 2))
        options["pages"] = {index: random.choice([UNKNOWN, FOREIGN]) for index in bad}
    if random.random() < 0.1:
        options["total"] = (sum(sizes) + random.randint(-300, 300)) % 2**16
    if random.random() < 0.15:
        choices = [flow_hash(random.randrange(6)), gso(random.randint(1, 2000)), Extra(netif.XDP)]
        choices += [gso(0), gso(100, 0), Extra(random.randrange(6, 256))] * wild
        options["extras"] = random.choices(choices, k=random.randint(1, 3))
    entries = netif.packet(random, sizes, **options)
    if wild and random.random() < 0.3:
        entries[0] = replace(cast(Slot, entries[0]), offset=random.randrange(2**16))
    return entries


def _draw(random: Random, disabling: bool) -> tuple[list[Entry], stock.Outcome]:
    while True:
        entries = _random_packet(random, disabling)
        try:
            outcome = stock.predict(entries)
        except stock.Undefined:
            continue
        if outcome.disabled == disabling:
            return entries, outcome


def random_ring(seed: str, disabling: bool = False) -> list[Entry]:
    """Up to a ring of good and bad packets. With `disabling`, the last is fatal."""
    random = Random(seed)
    last = _draw(random, True)[0] if disabling else netif.packet(random, [60])
    room = random.choice([40, RING, RING]) - len(last)
    ring: list[Entry] = []
    buffers, volume = 1, 0
    while True:
        entries, outcome = _draw(random, False)
        buffers += outcome.buffers
        volume += sum(map(len, outcome.frames))
        if len(ring) + len(entries) > room or buffers > RING or volume > MOST_BYTES:
            return ring + last
        ring += entries
