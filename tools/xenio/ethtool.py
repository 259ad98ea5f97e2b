"""A device's offloads and ring size, by ethtool's ioctl: a process for each vif is too slow."""

import array
import errno
import fcntl
import os
import socket
import struct
from functools import cached_property
from typing import NamedTuple

SIOCETHTOOL = 0x8946
GRINGPARAM, GSTRINGS, GSSET_INFO, GFEATURES = 0x10, 0x1B, 0x37, 0x3A
FEATURE_NAMES = 4
NAME_BYTES = 32
REQUEST = struct.Struct("16sP16x")
# Each as the kernel names it, with the word that `ethtool -K` takes.
OFFLOADS = {
    "rx-checksum": "rx",
    "tx-checksum-ipv4": "tx",
    "tx-checksum-ip-generic": "tx",
    "tx-checksum-ipv6": "tx",
    "tx-scatter-gather": "sg",
    "tx-tcp-segmentation": "tso",
    "tx-tcp6-segmentation": "tso",
    "tx-generic-segmentation": "gso",
    "rx-gro": "gro",
}
# Many frontends offer these for IPv4 alone.
OPTIONAL = ("tx-checksum-ipv6", "tx-tcp6-segmentation")


class Offloads(NamedTuple):
    """In ethtool's words."""

    switched_off: list[str]
    refused: list[str]
    """They are asked for and not in use. On a vif, its frontend does not take them."""


class Ethtool:
    def __init__(self) -> None:
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)

    def _ask(self, device: str, question: list[int], words: int) -> "array.array[int]":
        data = array.array("I", question + [0] * words)
        request = REQUEST.pack(os.fsencode(device), data.buffer_info()[0])
        fcntl.ioctl(self._socket, SIOCETHTOOL, request)
        return data

    @cached_property
    def _bits(self) -> dict[str, int]:
        """They are the kernel's, and the same for every device."""
        count = self._ask("lo", [GSSET_INFO, 0, 1 << FEATURE_NAMES, 0], 1)[4]
        text = self._ask("lo", [GSTRINGS, FEATURE_NAMES, count], count * NAME_BYTES // 4)[3:]
        names = (name for (name,) in struct.iter_unpack(f"{NAME_BYTES}s", text))
        return {name.rstrip(b"\0").decode(): bit for bit, name in enumerate(names)}

    def offloads(self, device: str) -> Offloads:
        """Nothing, for a device that has gone."""
        blocks = max(self._bits.values()) // 32 + 1
        try:
            words = self._ask(device, [GFEATURES, blocks], 4 * blocks)[2:]
        except OSError as error:
            if error.errno == errno.ENODEV:
                return Offloads([], [])
            raise
        off, refused = [], []
        for name, word in OFFLOADS.items():
            block, bit = divmod(self._bits[name], 32)
            changeable, wanted, active = (words[4 * block + i] >> bit & 1 for i in range(3))
            if changeable and not wanted:
                off.append(word)
            elif changeable and not active and name not in OPTIONAL:
                refused.append(word)
        return Offloads(list(dict.fromkeys(off)), list(dict.fromkeys(refused)))

    def receive_ring(self, device: str) -> tuple[int, int] | None:
        """Its size, and the most that it can be. None if the driver does not say."""
        try:
            words = self._ask(device, [GRINGPARAM], 8)
        except OSError:
            return None
        return words[5], words[1]
