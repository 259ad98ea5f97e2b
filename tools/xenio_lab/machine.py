"""Somewhere to run commands: dom0, a guest, or the host beyond the NIC."""

import binascii
import io
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import BinaryIO

from xenio_agent.switch import WINDOW, Message, request

from .emulator import POLL_SECONDS, Emulator
from .errors import CommandError, DeadlineError, LabError

TIMEOUT = 120.0


@dataclass(frozen=True)
class Result:
    status: int
    out: str
    err: str


class Job:
    """A command that has been started. Its output is kept, unless streams are given for it."""

    def __init__(
        self,
        emulator: Emulator,
        target: str,
        command: str,
        streams: tuple[BinaryIO, BinaryIO] | None = None,
    ):
        self.title = f"`{command}` in {target}"
        self._emulator = emulator
        self._kept = (io.BytesIO(), io.BytesIO())
        self._streams = streams or self._kept
        self._pieces = 0
        self._exit: Message = {}
        self._ended = threading.Event()
        self._request = request(target, command)
        emulator.switch.deliver(self, self._request)

    def _tell(self, op: str) -> None:
        self._emulator.switch.deliver(self, {"op": op, "id": self._request["id"]})

    def send(self, message: Message) -> None:
        if message["op"] == "exit":
            self._exit = message
            self._ended.set()
            return
        stream = self._streams[message["op"] == "err"]
        try:
            stream.write(binascii.a2b_base64(message["data"]))
            stream.flush()
        except OSError:
            self._tell("kill")
        self._pieces += 1
        if self._pieces % WINDOW == 0:
            self._tell("ack")

    @property
    def running(self) -> bool:
        return not self._ended.is_set()

    @property
    def out(self) -> str:
        """What it has printed so far."""
        return self._kept[0].getvalue().decode(errors="replace")

    def wait(self, timeout: float = TIMEOUT) -> Result:
        """Wait for its end. At the deadline it is killed."""
        deadline = time.monotonic() + timeout
        while not self._ended.wait(POLL_SECONDS):
            self._emulator.check()
            if time.monotonic() > deadline:
                self._tell("kill")
                raise DeadlineError(f"{self.title} took over {timeout:g} s\n{self.out}".strip())
        if "error" in self._exit:
            self._emulator.check(grace=2)
            raise LabError(f"{self.title}: {self._exit['error']}")
        err = self._kept[1].getvalue().decode(errors="replace")
        return Result(self._exit["status"], self.out, err)

    def succeed(self, timeout: float = TIMEOUT) -> str:
        result = self.wait(timeout)
        if result.status:
            raise CommandError(f"{self.title} gave {result.status}:\n{result.out}{result.err}")
        return result.out

    def kill(self) -> None:
        """End it, and whatever it started."""
        self._tell("kill")
        with suppress(LabError):
            self.wait()

    def __enter__(self) -> "Job":
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()


class Machine:
    def __init__(self, emulator: Emulator, name: str, address: str):
        self.name = name
        self.address = address
        self._emulator = emulator

    def start(self, command: str, streams: tuple[BinaryIO, BinaryIO] | None = None) -> Job:
        """Start a bash command. As a context manager, the job is killed at the end."""
        return Job(self._emulator, self.name, command, streams)

    def run(self, command: str, timeout: float = TIMEOUT) -> Result:
        return self.start(command).wait(timeout)

    def succeed(self, command: str, timeout: float = TIMEOUT) -> str:
        """The output of a command, none of whose steps may fail."""
        return self.start(f"set -eo pipefail; {command}").succeed(timeout)

    def fail(self, command: str, timeout: float = TIMEOUT) -> str:
        """Both outputs of a command that must fail."""
        result = self.run(command, timeout)
        if not result.status:
            raise CommandError(f"`{command}` in {self.name} should have failed:\n{result.out}")
        return result.out + result.err

    def wait_for_port(self, port: int, timeout: float = TIMEOUT) -> None:
        """Wait until something here listens on a TCP port."""
        listening = f"grep -qs ':{port:04X} [0:]* 0A' /proc/net/tcp /proc/net/tcp6"
        self.succeed(f"until {listening}; do sleep 0.1; done", timeout)

    def iperf3(self, server: "Machine", options: str) -> Job:
        """Start an iperf3 client. It waits while the server has another."""
        return self.start(f"iperf3 -c {server.address} {options} 2>&1")

    @contextmanager
    def stream_to(self, other: "Machine", options: str = "") -> Iterator[Job]:
        """Keep a TCP stream flowing to a machine's iperf3 server. `options` are iperf3's."""
        with self.iperf3(other, f"-t 0 --forceflush {options}") as job:
            deadline = time.monotonic() + TIMEOUT
            while "connected to" not in job.out:
                self._emulator.check()
                if not job.running or time.monotonic() > deadline:
                    raise CommandError(f"no stream from {self.name} to {other.name}:\n{job.out}")
                time.sleep(POLL_SECONDS)
            yield job


class Guest(Machine):
    def __init__(self, emulator: Emulator, name: str, number: int, dom0: Machine):
        super().__init__(emulator, name, f"192.0.2.{number}")
        self.number = number
        self.mac = f"00:16:3e:00:00:{number:02x}"
        """What lab-guest gives its vif by default."""
        self._dom0 = dom0

    def domid(self) -> int:
        """It changes when the guest is restored or migrated."""
        return int(self._dom0.succeed(f"xl domid {self.name}"))

    def memory(self) -> int:
        """What it holds now, in MiB."""
        return int(self._dom0.succeed(f"xl list {self.name}").splitlines()[1].split()[2])

    def destroy(self) -> None:
        self._dom0.succeed(f"xl destroy {self.name}")
