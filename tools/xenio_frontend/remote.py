"""The test's end of the program in the guest. main.c lists the operations."""

import shlex
import socket
import struct
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from xenio_lab import Job, LabError, Machine

from .netif import PAGE

GRANT, PORT, WRITE, READ, NOTIFY, PUBLISH, AWAIT, XENSTORE, FLUSH = range(9)
XS_READ, XS_WRITE, XS_ERROR = 2, 11, 16
SECONDS = 60

LEND_A_LISTENER = """
import socket, sys
listener = socket.create_server((sys.argv[1], 0))
test = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
test.connect(sys.argv[2])
socket.send_fds(test, [b"."], [listener.fileno()])
"""


class Remote:
    """Commands that have no answer wait, and travel with the next that has one, or `flush`."""

    def __init__(self, connection: socket.socket, job: Job):
        self._connection = connection
        self._answers = connection.makefile("rb")
        self._job = job
        self._waiting = b""
        self._pages = 0

    def close(self) -> None:
        self._answers.close()
        self._connection.close()

    def _order(self, *words: int, data: bytes = b"") -> None:
        self._waiting += struct.pack("<5I", *(word % 2**32 for word in (*words, 0, 0, 0, 0)[:5]))
        self._waiting += data

    def _take(self, length: int) -> bytes:
        try:
            if self._waiting:
                self._order(FLUSH)
                self._connection.sendall(self._waiting)
                self._waiting = b""
            data = self._answers.read(length)
        except TimeoutError:
            raise LabError(f"no word from the guest, over its first vif, in {SECONDS} s") from None
        except ConnectionError:
            data = b""
        if len(data) < length:
            raise LabError(f"the frontend's program has ended: {self._job.wait(SECONDS)}")
        return data

    def _words(self, count: int) -> tuple[int, ...]:
        return struct.unpack(f"<{count}I", self._take(4 * count))

    def flush(self) -> None:
        """Have all commands so far carried out."""
        self.read([(0, 1)])

    def grant(self, count: int, domid: int = 0, writable: bool = True) -> dict[int, int]:
        """The address of each new page, by its grant reference."""
        self._order(GRANT, count, domid, writable)
        first, self._pages = self._pages, self._pages + count
        return {ref: page * PAGE for page, ref in enumerate(self._words(count), first)}

    def port(self, domid: int = 0) -> int:
        self._order(PORT, domid)
        return self._words(1)[0]

    def write(self, address: int, data: bytes) -> None:
        self._order(WRITE, address, len(data), data=data)

    def read(self, places: Sequence[tuple[int, int]]) -> list[bytes]:
        """The bytes at each (address, length)."""
        for place in places:
            self._order(READ, *place)
        return [self._take(length) for _, length in places]

    def notify(self, port: int, times: int) -> None:
        self._order(NOTIFY, port, times)

    def publish(self, ring: int, req_prod: int, port: int) -> None:
        self._order(PUBLISH, ring, req_prod, port)

    def wait(self, ring: int, goal: int, rsp_event: int, seconds: float) -> tuple[int, int, bytes]:
        """Whether rsp_prod was seen to reach the goal in time, its value, and the ring's page."""
        self._order(AWAIT, ring, goal, rsp_event, int(seconds * 1000))
        self._order(READ, ring, PAGE)
        in_time, rsp_prod = self._words(2)
        return in_time, rsp_prod, self._take(PAGE)

    def _xenstore(self, kind: int, question: str) -> str:
        self._order(XENSTORE, kind, len(question), data=question.encode())
        kind, length = self._words(2)
        answer = self._take(length).decode().rstrip("\0")
        if kind == XS_ERROR:
            raise LabError(f"xenstore answers {answer} to {question!r}")
        return answer

    def get(self, path: str) -> str:
        return self._xenstore(XS_READ, f"{path}\0")

    def set(self, path: str, value: object) -> None:
        self._xenstore(XS_WRITE, f"{path}\0{value}")


def _compile(directory: Path) -> bytes:
    program, sources = directory / "frontend", sorted(Path(__file__).parent.glob("*.c"))
    flags = ["-O1", "-s", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["gcc", *flags, "-o", program, *sources], check=True)
    return program.read_bytes()


@contextmanager
def _listen(machine: Machine, directory: Path) -> Iterator[socket.socket]:
    """A socket in the network namespace of `outside`, where guests can reach it."""
    path = str(directory / "socket")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as post:
        post.bind(path)
        post.settimeout(SECONDS)
        machine.succeed(
            shlex.join(["/usr/bin/python3", "-c", LEND_A_LISTENER, machine.address, path])
        )
        _, (descriptor,), _, _ = socket.recv_fds(post, 1, 1)
    with socket.socket(fileno=descriptor) as listener:
        listener.settimeout(SECONDS)
        yield listener


def _accept(listener: socket.socket, job: Job) -> socket.socket:
    try:
        connection, _ = listener.accept()
    except TimeoutError:
        raise LabError(f"the guest did not call: {job.wait(1)}") from None
    connection.settimeout(SECONDS)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def start(guest: Machine, outside: Machine) -> Remote:
    """The guest calls twice over its first vif: for the program, and then for commands."""
    with tempfile.TemporaryDirectory() as name, _listen(outside, Path(name)) as listener:
        program = _compile(Path(name))
        test = "/dev/tcp/{}/{}".format(*listener.getsockname())
        job = guest.start(
            "set -e; modprobe -a xen-gntalloc xen-evtchn; "
            f"cat < {test} > /tmp/frontend; chmod +x /tmp/frontend; "
            f"exec /tmp/frontend <> {test} >&0"
        )
        with _accept(listener, job) as connection:
            connection.sendall(program)
        return Remote(_accept(listener, job), job)
