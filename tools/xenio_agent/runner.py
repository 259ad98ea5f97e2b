"""Runs jobs on this machine."""

import binascii
import fcntl
import os
import select
import signal
import subprocess
import sys
import termios
import threading
from collections.abc import Callable
from contextlib import suppress

from .switch import WINDOW, Endpoint, Message, spawn

PIECE_BYTES = 8192


def _unread(pipe: int) -> int:
    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder)


class _Process:
    def __init__(self, command: str, reply: Callable[[Message], None]):
        self._reply = reply
        self._room = threading.Semaphore(2 * WINDOW)
        self._killed = False
        self._child = subprocess.Popen(
            ["bash", "-c", command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )

    def acknowledge(self) -> None:
        self._room.release(WINDOW)

    def kill(self) -> None:
        self._killed = True
        self._room.release()
        with suppress(ProcessLookupError):
            os.killpg(self._child.pid, signal.SIGKILL)

    def _pass_on(self, op: str, data: bytes) -> None:
        if not self._killed:
            self._room.acquire()
            self._reply({"op": op, "data": binascii.b2a_base64(data, newline=False).decode()})

    def _close_at_end(self, descriptor: int) -> None:
        self._child.wait()
        os.close(descriptor)

    def follow(self) -> None:
        """Pass on the output and the status.

        A job ends when its shell does. What it left in the background runs on, and
        its output is read and dropped.
        """
        assert self._child.stdout and self._child.stderr
        pipes = {self._child.stdout.fileno(): "out", self._child.stderr.fileno(): "err"}
        ended, tell = os.pipe()
        spawn(self._close_at_end, tell)
        while ended not in (ready := select.select([*pipes, ended], [], [])[0]):
            for pipe in ready:
                if data := os.read(pipe, PIECE_BYTES):
                    self._pass_on(pipes[pipe], data)
                else:
                    del pipes[pipe]
        os.close(ended)
        for pipe, op in pipes.items():
            rest = os.read(pipe, _unread(pipe))
            for start in range(0, len(rest), PIECE_BYTES):
                self._pass_on(op, rest[start : start + PIECE_BYTES])
        status = self._child.returncode
        self._reply({"op": "exit", "status": status if status >= 0 else 128 - status})

        with self._child:
            while pipes:
                for pipe in select.select(list(pipes), [], [])[0]:
                    if not os.read(pipe, PIECE_BYTES):
                        del pipes[pipe]


class Runner:
    """The endpoint that stands for this machine."""

    def __init__(self, deliver: Callable[[Endpoint, Message], None]):
        self._deliver = deliver
        self._processes: dict[str, _Process] = {}

    def send(self, message: Message) -> None:
        job = message["id"]

        def reply(answer: Message) -> None:
            if answer["op"] == "exit":
                self._processes.pop(job, None)
            self._deliver(self, {**answer, "id": job})

        if message["op"] == "run":
            try:
                self._processes[job] = _Process(message["command"], reply)
            except (OSError, ValueError) as error:
                reply({"op": "exit", "error": f"cannot start the command: {error}"})
            else:
                spawn(self._processes[job].follow)
        elif process := self._processes.get(job):
            if message["op"] == "ack":
                process.acknowledge()
            else:
                process.kill()
