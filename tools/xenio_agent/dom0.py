"""The agent in dom0. It joins the build machine, the guests and `lab-exec`."""

import socket
import threading
import time

from . import port
from .client import SOCKET
from .kvm import KvmGuests
from .mailbox import DOWN, UP, Mailbox
from .runner import Runner
from .switch import Endpoint, Link, NoRouteError, Switch, spawn
from .xenstore import Xenstore

WATCH_SECONDS = 10
BEYOND_DOM0 = ("outside", "lab/meter")


class Guests:
    """A mailbox for each guest that has been given a job."""

    def __init__(self, switch: Switch):
        self._switch = switch
        self._store = Xenstore()
        self._lock = threading.Lock()
        self._mailboxes: dict[str, Mailbox] = {}

    def _name(self, domid: str) -> str:
        return (self._store.read(f"/local/domain/{domid}/name") or b"").decode()

    def named(self, name: str) -> Mailbox:
        with self._lock:
            for domid in {*self._store.children("/local/domain")} - {"0"}:
                if name and self._name(domid) == name:
                    if domid not in self._mailboxes:
                        home = f"/local/domain/{domid}"
                        mailbox = Mailbox(self._store, f"{home}/{UP}", f"{home}/{DOWN}")
                        self._mailboxes[domid] = mailbox
                        self._store.watch(mailbox.inbox, domid)
                        self._store.watch(f"{home}/name", domid)
                    return self._mailboxes[domid]
        raise NoRouteError(f"no guest is named {name!r}")

    def serve(self) -> None:
        # libxenstore starts to listen only once it has a watch.
        self._store.watch("@releaseDomain", "none")
        while domid := self._store.wait():
            if mailbox := self._mailboxes.get(domid):
                mailbox.collect(self._switch)
                if not self._name(domid):
                    with self._lock:
                        self._store.unwatch(self._mailboxes.pop(domid).inbox, domid)
                        self._store.unwatch(f"/local/domain/{domid}/name", domid)
                    self._switch.drop(mailbox, "the guest is gone")


def _serve_client(switch: Switch, connection: socket.socket) -> None:
    with connection, connection.makefile("rb") as lines:
        switch.serve(Link(connection.sendall), lines, "lab-exec")


def _accept(switch: Switch, server: socket.socket) -> None:
    while True:
        spawn(_serve_client, switch, server.accept()[0])


def main() -> None:
    def route(target: str) -> Endpoint:
        if target in ("dom0", "Domain-0"):
            return runner
        return uplink if target in BEYOND_DOM0 else guests.named(target)

    (uplink, lines), switch = port.connect(), Switch(route)
    runner = Runner(switch.deliver)
    guests = Guests(switch) if port.under_xen() else KvmGuests(switch)
    server = socket.socket(socket.AF_UNIX)
    server.bind(SOCKET)
    server.listen(64)
    with lines:
        threads = [
            spawn(_accept, switch, server),
            spawn(switch.serve, uplink, lines, "the build machine"),
        ]
        if isinstance(guests, Guests):
            threads.append(spawn(guests.serve))
        uplink.send({"op": "alive"})
        while all(thread.is_alive() for thread in threads):
            time.sleep(WATCH_SECONDS)
