"""Profiles for xenoprof's tests, made with its own writer."""

import io
from collections.abc import Iterable, Mapping

from xenoprof.profile import IDLE, RECORD, XEN, Domain, Header, Totals, Vif, Writer

USER, KERNEL, IN_XEN = range(3)
MEMCPY, SCHEDULE, STUB = 0xFFFF82D040200000, 0xFFFF82D040200100, 0xFFFF82D07FFFE000
TCP, FORWARD = 0xFFFFFFFF81000000, 0xFFFFFFFFC0000000
LISTINGS = {
    XEN: f"{MEMCPY:x} T memcpy\n{SCHEDULE:x} t core.c#schedule\n",
    0: f"{TCP:x} T tcp_ack\n{FORWARD:x} t br_forward\t[bridge]\n",
    4: f"{TCP:x} T memcpy\n",
}
HEADER = Header(
    host="lab",
    xen="4.17.5",
    kernel="6.1.0",
    started=1.8e9,
    command=["iperf3", "-c", "web"],
    source="timer",
    rate=1000,
    cpus=4,
    domains=[Domain(0, "dom0", "pv", 2), Domain(4, "web", "hvm", 1), Domain(IDLE, "", "pv", 4)],
)
VIFS = [Vif("vif4.0", 4, 100, 400), Vif("vif9.0", 9, 0, 500)]
TOTALS = Totals(seconds=0.05, idle=90, others=7, lost={0: 0, 4: 3}, vifs=VIFS, ended=[])
# domid, address, mode, how many: 100 in all
SAMPLES = [
    (0, MEMCPY + 4, IN_XEN, 30),
    (4, MEMCPY + 8, IN_XEN, 5),
    (IDLE, SCHEDULE, IN_XEN, 4),
    (0, STUB, IN_XEN, 1),
    (0, FORWARD + 1, KERNEL, 25),
    (0, TCP, KERNEL, 8),
    (4, TCP, KERNEL, 15),
    (4, MEMCPY, KERNEL, 2),  # a PVH guest may use Xen's addresses
    (4, 0x401000, USER, 10),
]


def encode(
    samples: Iterable[tuple[int, int, int, int]] = SAMPLES,
    listings: Mapping[int, str] = LISTINGS,
    header: Header = HEADER,
    totals: Totals = TOTALS,
) -> bytes:
    file = io.BytesIO()
    writer = Writer(file, header)
    for owner, listing in listings.items():
        writer.symbols(owner, listing)
    for domid, address, mode, count in samples:
        writer.samples(domid, 0, RECORD.pack(address, mode, 0) * count)
    writer.finish(totals)
    return file.getvalue()


def guests(*names: str) -> Header:
    """A header whose guests have these names, and domids from 1."""
    domains = [Domain(domid, name, "pv", 1) for domid, name in enumerate(["dom0", *names])]
    return HEADER._replace(domains=domains)
