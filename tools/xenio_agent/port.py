"""The virtio port by which a QEMU machine's agent reaches whoever started that machine."""

import os
from typing import BinaryIO

from .switch import Link

PORT_NAME = "xenio.lab"
PORTS = "/sys/class/virtio-ports"


def under_xen() -> bool:
    return os.path.exists("/sys/hypervisor/type")


def _find() -> str:
    for port in os.listdir(PORTS):
        if os.path.exists(name := f"{PORTS}/{port}/name"):
            with open(name) as file:
                if file.read().strip() == PORT_NAME:
                    return f"/dev/{port}"
    raise OSError(f"no virtio port is named {PORT_NAME}")


def connect() -> tuple[Link, BinaryIO]:
    """The far end, and the lines that it sends."""
    port = os.open(_find(), os.O_RDWR)

    def write(data: bytes) -> None:
        while data:
            data = data[os.write(port, data) :]

    return Link(write), open(port, "rb")
