"""A profile in other tools' formats: folded stacks, and pprof's profile.proto."""

import gzip
from collections import Counter
from collections.abc import Iterable

from xenio.text import printable

from . import report
from .analysis import Profile


def folded(profile: Profile) -> bytes:
    stacks: Counter[str] = Counter()
    for site, samples in profile.sites.items():
        stacks[";".join(name.replace(";", r"\x3b") for name in site.frames.values())] += samples
    return "".join(f"{stack} {samples}\n" for stack, samples in sorted(stacks.items())).encode()


def _varint(number: int) -> bytes:
    data = bytearray()
    while number > 0x7F:
        data.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*data, number])


def _message(*fields: tuple[int, int | bytes]) -> bytes:
    """Protocol buffers' encoding of numbered fields, each an integer or nested bytes."""
    return b"".join(
        _varint(number << 3) + _varint(value)
        if isinstance(value, int)
        else _varint(number << 3 | 2) + _varint(len(value)) + value
        for number, value in fields
    )


def _packed(numbers: Iterable[int]) -> bytes:
    return b"".join(map(_varint, numbers))


# The fields of pprof's Profile message.
SAMPLE_TYPE, SAMPLE, MAPPING, LOCATION, FUNCTION, STRING = range(1, 7)
TIME, DURATION, PERIOD_TYPE, PERIOD, COMMENT = range(9, 14)


def pprof(profile: Profile) -> bytes:
    strings = {"": 0}
    frames: dict[str, int] = {}  # a frame's number serves as its location's and its function's

    def string(text: str) -> int:
        return strings.setdefault(printable(text), len(strings))

    def pair(first: str, second: str) -> bytes:
        """A ValueType (type, unit) or a Label (key, text)."""
        return _message((1, string(first)), (2, string(second)))

    cpu, rate = pair("cpu", "nanoseconds"), profile.header.rate
    fields: list[tuple[int, int | bytes]] = [
        (SAMPLE_TYPE, pair("samples", "count")),
        (SAMPLE_TYPE, cpu),
        (PERIOD_TYPE, cpu),
        (PERIOD, 10**9 // rate),
        (TIME, round(profile.header.started * 1e9)),
        (DURATION, round(profile.totals.seconds * 1e9)),
        # id, file name, has_functions: without this, pprof looks for a binary.
        (MAPPING, _message((1, 1), (5, string("xenoprof")), (7, True))),
        *((COMMENT, string(line)) for line in report.summary(profile)),
    ]
    for site, samples in profile.sites.items():
        # pprof merges functions by name, and Xen and Linux share names such as memcpy.
        *outer, symbol = site.frames.values()
        stack = [f"{printable(site.owner)}: {symbol}", *reversed(outer)]
        locations = _packed(frames.setdefault(name, len(frames) + 1) for name in stack)
        values = _packed([samples, samples * 10**9 // rate])
        labels = ((3, pair(key, getattr(site, key))) for key in ("domain", "owner", "component"))
        fields.append((SAMPLE, _message((1, locations), (2, values), *labels)))
    for name, number in frames.items():
        line = _message((1, number))  # function
        fields.append((LOCATION, _message((1, number), (2, 1), (4, line))))  # id, mapping, line
        fields.append((FUNCTION, _message((1, number), (2, string(name)))))  # id, name
    fields += [(STRING, text.encode()) for text in strings]
    return gzip.compress(_message(*fields), mtime=0)
