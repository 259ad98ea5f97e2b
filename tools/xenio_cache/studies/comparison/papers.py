"""Each paper's headline figure, and ours on the nearest measure."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..figures import Json
from . import measures
from .measures import MACHINE, replay_of

HEADINGS = ("Measure", "Paper", "Ours, modelled", "Why")
NOTE = (
    f"Ours are replays on {MACHINE}. No paper ran a hypervisor. A pair of figures has every "
    "prefetch in time, and every one late. The model has no clock, so cycles stand in for "
    "bandwidth and latency."
)


class Claim(NamedTuple):
    measure: str
    theirs: str
    replays: Sequence[tuple[str, str]]
    """The workload and policies of each argument of `ours`."""
    ours: Callable[..., str]
    reason: str


def _change(before: Json, after: Json) -> str:
    timely, late = (f(after) / f(before) - 1 for f in (measures.cycles, measures.late_cycles))
    return f"{timely:+.1%} to {late:+.1%}"


def _evicted(alone: Json, beside: Json) -> str:
    shares = measures.evicted_unread(alone), measures.evicted_unread(beside)
    return "{:.1%} alone, and {:.1%} beside the memory-hungry guest".format(*shares)


def _bounded(none: Json, bounded: Json) -> str:
    away = bounded["counts"]["bounded"]["turned_away"]
    return f"{_change(none, bounded)}; the bound turned {away:,} lines away"


def _both(measure: measures.Measure, form: str) -> Callable[[Json, Json], str]:
    return lambda before, after: f"{measure(before):{form}}, then {measure(after):{form}}"


def _slices(hashed: Json, placed: Json) -> str:
    header = _both(measures.ratio("cachedirector", "header_cycles", "header_hits"), ".1f")
    change = measures.cycles(placed) / measures.cycles(hashed) - 1
    return f"{change:+.2%} of the cycles; a header's hit costs {header(hashed, placed)}"


CLAIMS = [
    Claim(
        "ddio: packets evicted before they are read; bulk TCP",
        "It happens at 100 Gb/s, with no figure (Farshin, section 2.4.2)",
        [("tcp", "ddio"), ("hog", "ddio")],
        _evicted,
        "Alone, the NIC seldom needs its two ways: dom0 has just zeroed each buffer, so its lines "
        "are in the LLC and are updated in place. Beside the hungry guest, packets that wait in "
        "dom0 are pushed out by that guest, and more ways help little.",
    ),
    Claim(
        "bounded: cycles to receive, against no DCA; bulk TCP",
        "-42.8% (Su et al., section IV.B)",
        [("tcp", "none"), ("tcp", "bounded")],
        _bounded,
        "The gain is plain injection's. The paper also has a NIC on the chip, and no grant copy "
        "to dilute it. The bound's effect does not appear: TCP never has a quarter of this LLC in "
        "flight.",
    ),
    Claim(
        "header-only: the same",
        "Offered for small caches, with no figure (Su et al., section III.B)",
        [("tcp", "none"), ("tcp", "header-only")],
        _change,
        "It saves the misses that a core waits for, at the start of a packet. The payload still "
        "comes from memory, which costs little only if the prefetcher keeps up.",
    ),
    Claim(
        "nengine: cycles against DCA into the LLC; bulk TCP",
        "-33% (Liao, section 4.2.1)",
        [("tcp", "conventional"), ("tcp", "nengine")],
        _change,
        "The effect does not appear. Under Xen the copies are a small part of a packet's cost, "
        "and its metadata is in the LLC already. Dropping source lines backfires: Debian's kernel "
        "zeroes the pages that dom0 reuses, and the model fetches each line for that.",
    ),
    Claim(
        "nengine: the same with invalidate=off",
        "No figure",
        [("tcp", "conventional"), ("tcp", "nengine:invalidate=off")],
        _change,
        "The engine's copy alone is a small gain, with nothing to fetch again.",
    ),
    Claim(
        "nengine: against DCA into the LLC; a web server",
        "14% more throughput, or -12% (Liao, section 4.2.2)",
        [("connections", "conventional"), ("connections", "nengine")],
        _change,
        "The effect does not appear. nginx receives only short frames, which dom0's driver copies "
        "out before the engine could, and the engine does not handle what it sends.",
    ),
    Claim(
        "io-aware: cycles against plain injection; TCP beside a memory-hungry neighbour",
        "2% of the bandwidth lost, not 12%, or -10% (Liao, Figure 5.23)",
        [("hog", "conventional"), ("hog", "io-aware")],
        _change,
        "The effect hardly appears. The NIC updates buffers that dom0 has zeroed where they lie, "
        "in the CPUs' ways, so the partition protects only some packets. Nor does it cover the "
        "domain copy's output, or the stack's own data. The thesis's driver has a pool of its "
        "own.",
    ),
    Claim(
        "io-aware: write-backs of a packet's lines, without the discard and with it; bulk TCP",
        "23.7 times fewer (Liao, Figure 5.25)",
        [("tcp", "io-aware:discard=off"), ("tcp", "io-aware")],
        _both(measures.packet_written_back, ".2f"),
        "The effect does not appear. dom0 reuses a few pages, so there is little to write back, "
        "and their lines are in the CPUs' ways, which have no discard.",
    ),
    Claim(
        "tcb: misses a packet, with modulo and LRU and with the thesis's design; a web server",
        "56%, then 28% (Liao, Figure 6.16, the BU trace)",
        [("connections", "tcb:entries=512,hash=modulo,replace=lru"), ("connections", "tcb")],
        _both(measures.ratio("tcb", "misses", "lookups"), ".0%"),
        "The effect does not appear. wrk's connections take turns, with none of the ON and OFF "
        "periods that the design exploits, and are twice as many as the cache holds. So each turn "
        "begins with a miss. One address and even ports also leave the hash only 128 keys.",
    ),
    Claim(
        "cachedirector: against DDIO in the same sliced LLC; small packets",
        "Latency up to 6% lower, and 21.5% in the tail (Farshin, section 2.3.4)",
        [("small", "cachedirector:lines=0"), ("small", "cachedirector")],
        _slices,
        "The saving on a header's hit appears, but once a packet, among thousands of cycles. The "
        "paper's DPDK does little else, and its queues multiply the saving; the model has none.",
    ),
    Claim(
        "iotlb: misses a MiB, with 4 KiB and 2 MiB mappings; bulk TCP",
        "420 to 520, then up to 10 times fewer (Farshin, sections 4.2.1 and 4.4.1)",
        [("tcp", "iotlb"), ("tcp", "iotlb:entries=64,page=2MiB")],
        _both(measures.iotlb_misses_a_mib, ",.1f"),
        "The effect appears. virtio_net packs its buffers, so a MiB is about 256 pages where the "
        "paper's half-page buffers make 362, and we count one queue and no upper levels. The "
        "pages that dom0 reuses lie in a few 2 MiB regions, which all fit.",
    ),
]


def rows(stored: Json) -> list[tuple[str, ...]]:
    def ours(claim: Claim) -> str:
        return claim.ours(*(replay_of(stored, *each) for each in claim.replays))

    return [HEADINGS, *((c.measure, c.theirs, ours(c), c.reason) for c in CLAIMS)]
