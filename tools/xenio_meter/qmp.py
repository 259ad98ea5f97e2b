"""A minimal client of the QEMU Machine Protocol."""

import json
from pathlib import Path
from typing import Any

from .channel import Channel
from .errors import MeterError


class Qmp:
    def __init__(self, path: Path, timeout: float):
        self._channel = Channel(path, "QEMU's monitor", timeout)
        self._channel.receive()  # the greeting
        self.execute("qmp_capabilities")

    def execute(self, command: str, **arguments: object) -> Any:
        self._channel.send(json.dumps({"execute": command, "arguments": arguments}))
        while True:
            message = json.loads(self._channel.receive())
            if "error" in message:
                raise MeterError(f"QEMU refused {command}: {message['error']['desc']}")
            if "return" in message:
                return message["return"]

    def human(self, command: str) -> str:
        """Run a command that only the human monitor has."""
        return str(self.execute("human-monitor-command", **{"command-line": command}))

    def close(self) -> None:
        self._channel.close()
