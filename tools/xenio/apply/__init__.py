"""`xenio apply`: put a file of settings in force, and keep it so for what appears later."""

import os
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from .. import XenioError
from ..host import Host
from ..hypervisor import NotXenio
from ..text import printable
from . import file, names
from .events import Events
from .keeper import Keeper

# Between looks. A guest can make its vif come and go, and must not keep dom0 busy with that.
REST_SECONDS = 0.2


def _tell_systemd_ready() -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(b"READY=1", f"\0{address[1:]}" if address[0] == "@" else address)


@contextmanager
def _reported(outcome: str) -> Iterator[None]:
    try:
        yield
    except (XenioError, OSError) as error:
        for line in (*str(error).split("\n"), outcome):
            print(f"xenio: {printable(line)}", file=sys.stderr, flush=True)


def check(host: Host, path: str | None) -> None:
    source, settings = file.read(host, path)
    for each in settings:
        section = f"[{each.kind} {each.name}] " * (each.kind != file.HOST)
        print(printable(f"{section}{each.key} = {each.value}"))
    faults = names.faults(settings)
    for fault in faults:
        print(printable(f"xenio: {source}: {fault}"), file=sys.stderr)
    outcome = "of which not all can be applied" if faults else "and no errors"
    print(f"{len(settings) or 'No'} setting{'s' * (len(settings) != 1)}, {outcome}.")


def once(host: Host, path: str | None) -> None:
    host.require_dom0().require_xenio()
    Keeper(host).accept(file.read(host, path), again=True)


def watch(host: Host, path: str | None) -> None:
    try:
        host.require_dom0().require_xenio()
    except NotXenio as error:
        # This is the way back to stock, and no failure. To systemd, ending unready would be one.
        print(f"nothing is applied: {str(error).partition(';')[0]}")
        _tell_systemd_ready()
        return
    events, keeper = Events(host), Keeper(host)
    # It outlives a bad file: an earlier one may be in force, and a mended one will need it too.
    with _reported("the file is not applied; once that is put right, run `xenio apply`"):
        # Not again: a restart, as for an upgrade, must not undo what has been set by hand.
        keeper.accept(file.read(host, path), again=False)
    _tell_systemd_ready()
    while True:
        events.wait()
        with _reported("new guests and bridges may lack their settings"):
            keeper.catch_up()
        time.sleep(REST_SECONDS)
