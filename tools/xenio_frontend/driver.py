"""A frontend with one queue. It offers receive buffers only when it is told to."""

import struct
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from . import netif
from .netif import FOREIGN, NULL, PAGE, READ_ONLY, RING, UNANSWERED, UNKNOWN, Entry, Page
from .remote import Remote

INITIALISING, INIT_WAIT, CONNECTED = "1", "2", "4"
FEATURES = "request-rx-copy feature-rx-notify feature-sg feature-gso-tcpv4".split()
RING_HEADER = 64
FIRST_INDEX = 2**32 - 100  # so that the indices soon wrap
NO_DOMAIN = 0x7000
SET_HASH_ALGORITHM, TOEPLITZ = 7, 1
SECONDS = 30


class Ring:
    """Its indices do not wrap here, only in the shared page."""

    def __init__(self, remote: Remote, name: str, entry_size: int):
        self._remote = remote
        self._name = name
        self._size = entry_size
        self._entries = 1 << ((PAGE - RING_HEADER) // entry_size).bit_length() - 1
        ((self.reference, self._address),) = remote.grant(1).items()
        self.port = 0
        self.rsp_event: int | None = None
        """A value to write there, in place of the right one."""
        self.reset()

    def reset(self) -> None:
        self.produced = self.consumed = FIRST_INDEX
        indices = struct.pack("<4I", *[FIRST_INDEX, FIRST_INDEX + 1] * 2)
        self._remote.write(self._address, indices.ljust(PAGE, b"\0"))

    def _place(self, index: int) -> int:
        return RING_HEADER + index % self._entries * self._size

    def push(self, entries: Sequence[bytes]) -> None:
        waiting = self.produced + len(entries) - self.consumed
        assert waiting <= self._entries, "the test overfills the ring"
        before_the_end = self._entries - self.produced % self._entries
        for run in (entries[:before_the_end], entries[before_the_end:]):
            self._remote.write(self._address + self._place(self.produced), b"".join(run))
            self.produced += len(run)
        self.claim(0)

    def claim(self, more: int) -> None:
        """Set the producer index beyond the requests that are there."""
        self._remote.publish(self._address, self.produced + more, self.port)

    def _wait(self, count: int, rsp_event: int, seconds: float) -> tuple[int, int, bytes]:
        goal = self.consumed + count
        in_time, rsp_prod, page = self._remote.wait(self._address, goal, rsp_event, seconds)
        ready = (rsp_prod - self.consumed) % 2**32
        assert ready <= RING, f"the {self._name} ring's rsp_prod is {ready} ahead"
        return in_time, ready, page

    def pull(self, count: int, seconds: float = SECONDS) -> list[bytes]:
        """All new responses, once there are `count` or the time is up."""
        if self.rsp_event is None:
            in_time, ready, page = self._wait(count, self.consumed + count, seconds)
            # After a short wait, the responses may just have come between the timeout and the look.
            lost = not in_time and ready >= count and seconds >= SECONDS
            assert not lost, f"responses came on the {self._name} ring, but no event did"
        else:
            deadline, ready = time.monotonic() + seconds, -1
            while ready < 0 or (ready < count and time.monotonic() < deadline):
                _, ready, page = self._wait(count, self.rsp_event, 0.02)
        first, self.consumed = self.consumed, self.consumed + ready
        return [page[self._place(first + index) :][: self._size] for index in range(ready)]


@dataclass
class Frame:
    """`statuses` has a length or an error for each buffer, and `data` what the good ones hold."""

    statuses: list[int]
    data: bytes = b""
    extras: list[bytes] = field(default_factory=list)


class Driver:
    def __init__(self, remote: Remote, number: int):
        self.remote = remote
        self._home = f"device/vif/{number}"
        self.backend = remote.get(f"{self._home}/backend")
        self.tx, self.rx = Ring(remote, "transmit", 12), Ring(remote, "receive", 8)
        self._ports = remote.port(), remote.port()
        self._control = Ring(remote, "control", 16)
        self._control.port = remote.port()

        noise = remote.grant(len(netif.PAGES), writable=False)
        for address, data in zip(noise.values(), netif.PAGES, strict=True):
            remote.write(address, data)
        read_only, foreign = remote.grant(1, writable=False), remote.grant(1, NO_DOMAIN)
        self._forbidden = [*read_only.values(), *foreign.values()]
        self._references: dict[Page, int] = dict(enumerate(noise))
        self._references |= {READ_ONLY: min(read_only), FOREIGN: min(foreign), UNKNOWN: 2**31 - 1}
        self._buffers = list(remote.grant(RING).items())
        self._first_id = 0
        self._marks: list[str] = []

    def _change_state(self, ours: str, theirs: str) -> None:
        self.remote.set(f"{self._home}/state", ours)
        deadline = time.monotonic() + SECONDS
        while (state := self.remote.get(f"{self.backend}/state")) != theirs:
            assert time.monotonic() < deadline, f"the backend is in state {state}, not {theirs}"
            time.sleep(0.05)

    def disconnect(self) -> None:
        self._change_state(INITIALISING, INIT_WAIT)

    def connect(self, shared_port: bool = False) -> None:
        self.tx.port, self.rx.port = self._ports[0], self._ports[0 if shared_port else 1]
        keys = dict.fromkeys(FEATURES, 1)
        for name, ring in (("tx", self.tx), ("rx", self.rx)):
            ring.reset()
            keys |= {f"{name}-ring-ref": ring.reference, f"event-channel-{name}": ring.port}
        self._control.reset()
        keys |= {"ctrl-ring-ref": self._control.reference, "event-channel-ctrl": self._control.port}
        for key, value in keys.items():
            self.remote.set(f"{self._home}/{key}", value)
        self._change_state(CONNECTED, CONNECTED)

    def ask_for_hashes(self) -> None:
        """As Windows does for RSS. It lasts as long as the vif."""
        self._control.push([struct.pack("<2H3I", 0, SET_HASH_ALGORITHM, TOEPLITZ, 0, 0)])
        (response,) = self._control.pull(1)
        assert struct.unpack_from("<2HI", response) == (0, SET_HASH_ALGORITHM, 0), response

    def send(self, entries: Sequence[Entry]) -> None:
        self._first_id = (self._first_id + RING) % 2**16
        self._marks = [UNANSWERED] * len(entries)
        numbered = enumerate(entries, self._first_id)
        self.tx.push([entry.pack(self._references, identifier) for identifier, entry in numbered])

    def answers(self, count: int) -> str:
        """Wait for `count` more responses. A mark for each entry of the last `send`."""
        index = len(self._marks)
        for response in self.tx.pull(count):
            identifier, status = struct.unpack_from("<Hh", response)
            mark = netif.MARKS.get(status, "?")
            # The place of an extra has no id of its own, and follows its request's response.
            index = index + 1 if mark == NULL else (identifier - self._first_id) % 2**16
            assert self._marks[index : index + 1] == [UNANSWERED], (
                f"a stray or second response, with status {status}, for entry {index}, "
                f"after {''.join(self._marks)}"
            )
            self._marks[index] = mark
        return "".join(self._marks)

    def offer(self, count: int, bad: Mapping[int, Page] | None = None) -> None:
        """Offer receive buffers. `bad` gives unusable pages for some, by their index."""
        requests = []
        for index in range(count):
            identifier = (self.rx.produced + index) % RING
            reference, _ = self._buffers[identifier]
            if bad and index in bad:
                reference = self._references[bad[index]]
            requests.append(struct.pack("<H2xI", identifier, reference))
        self.rx.push(requests)

    def top_up(self, count: int) -> None:
        """Have at least so many buffers on offer."""
        self.offer(count - (self.rx.produced - self.rx.consumed))

    def receive(self, buffers: int, seconds: float = SECONDS) -> list[Frame]:
        """The frames that have come, once that many buffers are used or the time is up."""
        frames: list[Frame] = []
        places, more, extra = [], 0, 0
        first = self.rx.consumed
        for index, response in enumerate(self.rx.pull(buffers, seconds), first):
            if extra:
                frames[-1].extras.append(response)
                extra = response[1] & 1
                continue
            identifier, offset, flags, status = struct.unpack("<3Hh", response)
            assert identifier == index % RING, f"buffer {index % RING} came back as {identifier}"
            if not more:
                frames.append(Frame([]))
            frames[-1].statuses.append(status)
            if status > 0:
                places.append((frames[-1], (self._buffers[identifier][1] + offset, status)))
            more, extra = flags & netif.RX_MORE_DATA, flags & netif.RX_EXTRA_INFO
        assert not more and not extra, "the backend has published a part of a frame"

        contents = self.remote.read([place for _, place in places])
        for (frame, _), data in zip(places, contents, strict=True):
            frame.data += data
        return frames

    def forbidden_pages_are_blank(self) -> bool:
        pages = self.remote.read([(address, PAGE) for address in self._forbidden])
        return not any(b"".join(pages))
