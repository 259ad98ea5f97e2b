"""Reads a profile file, which may have come from anywhere, into counts by address."""

import json
import struct
import zlib
from collections import Counter, defaultdict
from types import UnionType
from typing import Any, BinaryIO, NamedTuple, TypeVar, get_args, get_origin

from . import XenoprofError, profile
from .profile import (
    CHECKSUM,
    CHUNK,
    MAGIC,
    MAX_CHUNK_BYTES,
    MAX_EXPANSION,
    PREAMBLE,
    VERSION,
    Header,
    Totals,
)

ADDRESS_AND_MODE = struct.Struct("<QB7x")
BATCH_BYTES = 4 << 20
SMALL_LISTING_BYTES = 16 << 10
# Seconds must fit 63 bits as nanoseconds, and so must sums of counts.
LIMITS = {float: 9e9, int: 1 << 53}

T = TypeVar("T")


class Contents(NamedTuple):
    header: Header
    totals: Totals
    counts: dict[int, Counter[tuple[int, int]]]  # by domid, then by address and mode
    listings: dict[int, bytes]  # by owner, still compressed
    by_vcpu: Counter[tuple[int, int]]  # samples, by domid and vCPU


def corrupt(source: str, why: str) -> XenoprofError:
    return XenoprofError(f"{source} is corrupt: {why}")


def _truncated(source: str) -> XenoprofError:
    return XenoprofError(f"{source} is truncated: its recording, or a copy of it, did not finish")


def read(file: BinaryIO, source: str) -> Contents:
    checksum = zlib.crc32(_preamble(file, source))
    tally = _Tally()
    listings: dict[int, bytes] = {}
    by_vcpu: Counter[tuple[int, int]] = Counter()
    parts: dict[bytes, bytes] = {}
    while profile.TOTALS not in parts:
        head = file.read(CHUNK.size)
        if len(head) < CHUNK.size:
            raise _truncated(source)
        tag, length, owner, vcpu = CHUNK.unpack(head)
        if length > MAX_CHUNK_BYTES:
            raise corrupt(source, f"it claims a chunk of {length:,} bytes")
        body = file.read(length)
        if len(body) < length:
            raise _truncated(source)
        checksum = zlib.crc32(body, zlib.crc32(head, checksum))
        if tag == profile.SAMPLES:
            if length % ADDRESS_AND_MODE.size or not 0 <= owner <= profile.IDLE:
                raise corrupt(source, "a chunk of samples is malformed")
            tally.add(owner, body)
            by_vcpu[owner, vcpu] += length // ADDRESS_AND_MODE.size
        elif tag == profile.SYMBOLS:
            listings[owner] = body
        elif tag in (profile.HEADER, profile.TOTALS):
            parts[tag] = body
        elif not tag.isalpha():
            raise corrupt(source, "a chunk has no tag")
    _end(file, source, checksum)
    header = _parse(Header, parts.get(profile.HEADER, b""), source)
    if not header.rate:
        raise corrupt(source, "its rate is 0")
    totals = _parse(Totals, parts[profile.TOTALS], source)
    return Contents(header, totals, tally.flush(), listings, by_vcpu)


def _preamble(file: BinaryIO, source: str) -> bytes:
    data = file.read(PREAMBLE.size)
    if not data:
        raise XenoprofError(f"{source} is empty")
    if not MAGIC.startswith(data[: len(MAGIC)]):
        raise XenoprofError(f"{source} is not a profile from xenoprof record")
    if len(data) < PREAMBLE.size:
        raise _truncated(source)
    if (version := PREAMBLE.unpack(data)[1]) > VERSION:
        raise XenoprofError(
            f"{source} has format version {version}, and this xenoprof reads up to {VERSION}; "
            "use a newer one"
        )
    return data


def _end(file: BinaryIO, source: str, checksum: int) -> None:
    end = file.read(CHECKSUM.size + 1)
    if len(end) < CHECKSUM.size:
        raise _truncated(source)
    if CHECKSUM.unpack_from(end)[0] != checksum:
        raise corrupt(source, "its checksum is wrong")
    if len(end) > CHECKSUM.size:
        raise corrupt(source, "something follows its end")


class _Tally:
    """Counts in batches, so that the loop over samples runs in C however small the chunks."""

    def __init__(self) -> None:
        self._counts: dict[int, Counter[tuple[int, int]]] = defaultdict(Counter)
        self._waiting: dict[int, bytearray] = defaultdict(bytearray)
        self._bytes = 0

    def add(self, domid: int, records: bytes) -> None:
        self._waiting[domid] += records
        self._bytes += len(records)
        if self._bytes > BATCH_BYTES:
            self.flush()

    def flush(self) -> dict[int, Counter[tuple[int, int]]]:
        for domid, records in self._waiting.items():
            self._counts[domid].update(ADDRESS_AND_MODE.iter_unpack(records))
        self._waiting.clear()
        self._bytes = 0
        return self._counts


def expand(listing: bytes, source: str) -> str:
    limit = min(SMALL_LISTING_BYTES + MAX_EXPANSION * len(listing), MAX_CHUNK_BYTES)
    stream = zlib.decompressobj()
    try:
        text = stream.decompress(listing, limit)
    except zlib.error:
        raise corrupt(source, "its symbols cannot be unpacked") from None
    if not stream.eof:
        why = "are implausibly large" if len(text) == limit else "cannot be unpacked"
        raise corrupt(source, f"its symbols {why}")
    return text.decode(errors="backslashreplace")


def _parse(kind: type[T], body: bytes, source: str) -> T:
    name = kind.__name__.lower()
    try:
        value: T = _convert(kind, json.loads(body), name)
    except TypeError as error:
        raise corrupt(source, f"{error} is missing or invalid") from None
    except (ValueError, RecursionError):
        raise corrupt(source, f"its {name} cannot be read") from None
    return value


def _convert(kind: Any, value: Any, where: str) -> Any:
    """JSON as the annotated type `kind`. Keys that it does not name are left for later versions."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is UnionType:  # with None, which is also what a missing key gives
        return None if value is None else _convert(arguments[0], value, where)
    if kind is str and isinstance(value, str):
        return value
    if kind in LIMITS and type(value) in (int, kind) and 0 <= value < LIMITS[kind]:
        return value
    if origin is list and isinstance(value, list):
        return [_convert(arguments[0], each, where) for each in value]
    if origin is dict and isinstance(value, dict):
        return {int(key): _convert(arguments[1], each, where) for key, each in value.items()}
    if hasattr(kind, "_fields") and isinstance(value, dict):
        fields = kind.__annotations__.items()
        return kind(*(_convert(inner, value.get(key), f"{where}.{key}") for key, inner in fields))
    raise TypeError(where)
