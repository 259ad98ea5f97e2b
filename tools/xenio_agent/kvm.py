"""The links from a KVM host's agent to its guests' agents."""

import socket
import threading

from .switch import Link, NoRouteError, Switch, spawn

SOCKET = "/run/kvm/{}.sock"
RECORD = "guest-{}.json"
"""In /lab/logs: a guest's `name`, `number`, and the physical addresses of its huge `pages`."""


class KvmGuests:
    def __init__(self, switch: Switch):
        self._switch = switch
        self._lock = threading.Lock()
        self._links: dict[str, Link] = {}

    def _serve(self, name: str, connection: socket.socket) -> None:
        with connection, connection.makefile("rb") as lines:
            self._switch.serve(self._links[name], lines, name)
        del self._links[name]

    def named(self, name: str) -> Link:
        with self._lock:
            if link := self._links.get(name):
                return link
            connection = socket.socket(socket.AF_UNIX)
            if connection.connect_ex(SOCKET.format(name)):
                connection.close()
                raise NoRouteError(f"no guest is named {name!r}")
            self._links[name] = link = Link(connection.sendall)
            spawn(self._serve, name, connection)
            return link
