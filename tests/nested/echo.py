"""An echo server, and a client that checks every byte and its order.

Both run under a guest's bare Python too, so they use only what is built into the interpreter.
"""

import sys
from _socket import AF_INET, IPPROTO_TCP, SO_REUSEADDR, SOCK_DGRAM, SOL_SOCKET, TCP_NODELAY, socket
from posix import fork, urandom

PORT = 7007
FLOWS = 12  # so that every queue gets some
WINDOW = 5
SECONDS = 60
HEADERS = {"udp": 42, "tcp": 66}
FRAME = 1514
# Frames about as long as netback's head, an Ethernet frame, the longest copy, and one or two pages.
EDGES = (128, FRAME, 3584, 4096, 8192)
LENGTHS = [edge + step for edge in EDGES for step in range(-2, 3)]
BURSTS = [9000, 20_000, 65_535, 65_537, 100_000]


def serve():
    datagrams, listener = socket(AF_INET, SOCK_DGRAM), socket()
    listener.setsockopt(SOL_SOCKET, SO_REUSEADDR, 1)
    listener.setsockopt(IPPROTO_TCP, TCP_NODELAY, 1)
    datagrams.bind(("", PORT))
    listener.bind(("", PORT))
    listener.listen()
    if fork():
        while True:
            datagrams.sendto(*datagrams.recvfrom(1 << 16))
    while True:
        link = socket(fileno=listener._accept()[0])
        while data := link.recv(1 << 17):
            link.sendall(data)
        link.close()


def connect(address, *kind):
    link = socket(*kind)
    link.settimeout(SECONDS)
    link.connect((address, PORT))
    return link


def is_fragmented(data):
    """A fragment is hashed without its ports, so a guest may send it by another queue."""
    return len(data) + HEADERS["udp"] > FRAME


def check_datagrams(address, noise):
    flows = [connect(address, AF_INET, SOCK_DGRAM) for _ in range(FLOWS)]
    for turn in range(max(FLOWS, len(LENGTHS) // WINDOW)):
        link, first = flows[turn % FLOWS], turn * WINDOW % len(LENGTHS)
        sizes = [length - HEADERS["udp"] for length in LENGTHS[first : first + WINDOW]]
        sent = [noise[turn + size :][:size] for size in sizes]
        for data in sent:
            link.send(data)
        received = [link.recv(1 << 16) for _ in sent]
        in_order = sorted(received, key=is_fragmented) == sorted(sent, key=is_fragmented)
        assert in_order, f"sent {sizes}, and got {[len(data) for data in received]}"


def check_stream(address, noise):
    link = connect(address)
    link.setsockopt(IPPROTO_TCP, TCP_NODELAY, 1)
    for size in [length - HEADERS["tcp"] for length in LENGTHS] + BURSTS:
        sent, received = noise[size:][:size], b""
        link.sendall(sent)
        while len(received) < size and (data := link.recv(size)):
            received += data
        assert received == sent, f"{size} bytes came back changed"
    link.close()


if __name__ == "__main__":
    if sys.argv[1:]:
        noise = urandom(2 * max(BURSTS))
        check_datagrams(sys.argv[1], noise)
        check_stream(sys.argv[1], noise)
        print("intact")
    else:
        serve()
