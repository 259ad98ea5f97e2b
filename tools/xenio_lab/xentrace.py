"""Reads what `xentrace` recorded."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .errors import LabError
from .host import Host

RUNSTATE_CHANGE = 0x21001
RUNSTATE_MASK = 0x21000
"""xentrace's mask for changes of runstate alone."""
SCHEDULER_MASK = 0x22000
"""Its mask for the schedulers' own events, which xenio's are among."""
IDLE_DOMAIN = 0x7FFF
RUNNING, RUNNABLE = 0, 1


@dataclass(frozen=True)
class Record:
    event: int
    seconds: float
    words: tuple[int, ...]


def parse(data: bytes, hertz: float) -> list[Record]:
    """The records that have a time, in its order."""
    records, offset = [], 0
    try:
        while offset < len(data):
            (header,) = struct.unpack_from("<I", data, offset)
            timed, count = header >> 31, header >> 28 & 7
            fields = struct.unpack_from(f"<{timed}Q{count}I", data, offset + 4)
            offset += 4 + 8 * timed + 4 * count
            if timed:
                records.append(Record(header & 0xFFFFFFF, fields[0] / hertz, fields[1:]))
    except struct.error:
        raise LabError(f"the trace is cut short at byte {offset}") from None
    return sorted(records, key=lambda record: record.seconds)


def record(host: Host, mask: int, seconds: int) -> list[Record]:
    """Trace a host for a while."""
    megahertz = host.succeed(
        f"xentrace -D -S 1024 -s 500 -T {seconds} -e {mask:#x} /tmp/trace >&2; "
        "mv /tmp/trace $OUT/trace; xl info cpu_mhz"
    )
    data = (host.out / "trace").read_bytes()
    (host.out / "trace").unlink()
    return parse(data, float(megahertz) * 1e6)


def _runstates(records: Sequence[Record]) -> Iterator[tuple[float, int, int, int]]:
    """Each change's time, domain, vCPU and new state."""
    for each in records:
        if each.event & ~0x330 == RUNSTATE_CHANGE:
            yield each.seconds, each.words[0] >> 16, each.words[0] & 0xFFFF, each.event >> 4 & 3


def idle_while_queueing(records: Sequence[Record], grace: float) -> float:
    """The share of the time in which some vCPU had queued, and some CPU idled, beyond `grace`."""
    queueing: dict[tuple[int, int], float] = {}
    idle: dict[tuple[int, int], float] = {}
    changes = list(_runstates(records))
    if len(changes) < 2:
        raise LabError("the trace has no changes of runstate")
    wasted, last = 0.0, changes[0][0]
    for now, domid, vcpu, state in changes:
        if queueing and idle:
            since = max(min(queueing.values()), min(idle.values())) + grace
            wasted += max(0.0, now - max(last, since))
        last = now
        table, counts = (idle, RUNNING) if domid == IDLE_DOMAIN else (queueing, RUNNABLE)
        if state == counts:
            table[domid, vcpu] = now
        else:
            table.pop((domid, vcpu), None)
    return wasted / (last - changes[0][0])
