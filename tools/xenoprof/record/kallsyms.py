"""The table of symbols that a Linux kernel keeps of itself, found in a copy of its memory.

Nothing points to the table, so it is known by its shape. Its parts each start on 8 bytes:

    count, names, markers, [an index], tokens, token index

The addresses and their base come just before all that until Linux 6.3, and just after it since.
A name is a length and that many token numbers, and a marker says where each 256th name starts.

The guest wrote all of it, so every search is bounded, and what makes no sense is no table.
"""

import itertools
import re
import struct
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import suppress

from .guest_memory import KERNEL_END, KERNEL_START

TOKENS = STRIDE = 256
# Each character that a name has is the token of its own number.
DIGITS = b"".join(b"%d\0" % digit for digit in range(10))
STRIDE_BYTES = range(2 * STRIDE, 128 * STRIDE)
MOST_IMAGE_BYTES, MOST_TABLE_BYTES, MOST_SYMBOLS = 128 << 20, 16 << 20, 1 << 20
MOST_GUESSES, MOST_SPELLINGS, MOST_ALIASES, MOST_NAME_BYTES = 64, 256, 8, 128
NAME = re.compile(r"[A-Za-z][\w.$]*", re.ASCII)


class NoTable(Exception):
    pass


def _align(offset: int) -> int:
    return -(-offset // 8) * 8


def _u32(data: bytes, offset: int) -> int:
    return int.from_bytes(data[offset : offset + 4], "little")


def _tokens(data: bytes, digits: int) -> tuple[list[bytes], int, int]:
    """The tokens, where they start, and where their index ends."""
    rest = data[digits : digits + STRIDE_BYTES.stop].split(b"\0", TOKENS - ord("0"))[:-1]
    index_at = _align(digits + sum(len(token) + 1 for token in rest))
    index = struct.unpack_from(f"<{TOKENS}H", data, index_at)
    start = digits - index[ord("0")]
    tokens = data[max(start, 0) : index_at].split(b"\0")[:TOKENS]
    if max(map(len, tokens)) > MOST_NAME_BYTES:
        raise NoTable
    if index != tuple(itertools.accumulate((len(each) + 1 for each in tokens[:-1]), initial=0)):
        raise NoTable
    return tokens, start, index_at + 2 * TOKENS


def _markers(data: bytes, end: int) -> tuple[list[int], int]:
    """The markers that come last before `end`, and where they start."""
    # 0, and then two numbers that are each a little larger.
    start = re.compile(rb"(?=\0{4}.[\x02-\x7f]\0\0.[\x04-\xff]\0\0)", re.DOTALL)
    found = [each.start() for each in start.finditer(data, max(end - 4 * MOST_SYMBOLS, 0), end)]
    for offset in [each for each in reversed(found) if each % 8 == 0][:MOST_GUESSES]:
        markers = [0]
        while (marker := _u32(data, offset + 4 * len(markers))) - markers[-1] in STRIDE_BYTES:
            markers.append(marker)
            if len(markers) > MOST_SYMBOLS // STRIDE:
                raise NoTable
        if len(markers) > 16:
            return markers, offset
    raise NoTable


class Table:
    def __init__(self, data: bytes, digits: int):
        self._data = data
        self._tokens, tokens_at, end = _tokens(data, digits)
        self._markers, markers_at = _markers(data, tokens_at)
        self._names_end = markers_at
        self._names, self._count = self._find_names(markers_at - self._markers[-1])
        size = _align(4 * self._count)
        for offsets_at in (end, self._names - 16 - size):
            self._base = int.from_bytes(data[offsets_at + size : offsets_at + size + 8], "little")
            if KERNEL_START <= self._base < KERNEL_END and offsets_at >= 0:
                self._offsets = memoryview(data)[offsets_at:][: 4 * self._count].cast("i")
                some = list(map(self._address, range(STRIDE - 1, self._count, STRIDE)))
                if some == sorted(some) and some[0] < some[-1] < KERNEL_END:
                    return
        raise NoTable

    def _find_names(self, latest: int) -> tuple[int, int]:
        """Where they start, and how many there are. The last stride's size is not known."""
        counts = range((len(self._markers) - 1) * STRIDE + 1, len(self._markers) * STRIDE + 1)
        for start in range(latest // 8 * 8, max(latest - STRIDE_BYTES.stop, 0), -8):
            if (count := _u32(self._data, start - 8)) in counts:
                second, _ = next(itertools.islice(self._walk(start), STRIDE, None))
                if second == start + self._markers[1]:
                    return start, count
        raise NoTable

    def _walk(self, offset: int) -> Iterator[tuple[int, bytes]]:
        """From there on, where each name starts, and its tokens."""
        data = self._data
        while True:
            length, body = data[offset], offset + 1
            if length & 0x80:
                length, body = length & 0x7F | data[body] << 7, body + 1
            yield offset, data[body : body + length]
            offset = body + length

    def _stride(self, number: int) -> list[tuple[int, bytes]]:
        count = min(STRIDE, self._count - number * STRIDE)
        return list(itertools.islice(self._walk(self._names + self._markers[number]), count))

    def _address(self, index: int) -> int:
        """Until Linux 6.15, those of per-CPU data are absolute, and the others count downwards."""
        offset = self._offsets[index]
        if self._offsets[-1] >= 0:
            return self._base + offset
        return offset if offset >= 0 else self._base - 1 - offset

    def _spellings(self, text: bytes) -> list[bytes]:
        """Some of the ways to write it in tokens. They are worked out from its end."""
        rests = {len(text): [b""]}
        for start in reversed(range(len(text))):
            ways = (
                bytes([number]) + rest
                for number, token in enumerate(self._tokens)
                if token and text.startswith(token, start)
                for rest in rests[start + len(token)]
            )
            rests[start] = list(itertools.islice(ways, MOST_SPELLINGS))
        return rests[0]

    def address_of(self, variable: str) -> int | None:
        """Only a kernel with CONFIG_KALLSYMS_ALL lists its variables."""
        for spelling in (s for kind in "Dd" for s in self._spellings(f"{kind}{variable}".encode())):
            at = self._data.find(bytes([len(spelling)]) + spelling, self._names, self._names_end)
            if at >= 0:
                number = bisect_right(self._markers, at - self._names) - 1
                with suppress(IndexError, ValueError):
                    return self._address(
                        number * STRIDE + self._stride(number).index((at, spelling))
                    )
        return None

    def listing(self, addresses: Iterable[int]) -> str:
        """As in /proc/kallsyms: each function that holds one, under all its names, and the next."""
        everything = range(self._count)
        wanted: set[int] = set()
        following = covered = 0
        for address in sorted(addresses):
            if address < covered:
                continue
            following = bisect_right(everything, address, following, key=self._address)
            covered = self._address(following) if following < self._count else KERNEL_END
            if following:
                start = self._address(following - 1)
                first = bisect_right(everything, start - 1, 0, following, key=self._address)
                wanted.update(everything[max(first, following - MOST_ALIASES) : following + 1])
        lines = []
        for number, indices in itertools.groupby(sorted(wanted), lambda index: index // STRIDE):
            with suppress(IndexError):
                stride = self._stride(number)
                for index in indices:
                    tokens = map(
                        self._tokens.__getitem__, stride[index % STRIDE][1][:MOST_NAME_BYTES]
                    )
                    if NAME.fullmatch(text := b"".join(tokens)[:MOST_NAME_BYTES].decode("latin-1")):
                        lines.append(f"{self._address(index):016x} {text[0]} {text[1:]}\n")
        return "".join(lines)


def find(image: Iterable[bytes]) -> Table | None:
    """It reads no more of the image than it must."""
    data, searched, guesses, read = b"", 0, 0, 0
    for piece in itertools.chain(image, [b""]):
        data += piece
        read += len(piece)
        # The addresses may come after the tokens, so those in the last piece must wait.
        end = len(data) - len(piece)
        while (digits := data.find(DIGITS, searched, end + len(DIGITS))) >= 0:
            with suppress(NoTable, IndexError, struct.error):
                return Table(data, digits)
            searched, guesses = digits + 1, guesses + 1
            if guesses > MOST_GUESSES:
                return None
        if read > MOST_IMAGE_BYTES:
            break
        excess = max(len(data) - MOST_TABLE_BYTES, 0) // 8 * 8
        data, searched = data[excess:], max(max(searched, end) - excess, 0)
    return None
