"""Messages, and their way from whoever started a job to whoever runs it.

A message is a JSON object with an `op` and the `id` of its job.

Towards the runner: `run` (target, command), `ack` and `kill`.
From the runner: `out` and `err` (data, in base64), then one `exit` (status, or error).
A switch answers `ping` with `alive`. Neither has a job.
"""

import json
import os
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, Protocol

Message = dict[str, Any]

WINDOW = 4
"""A reader acknowledges every WINDOW pieces of output, and a runner stays within two windows.

No link can then fill up, so a slow reader holds up its own job and no other.
"""


class Endpoint(Protocol):
    def send(self, message: Message) -> None: ...


class NoRouteError(Exception):
    """The target of a job does not exist."""


def request(target: str, command: str) -> Message:
    return {"op": "run", "id": os.urandom(8).hex(), "target": target, "command": command}


def encode(message: Message) -> bytes:
    return json.dumps(message).encode() + b"\n"


class Link:
    """An endpoint at the far end of a stream of bytes."""

    def __init__(self, write: Callable[[bytes], object]):
        self._write = write
        self._lock = threading.Lock()

    def send(self, message: Message) -> None:
        # A broken stream also ends its reader, which fails the link's jobs.
        with self._lock, suppress(OSError):
            self._write(encode(message))


class Switch:
    """Routes each `run` by its target, and the job's later messages along the same way."""

    def __init__(self, route: Callable[[str], Endpoint]):
        self._route = route
        self._jobs: dict[str, tuple[Endpoint, Endpoint]] = {}

    def deliver(self, source: Endpoint, message: Message) -> None:
        if message["op"] == "ping":
            source.send({"op": "alive"})
            return
        job = message.get("id", "")
        if message["op"] == "run":
            try:
                self._jobs[job] = (source, self._route(message["target"]))
            except NoRouteError as error:
                source.send({"op": "exit", "id": job, "error": str(error)})
                return
        ends = self._jobs.pop(job, None) if message["op"] == "exit" else self._jobs.get(job)
        if ends:
            ends[message["op"] in ("run", "ack", "kill")].send(message)

    def serve(self, link: Link, lines: Iterable[bytes], name: str) -> None:
        """Deliver what arrives on a link until it closes."""
        with suppress(OSError):
            for line in lines:
                if line.endswith(b"\n"):
                    self.deliver(link, json.loads(line))
        self.drop(link, f"lost contact with {name}")

    def drop(self, gone: Endpoint, reason: str) -> None:
        """End the jobs that an endpoint had started or was running."""
        for job, (origin, runner) in list(self._jobs.items()):
            if gone is runner:
                self.deliver(gone, {"op": "exit", "id": job, "error": reason})
            elif gone is origin:
                self.deliver(gone, {"op": "kill", "id": job})


def spawn(work: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread
