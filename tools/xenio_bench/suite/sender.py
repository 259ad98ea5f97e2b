"""Paced traffic for a guest's sockperf server. A program for the host beyond the NIC.

ping and sockperf spin between closely spaced packets, on a core that the emulator needs.
"""

import argparse
import json
import random
import select
import socket
import struct
import time

PORT = 11111
PAYLOAD_BYTES = 64
HEADER = struct.Struct("!QHI")  # sockperf's: sequence number, flags, length
FROM_CLIENT, WANTS_REPLY = 1, 2
SO_TIMESTAMPNS = 35
TIMESPEC = struct.Struct("qq")
PATIENCE_SECONDS = 2.0
BURST = 20


def message(number: int, flags: int) -> bytes:
    return HEADER.pack(number, flags, PAYLOAD_BYTES).ljust(PAYLOAD_BYTES, b"\0")


def requests(server: tuple[str, int], count: int, rate: float) -> list[float | None]:
    """Each request's round trip in seconds, or None if it got no reply.

    None waits for an earlier reply, so a stall delays as many as it would for real clients.
    The gaps are random, so that they cannot fall in step with a scheduler's tick.
    """
    gaps = random.Random(0)
    sent: list[float] = []
    trips: dict[int, float] = {}
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as link:
        link.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)

        def listen(until: float) -> None:
            while len(trips) < count and (left := until - time.monotonic()) > 0:
                if select.select([link], [], [], left)[0]:
                    reply, [(_, _, stamp)], *_ = link.recvmsg(PAYLOAD_BYTES, 64)
                    number, (seconds, ns) = HEADER.unpack_from(reply)[0], TIMESPEC.unpack(stamp)
                    trips[number] = seconds + ns / 1e9 - sent[number]

        due = time.monotonic()
        for number in range(count):
            listen(due := due + gaps.expovariate(rate))
            sent.append(time.time())
            link.sendto(message(number, FROM_CLIENT | WANTS_REPLY), server)
        listen(time.monotonic() + PATIENCE_SECONDS)
    return [trips.get(number) for number in range(count)]


def datagram(source: str, target: str) -> bytes:
    """An IPv4 packet, of a message that wants no reply."""
    udp = struct.pack("!4H", PORT, PORT, 8 + PAYLOAD_BYTES, 0) + message(0, FROM_CLIENT)
    start = struct.pack("!BBHIBB", 0x45, 0, 20 + len(udp), 0, 64, socket.IPPROTO_UDP)
    addresses = socket.inet_aton(source) + socket.inet_aton(target)
    checksum = -sum(struct.unpack("!9H", start + addresses)) % 0xFFFF
    return start + checksum.to_bytes(2, "big") + addresses + udp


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
    parser.add_argument("address")
    parser.add_argument("count", type=int)
    parser.add_argument("rate", type=float, help="a second")
    parser.add_argument("--frames", nargs=4, metavar=("DEVICE", "SOURCE", "TO_MAC", "MACS"))
    given = parser.parse_args()
    if given.frames:
        device, source, to, macs = given.frames
        to, packet = bytes.fromhex(to.replace(":", "")), datagram(source, given.address)
        frames(device, to, packet, int(macs), given.count, given.rate)
    else:
        print(json.dumps(requests((given.address, PORT), given.count, given.rate)))


if __name__ == "__main__":
    main()
