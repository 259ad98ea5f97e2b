"""Where a profile's symbols come from."""

import time

from xenio.libxen import ForeignMemory

from .. import XenoprofError
from ..profile import XEN, Domain
from ..text import say

# Both are kept by what is running, so they cannot be of another build.
RUNNING = {XEN: "/proc/xen/xensyms", 0: "/proc/kallsyms"}
ATTEMPTS, PAUSE_SECONDS = 5, 0.2


def of_host(owner: int) -> str:
    """Xen's or dom0's. Without them, its samples stay unknown."""
    path = RUNNING[owner]
    try:
        with open(path, errors="backslashreplace") as file:
            listing = file.read()
    except OSError as error:
        say(f"no symbols from {path}: {error.strerror}")
        return ""
    if not listing.rstrip().rpartition("\n")[2].partition(" ")[0].strip("0"):
        say(f"no symbols from {path}: it hides addresses; set kernel.kptr_restrict below 2")
        return ""
    return listing


def of_guest(memory: ForeignMemory, guest: Domain, path: str) -> str:
    from .. import symbolfile
    from .guest_memory import GuestMemory
    from .matching import match

    file = symbolfile.load(path)
    refusal = XenoprofError(
        f"cannot check {path}: no x86-64 Linux kernel shows in {guest.name}'s page tables"
    )
    # A guest with page-table isolation hides most of its kernel whenever it is in user mode.
    for _ in range(ATTEMPTS):
        with GuestMemory(memory, guest.domid) as view:
            try:
                found = match(view.read, file, path, guest.name)
            except XenoprofError as error:
                if guest.kind == "pv":
                    raise
                found, refusal = None, error
        if found:
            if found.dropped:
                say(f"{guest.name} no longer has these where {path} says, so they stay unknown: "
                    + " ".join(found.dropped))  # fmt: skip
            return found.listing
        time.sleep(PAUSE_SECONDS)
    raise refusal
