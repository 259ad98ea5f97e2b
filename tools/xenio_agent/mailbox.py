"""A link between dom0 and a guest, through the guest's own directory in xenstore."""

import json
from contextlib import suppress

from .switch import Link, Switch
from .xenstore import Xenstore

NODE_BYTES = 2000  # a guest may write 2,048
UP, DOWN = "data/lab/up", "data/lab/down"


class Mailbox(Link):
    """The sender adds numbered nodes to a directory, and the receiver takes them away."""

    def __init__(self, store: Xenstore, inbox: str, outbox: str):
        super().__init__(self._post)
        self.inbox = inbox
        self._store = store
        self._outbox = outbox
        self._sent = 0
        self._partial = b""

    def _post(self, line: bytes) -> None:
        # Saving a guest loses its mail. The first newline ends any message that this cut short.
        data = b"\n" + line
        for start in range(0, len(data), NODE_BYTES):
            self._sent += 1
            self._store.write(f"{self._outbox}/{self._sent}", data[start : start + NODE_BYTES])

    def collect(self, switch: Switch) -> None:
        for number in sorted(self._store.children(self.inbox), key=int):
            node = f"{self.inbox}/{number}"
            *lines, self._partial = (self._partial + (self._store.read(node) or b"")).split(b"\n")
            self._store.remove(node)
            for line in filter(None, lines):
                with suppress(ValueError):
                    switch.deliver(self, json.loads(line))
