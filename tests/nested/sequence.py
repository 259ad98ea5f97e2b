"""Numbered datagrams in several flows, and a receiver that counts those out of order.

The receiver runs under a guest's bare Python, so this uses only what is built into the interpreter.
"""

import sys
from _socket import AF_INET, SOCK_DGRAM, socket
from time import sleep

PORT = 7008
FLOWS = 24
BURST = 16
PAUSE = 0.02


def send(address, ports, count=1 << 62):
    """A flow from each of these ports. Port 0 is any."""
    flows = [socket(AF_INET, SOCK_DGRAM) for _ in ports]
    for flow, port in zip(flows, ports, strict=True):
        flow.bind(("", int(port)))
    for number in range(count):
        flows[number % len(flows)].sendto(b"%1400d" % number, (address, PORT))
        if number % BURST == 0:
            sleep(PAUSE)


def receive():
    """Until an empty datagram comes."""
    link = socket(AF_INET, SOCK_DGRAM)
    link.bind(("", PORT))
    print("ready", flush=True)
    highest, received, late = {}, 0, 0
    while (datagram := link.recvfrom(2000))[0]:
        number, flow = int(datagram[0]), datagram[1]
        received += 1
        late += number <= highest.get(flow, -1)
        highest[flow] = max(number, highest.get(flow, -1))
    print(received, late)


if __name__ == "__main__":
    if len(sys.argv) == 1:
        receive()
    elif sys.argv[1] == "end":
        socket(AF_INET, SOCK_DGRAM).sendto(b"", (sys.argv[2], PORT))
    elif sys.argv[1] == "burst":
        send(sys.argv[2], sys.argv[3:], BURST)
    else:
        send(sys.argv[1], sys.argv[2:] or [0] * FLOWS)
