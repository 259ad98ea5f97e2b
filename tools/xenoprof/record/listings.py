"""Where a profile's symbols come from."""

from xenio.host import Host
from xenio.libxen import ForeignMemory

from .. import XenoprofError
from ..profile import XEN, Domain
from ..text import say
from .guest_memory import KERNEL_END, GuestMemory

# Both are kept by what is running, so they cannot be of another build.
RUNNING = {XEN: "/proc/xen/xensyms", 0: "/proc/kallsyms"}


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


def _view(host: Host, memory: ForeignMemory, guest: Domain) -> GuestMemory | None:
    registers = host.open_control().control_registers(guest.domid, 0)
    return GuestMemory(memory, guest.domid, registers, guest.kind != "pv") if registers else None


def of_file(host: Host, memory: ForeignMemory, guest: Domain, path: str) -> str:
    from .. import symbolfile
    from .matching import match

    file, view = symbolfile.load(path), _view(host, memory, guest)
    if not (found := view and match(view.read, file, path, guest.name)):
        raise XenoprofError(
            f"cannot check {path}: no x86-64 Linux kernel shows in {guest.name}'s page tables"
        )
    if found.dropped:
        say(f"{guest.name} no longer has these where {path} says, so they stay unknown: "
            + " ".join(found.dropped))  # fmt: skip
    return found.listing


def of_guest(host: Host, memory: ForeignMemory, guest: Domain, sampled: set[int]) -> str:
    """Enough of its running kernel's own symbols to name these addresses, if it has any."""
    from . import guest_modules, kallsyms

    if not (view := _view(host, memory, guest)) or not (table := kallsyms.find(view.kernel())):
        return ""
    own = [address for address in sampled if address < KERNEL_END]
    others = [address for address in sampled if address >= KERNEL_END]
    head = others and table.address_of("modules")
    return table.listing(own) + (guest_modules.listing(view.read, head, others) if head else "")
