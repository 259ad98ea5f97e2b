"""Usage: queue_stats.py DEVICE rx|tx. Prints each queue's packets, which only netlink has."""

import socket
import struct
import sys

GENERIC, CONTROLLER, GET_FAMILY, FAMILY_ID, FAMILY_NAME = 16, 16, 3, 1, 2
GET_STATS, DEVICE, SCOPE, BY_QUEUE, PACKETS = 12, 1, 4, 1, {"rx": 8, "tx": 10}
REQUEST, DUMP = 0x1, 0x300


def pieces(data, layout):
    """The type and body of each message, or of each attribute."""
    while data:
        length, kind = struct.unpack_from(layout, data)
        yield kind, data[struct.calcsize(layout) : length]
        data = data[(length + 3) & ~3 :]


def ask(family, command, flags, attributes):
    body = bytes([command, 1, 0, 0])
    for kind, value in attributes.items():
        body += struct.pack("HH", 4 + len(value), kind) + value
    link = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, GENERIC)
    link.send(struct.pack("IHH8x", 16 + len(body), family, flags) + body)
    for kind, message in pieces(link.recv(1 << 16), "IH10x"):
        if kind == family:
            found = pieces(message[4:], "HH")
            yield {key: int.from_bytes(value, sys.byteorder) for key, value in found}


def main(device, direction):
    [family] = ask(CONTROLLER, GET_FAMILY, REQUEST, {FAMILY_NAME: b"netdev\0\0"})
    numbers = {DEVICE: socket.if_nametoindex(device), SCOPE: BY_QUEUE}
    attributes = {kind: struct.pack("I", number) for kind, number in numbers.items()}
    for queue in ask(family[FAMILY_ID], GET_STATS, REQUEST | DUMP, attributes):
        if PACKETS[direction] in queue:
            print(queue[PACKETS[direction]])


if __name__ == "__main__":
    main(*sys.argv[1:])
