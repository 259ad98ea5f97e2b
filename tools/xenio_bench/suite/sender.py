"""Pings, and paced traffic for a guest's sockperf server. A program for the host beyond the NIC.

ping and sockperf spin between closely spaced packets, on a core that the emulator needs.
Rates and round trips are in the nested host's time.
"""

import argparse
import json
import os
import random
import select
import socket
import struct
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

PORT = 11111
PAYLOAD_BYTES = 64
HEADER = struct.Struct("!QHI")  # sockperf's: sequence number, flags, length
FROM_CLIENT, WANTS_REPLY = 1, 2
IP_HEADER, PING_BYTES = 20, 64
ECHO_REQUEST, ECHO_REPLY = b"\x08\x00", 0
ECHO = struct.Struct("!HHQ")  # identifier, sequence number, and that number in full
SO_TIMESTAMPNS = 35
TIMESPEC = struct.Struct("qq")
PATIENCE_SECONDS = 2.0
BURST = 20


def message(number: int, flags: int) -> bytes:
    return HEADER.pack(number, flags, PAYLOAD_BYTES).ljust(PAYLOAD_BYTES, b"\0")


def checksum(data: bytes) -> bytes:
    return int(-sum(struct.unpack(f"!{len(data) // 2}H", data)) % 0xFFFF).to_bytes(2, "big")


def echo(number: int) -> bytes:
    rest = ECHO.pack(os.getpid() & 0xFFFF, number & 0xFFFF, number).ljust(PING_BYTES - 4, b"\0")
    return ECHO_REQUEST + checksum(ECHO_REQUEST + rest) + rest


def echoed(packet: bytes) -> int | None:
    """A raw socket hears all ICMP, with its IP header."""
    if packet[IP_HEADER] != ECHO_REPLY:
        return None
    identifier, _, number = ECHO.unpack_from(packet, IP_HEADER + 4)
    return int(number) if identifier == os.getpid() & 0xFFFF else None


class Protocol(NamedTuple):
    socket_type: int
    number: int
    request: Callable[[int], bytes]
    answered: Callable[[bytes], int | None]


PROTOCOLS = {
    "icmp": Protocol(socket.SOCK_RAW, socket.IPPROTO_ICMP, echo, echoed),
    "udp": Protocol(
        socket.SOCK_DGRAM,
        socket.IPPROTO_UDP,
        lambda number: message(number, FROM_CLIENT | WANTS_REPLY),
        lambda reply: int(HEADER.unpack_from(reply)[0]),
    ),
}


def requests(
    protocol: Protocol, servers: Sequence[str], count: int, rate: float, slowdown: float
) -> list[float | None]:
    """Each request's round trip in seconds, or None if it got no reply. The servers take turns.

    At a rate of 0, each request follows the last one's reply. At any other, none waits for an
    earlier reply, so a stall delays as many as it would for real clients. The gaps are then
    random, so that they cannot fall in step with a scheduler's tick.
    """
    gaps = random.Random(0)
    sent: list[float] = []
    trips: dict[int, float] = {}
    with socket.socket(socket.AF_INET, protocol.socket_type, protocol.number) as link:
        link.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)

        def listen(until: float, last: int | None = None) -> None:
            while len(trips) < count and last not in trips:
                if (left := until - time.monotonic()) <= 0:
                    return
                if select.select([link], [], [], left)[0]:
                    reply, [(_, _, stamp)], *_ = link.recvmsg(IP_HEADER + PING_BYTES, 64)
                    if (number := protocol.answered(reply)) is not None:
                        seconds, ns = TIMESPEC.unpack(stamp)
                        trips[number] = (seconds + ns / 1e9 - sent[number]) / slowdown

        due = time.monotonic()
        for number in range(count):
            if rate:
                listen(due := due + slowdown * gaps.expovariate(rate))
            request = protocol.request(number)
            sent.append(time.time())
            link.sendto(request, (servers[number % len(servers)], PORT))
            if not rate:
                listen(time.monotonic() + slowdown * PATIENCE_SECONDS, number)
        if rate:
            listen(time.monotonic() + slowdown * PATIENCE_SECONDS)
    return [trips.get(number) for number in range(count)]


def datagram(source: str, target: str) -> bytes:
    """An IPv4 packet, of a message that wants no reply."""
    udp = struct.pack("!4H", PORT, PORT, 8 + PAYLOAD_BYTES, 0) + message(0, FROM_CLIENT)
    start = struct.pack("!BBHIBB", 0x45, 0, 20 + len(udp), 0, 64, socket.IPPROTO_UDP)
    addresses = socket.inet_aton(source) + socket.inet_aton(target)
    return start + checksum(start + addresses) + addresses + udp


def frame(number: int, macs: int, to: bytes, packet: bytes) -> bytes:
    """Frames come from each of `macs` addresses in turn."""
    return to + b"\x02\xbe" + (number % macs).to_bytes(4, "big") + b"\x08\x00" + packet


def frames(device: str, to: bytes, packet: bytes, macs: int, count: int, rate: float) -> None:
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as link:
        link.bind((device, 0))
        for number in range(count):
            link.send(frame(number, macs, to, packet))
            if number % BURST == BURST - 1:
                time.sleep(BURST / rate)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("rate", type=float, help="a second")
    parser.add_argument("addresses", nargs="+")
    parser.add_argument("--slowdown", type=float, default=1, help="the nested clock's")
    parser.add_argument("--protocol", choices=PROTOCOLS, default="udp")
    parser.add_argument("--frames", nargs=4, metavar=("DEVICE", "SOURCE", "TO_MAC", "MACS"))
    given = parser.parse_args()
    if given.frames:
        device, source, to, macs = given.frames
        to, packet = bytes.fromhex(to.replace(":", "")), datagram(source, given.addresses[0])
        frames(device, to, packet, int(macs), given.count, given.rate / given.slowdown)
    else:
        protocol = PROTOCOLS[given.protocol]
        trips = requests(protocol, given.addresses, given.count, given.rate, given.slowdown)
        print(json.dumps(trips))


if __name__ == "__main__":
    main()
