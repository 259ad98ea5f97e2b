"""Sleeping until a domain, a network device or a module may have come, gone or been renamed.

An event only says that it is time to look again, so one that is lost or forged does no harm.
"""

import errno
import select
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from .. import XenioError
from ..host import Host

NETLINK_KOBJECT_UEVENT = 15
GROUP = 1  # RTMGRP_LINK, and the kernel's own uevents
MODULE_LOADED = b"add@/module/"
BURST = 1000  # messages read before looking, so that a flood cannot put that off


class Netlink:
    def __init__(self, protocol: int, prefix: bytes = b"") -> None:
        self._prefix = prefix
        self.socket = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, protocol)
        self.socket.setblocking(False)
        self.socket.bind((0, GROUP))

    def fileno(self) -> int:
        return self.socket.fileno()

    def drain(self) -> bool:
        """Whether a message with the prefix has come, or may have been lost."""
        news = False
        for _ in range(BURST):
            try:
                news |= self.socket.recv(len(MODULE_LOADED)).startswith(self._prefix)
            except BlockingIOError:
                break
            except OSError as error:
                if error.errno != errno.ENOBUFS:
                    raise
                news = True
        return news


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise XenioError(f"cannot watch xenstore: {error.strerror or error}") from error


class Domains:
    """Each name has a watch of its own. With one on /local/domain, guests could wake us at will."""

    def __init__(self, host: Host) -> None:
        self._xen = host.hypervisor()
        self._watched: set[int] = set()
        with _explained():
            self._xenstore = host.open_xenstore()
            self._xenstore.watch_domains()

    def fileno(self) -> int:
        return self._xenstore.fileno()

    def drain(self) -> bool:
        with _explained():
            if not self._xenstore.drain():
                return False
            present = set(self._xen.domains())
            for domid in present - self._watched:
                self._xenstore.watch_name(domid)
            for domid in self._watched - present:
                self._xenstore.unwatch_name(domid)
        self._watched = present
        return True


class Events:
    """Whatever happens once this exists ends a wait."""

    def __init__(self, host: Host) -> None:
        self._sources: list[Domains | Netlink] = [
            Domains(host),
            Netlink(socket.NETLINK_ROUTE),
            Netlink(NETLINK_KOBJECT_UEVENT, MODULE_LOADED),
        ]

    def wait(self) -> None:
        news = False
        while not news:
            select.select(self._sources, [], [])
            for source in self._sources:
                news |= source.drain()
