"""TCP from one guest to another, ordered from beyond the NIC. A program for all three.

It is started beforehand, so that no program starts in a guest while the meter runs.
Usage: peer.py [ADDRESS], to serve; peer.py FROM TO BYTES, for the bytes and seconds at TO.
"""

import socket
import struct
import sys
import time

PORT = 5202
BLOCK = 128 << 10  # iperf3's
ORDER = struct.Struct("!4sQ")  # where to send, and how much; all zeros to receive
RECEIPT = struct.Struct("!Qd")


def ask(address: str, order: bytes, payload: int = 0) -> bytes:
    block = memoryview(bytes(BLOCK))
    with socket.socket() as link:
        link.connect((address, PORT))
        link.sendall(order)
        for sent in range(0, payload, BLOCK):
            link.sendall(block[: payload - sent])
        link.shutdown(socket.SHUT_WR)
        return link.recv(RECEIPT.size, socket.MSG_WAITALL)


def obey(link: socket.socket) -> bytes:
    to, payload = ORDER.unpack(link.recv(ORDER.size, socket.MSG_WAITALL))
    if payload:
        return ask(socket.inet_ntoa(to), bytes(ORDER.size), payload)
    block, arrived, began = bytearray(BLOCK), 0, time.monotonic()
    while size := link.recv_into(block):
        arrived += size
    return RECEIPT.pack(arrived, time.monotonic() - began)


def serve(address: str = "") -> None:
    with socket.create_server((address, PORT)) as server:
        while True:
            with server.accept()[0] as link:
                link.sendall(obey(link))


if __name__ == "__main__":
    if len(sys.argv) == 4:
        order = ORDER.pack(socket.inet_aton(sys.argv[2]), int(sys.argv[3]))
        print(*RECEIPT.unpack(ask(sys.argv[1], order)))
    else:
        serve(*sys.argv[1:])
