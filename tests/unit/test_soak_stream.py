"""The soak's stream program, over loopback. It must notice any byte that is not as sent."""

import socket
import subprocess
import time
from contextlib import ExitStack
from random import Random

import pytest

from xenio_soak.ledger import REPORT
from xenio_soak.streams import checksum_errors, compile_program

HERE, SECONDS = "127.0.0.1", 30


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_program(tmp_path_factory.mktemp("stream"))


def bound(kind):
    link = socket.socket(type=kind)
    link.settimeout(SECONDS)
    link.bind((HERE, 0))
    return link


class Ends:
    """The test takes what a sender sends, and then hands it to a receiver on the same port."""

    def __init__(self, program, cleanup):
        self._program, self._cleanup = program, cleanup
        self._collector = cleanup.enter_context(bound(socket.SOCK_DGRAM))

    def _start(self, *words):
        process = self._cleanup.enter_context(subprocess.Popen([self._program, *map(str, words)]))
        self._cleanup.callback(process.kill)
        return process

    def record_stream(self, size):
        with bound(socket.SOCK_STREAM) as listener:
            listener.listen()
            self.place = listener.getsockname()
            sender = self._start("send", "tcp", *self.place)
            with listener.accept()[0] as link, link.makefile("rb") as stream:
                link.settimeout(SECONDS)
                data = stream.read(size)
                sender.kill()
                sender.wait()
        return bytearray(data)

    def record_datagrams(self, first, end):
        with bound(socket.SOCK_DGRAM) as link:
            self.place = link.getsockname()
            self._start("send", "probe", *self.place, first, end).wait(SECONDS)
            return [bytearray(link.recv(2000)) for _ in range(first, end)]

    def receiver(self, kind):
        """A socket that is connected to a new one."""
        self._start("receive", kind, HERE, self.place[1], self._collector.getsockname()[1])
        self.report(lambda *_: True)
        link = socket.socket(type=socket.SOCK_STREAM if kind == "tcp" else socket.SOCK_DGRAM)
        self._cleanup.enter_context(link).connect(self.place)
        return link

    def report(self, wanted):
        deadline = time.monotonic() + SECONDS
        while time.monotonic() < deadline:
            port, verified, end, fault = REPORT.fullmatch(self._collector.recv(200)[:-1]).groups()
            assert int(port) == self.place[1]
            if wanted(*(said := (int(verified), int(end), fault.decode()))):
                return said
        raise AssertionError(f"the last report was {said}")


@pytest.fixture
def ends(program):
    with ExitStack() as cleanup:
        yield Ends(program, cleanup)


@pytest.mark.parametrize("damage", ["flip", "lose", "close"])
def test_a_stream_is_verified_up_to_its_first_fault(ends, damage):
    data, good = ends.record_stream(1200), 1000
    link = ends.receiver("tcp")
    link.sendall(data[:good])
    assert ends.report(lambda verified, *_: verified >= good) == (good, 0, "")
    if damage == "close":
        link.close()
    else:
        data[good + 77 : good + 78] = [data[good + 77] ^ 1] if damage == "flip" else []
        link.sendall(data[good:])
    verified, _, fault = ends.report(lambda _, __, fault: fault)
    assert verified == good
    assert fault.startswith("the connection broke" if damage == "close" else "a corrupt byte")


@pytest.mark.parametrize("damage", ["flip", "shorten", "renumber"])
def test_datagrams_may_be_lost_or_reordered_but_not_changed(ends, damage):
    *good, _lost, bad = ends.record_datagrams(5, 15)
    link, size = ends.receiver("probe"), sum(map(len, good))
    for datagram in Random(0).sample(good, len(good)):
        link.send(datagram)
    assert ends.report(lambda verified, *_: verified >= size) == (size, 13, "")
    if damage == "shorten":
        del bad[-1]
    else:
        bad[-1 if damage == "flip" else 0] ^= 1
    link.send(bad)
    verified, _, fault = ends.report(lambda _, __, fault: fault)
    assert verified == size and fault.startswith("a corrupt")


def test_packets_that_the_kernel_dropped_as_damaged_are_counted():
    snmp = "Ip: InReceives InHdrErrors\nIp: 90 1\nTcp: MaxConn InCsumErrors\nTcp: -1 2\n"
    assert checksum_errors(snmp) == 3
