"""One UDP flow. Usage: reflector.py, to answer each datagram with many; or ADDRESS, to ask."""

import socket
import sys

PORT, ANSWERS = 7007, 50


def main(*address):
    link = socket.socket(type=socket.SOCK_DGRAM)
    link.bind(("", PORT))
    if address:
        link.settimeout(60)
        # The tap learns a flow's queue only after it has passed the datagram on.
        for data in (b"-", b"?"):
            link.sendto(data, (*address, PORT))
        for _ in range(ANSWERS):
            link.recv(1)
        return
    print("ready", flush=True)
    while True:
        data, asker = link.recvfrom(1)
        for _ in range(ANSWERS * (data == b"?")):
            link.sendto(b"!", asker)


if __name__ == "__main__":
    main(*sys.argv[1:])
