"""The running QEMU: its namespaces, its links, and noticing when it dies or hangs."""

import os
import socket
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

import xenio_agent
from xenio_agent.switch import Endpoint, Link, Switch, spawn
from xenio_build.config import tool_environment
from xenio_build.programs import IPERF3

from .errors import DeadlineError, LabError
from .logs import Logs

HANG_SECONDS = 90
PING_SECONDS = 10
POLL_SECONDS = 0.2
# Root of a user namespace cannot become tcpdump's own user.
TCPDUMP = '#!/bin/sh\nexec /usr/bin/tcpdump -Z root "$@"\n'


def _namespaces() -> list[str]:
    private = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    for command in (private, [*private, "--user", "--map-root-user"]):
        trial = subprocess.run([*command, "true"], capture_output=True, text=True, check=False)
        if not trial.returncode:
            return command
    raise LabError(
        f"cannot make the lab's namespaces ({trial.stderr.strip()}); "
        "allow unprivileged user namespaces, or run as root with CAP_SYS_ADMIN"
    )


class Emulator:
    def __init__(self, scratch: Path, logs: Logs, services: Mapping[str, Endpoint]):
        """`services` are targets that the build machine answers for itself."""
        self.switch = Switch(lambda target: self._routes.get(target) or self._routes["dom0"])
        self._routes = dict(services)
        self._scratch = scratch
        self._logs = logs
        self._cleanup = ExitStack()
        self._process: subprocess.Popen[bytes] | None = None
        self._up = threading.Event()
        self._heard = time.monotonic()

    def _listen(self, name: str) -> socket.socket:
        server = self._cleanup.enter_context(socket.socket(socket.AF_UNIX))
        server.bind(str(self._scratch / name))
        server.listen()
        server.settimeout(POLL_SECONDS)
        return server

    def _accept(self, server: socket.socket) -> socket.socket:
        while True:
            self.check()
            with suppress(TimeoutError):
                return self._cleanup.enter_context(server.accept()[0])

    def _attach(self, name: str, connection: socket.socket) -> None:
        def lines() -> Iterator[bytes]:
            with connection.makefile("rb") as stream:
                for line in stream:
                    if name == "dom0":
                        self._heard = time.monotonic()
                        self._up.set()
                    yield line

        self._routes[name] = link = Link(connection.sendall)
        spawn(self.switch.serve, link, lines(), name)

    def start(self, qemu: list[str], out: Path, seconds: float) -> None:
        """Boot, and return once dom0 answers."""
        self._boot_seconds = seconds
        agent, shell = self._listen("agent"), self._listen("shell")
        home, wrappers = self._scratch / "home", self._scratch / "bin"
        for directory in (home, wrappers):
            directory.mkdir()
        (wrappers / "tcpdump").write_text(TCPDUMP)
        (wrappers / "tcpdump").chmod(0o755)
        (wrappers / IPERF3.name).symlink_to(IPERF3)
        env = tool_environment()
        env["PATH"] = f"{wrappers}:{env['PATH']}"
        env |= {"OUT": str(out), "PYTHONPATH": str(Path(xenio_agent.__file__).parents[1])}

        ours, theirs = socket.socketpair()
        self._cleanup.enter_context(ours)
        holder = ["/usr/bin/python3", "-m", "xenio_agent.outside", str(theirs.fileno())]
        with theirs, self._logs.qemu.open("wb") as log:
            self._process = subprocess.Popen(
                [*_namespaces(), *holder, str(self._scratch), *qemu],
                cwd=home,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._cleanup.callback(self._stop, self._process, ours)
        self._heard = time.monotonic()
        self._attach("outside", ours)
        self.shell = self._accept(shell)
        self._attach("dom0", self._accept(agent))
        while not self._up.wait(POLL_SECONDS):
            self.check()
        spawn(self._keep_asking, self._process)

    def _keep_asking(self, process: "subprocess.Popen[bytes]") -> None:
        """By this machine's clock: dom0's may be slowed."""
        while process.returncode is None:
            time.sleep(PING_SECONDS)
            self._routes["dom0"].send({"op": "ping"})

    @staticmethod
    def _stop(process: "subprocess.Popen[bytes]", lifeline: socket.socket) -> None:
        with suppress(OSError):
            lifeline.shutdown(socket.SHUT_RDWR)
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, 9)
            process.wait()

    def check(self, grace: float = 0) -> None:
        """Raise if the host has hung, or is dead within `grace` seconds."""
        assert self._process
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(grace)
            raise LabError(f"{self._logs.cause()}\n{self._logs.tail()}".strip())
        silence = time.monotonic() - self._heard
        if not self._up.is_set() and silence > self._boot_seconds:
            problem = f"dom0 did not come up in {self._boot_seconds:g} s"
            raise DeadlineError(f"{problem}\n{self._logs.tail()}")
        if self._up.is_set() and silence > HANG_SECONDS:
            raise LabError(f"the host hangs: no word for {HANG_SECONDS} s\n{self._logs.tail()}")

    def wait_for_exit(self, seconds: float) -> None:
        assert self._process
        try:
            self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            problem = f"the host did not go down in {seconds:g} s"
            raise DeadlineError(f"{problem}\n{self._logs.tail()}") from None

    def close(self) -> None:
        self._cleanup.close()
