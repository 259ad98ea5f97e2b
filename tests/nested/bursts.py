"""Sends datagrams from blocking sockets in turn, so many from each.

    bursts.py COUNT SIZE SOURCE,DESTINATION,PORT[,SNDBUF] ...

It runs under a guest's bare Python, so this uses only what is built into the interpreter.
"""

import sys
from _socket import AF_INET, AF_INET6, SO_SNDBUF, SOCK_DGRAM, SOL_SOCKET, socket


def open_flow(text):
    source, destination, port, *buffer = text.split(",")
    link = socket(AF_INET6 if ":" in destination else AF_INET, SOCK_DGRAM)
    link.bind((source, 0))
    for size in buffer:
        link.setsockopt(SOL_SOCKET, SO_SNDBUF, int(size))
    return link, (destination, int(port))


def send(count, size, *flows):
    links, data = [open_flow(flow) for flow in flows], bytes(int(size))
    for _ in range(int(count)):
        for link, destination in links:
            link.sendto(data, destination)


if __name__ == "__main__":
    send(*sys.argv[1:])
