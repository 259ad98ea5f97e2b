"""The benchmark's hosts, and what is compared on each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from xenio_lab import Options, loads
from xenio_lab.options import SCHEDULERS

from . import tuning
from .contenders import FEATURES
from .traffic import HEADLINE


@dataclass(frozen=True)
class Rig:
    """A host and its guests. One with the meter is never timed."""

    options: Options
    guests: int
    lines: Sequence[str] = ()
    """For the guests' xl.cfg."""
    set_up: str = ""
    """A command for dom0, once the guests are up."""
    alternating: bool = False
    """Otherwise each hypervisor boots once, for all of its repeats."""


METERED = Options(meter=True)
GUEST_COUNTS = (1, 4, 16)
RIGS = {
    "counted": Rig(METERED, 2, alternating=True),
    # More busy CPUs than the build machine has cores would time its scheduler, not Xen's.
    "timed": Rig(Options(llcs=1), 3, alternating=True),
    "crowded": Rig(Options(), 4),
    "pvh": Rig(METERED, 1, ['type="pvh"', loads.SLOW_TICKS]),
    "numa": Rig(replace(METERED, host="numa"), 1),
    "chiplet": Rig(replace(METERED, host="chiplet"), 1),
    "four-llcs": Rig(replace(METERED, llcs=4), 1),
    **{f"guests-{count}": Rig(replace(METERED, memory=6144), count) for count in GUEST_COUNTS},
    # Co-scheduling would do steering's job.
    "apart": Rig(
        replace(METERED, xen_args="cosched=off"),
        2,
        set_up="xl vcpu-pin guest0 all 0-1; xl vcpu-pin guest1 all 2-3",
    ),
    "lenders": Rig(Options(llcs=1, dom0_vcpus=4), 4),
    "borrower": Rig(Options(llcs=1, dom0_vcpus=4), 4, set_up=loads.confine_io(1)),
    "six-timed": Rig(Options(), 6),
    "six-counted": Rig(METERED, 6),
}


@dataclass(frozen=True)
class Row:
    """Rows with the same rig share its boots, and the runs that they have in common."""

    name: str
    """For ONLY=, which takes every row of that name."""
    title: str
    rig: str
    workloads: Sequence[str]
    contenders: Sequence[str] = ("stock", "xenio")
    """The others are compared with the first."""
    schedulers: Sequence[str] = (Options.sched,)
    """Those that run unless the user chooses."""


RIVALS = ("stock", "tuned", "xenio")
INBOUND = ("tcp-in", "ping")
LENDING = ("no-steal", "xenio")
PLACING = ("stock", "xenio", "no-cosched")
DEFAULT = [
    Row("datapath", "The headline workloads", "counted", HEADLINE, RIVALS, SCHEDULERS),
    Row("timed", "The headline workloads", "timed", (*HEADLINE, "busy"), RIVALS, SCHEDULERS),
]
FULL = [
    *DEFAULT,
    Row(
        "netfilter",
        "Stock with br_netfilter and physdev rules",
        "counted",
        HEADLINE,
        ("stock", "netfilter", "xenio"),
    ),
    Row("ovs", "Stock with Open vSwitch", "counted", HEADLINE, ("stock", "ovs", "xenio")),
    # Stealing and the boost do nothing until vCPUs compete.
    Row(
        "features",
        "Each feature off in turn",
        "counted",
        HEADLINE,
        ("xenio", *(f"no-{each}" for each in FEATURES if each not in ("steal", "boost"))),
    ),
    Row(
        "features",
        "Stealing and the boost off in turn",
        "timed",
        ("busy", "busy-stream"),
        ("stock", "xenio", "no-steal", "no-boost"),
        ["credit"],
    ),
    Row("small", "Small datagrams", "counted", ("small-in", "small-out")),
    Row("small", "Small datagrams", "timed", ["small-out"]),
    *(Row("spaced", "Spaced requests", rig, ["spaced"]) for rig in ("counted", "timed")),
    *(Row("nginx", "A web server", rig, ["nginx"]) for rig in ("counted", "timed")),
    Row("macs", "10,000 MAC addresses", "counted", ("small-in", "macs")),
    Row("idle", "An idle host", "counted", ["idle"], schedulers=SCHEDULERS),
    Row("pvh", "A PVH guest", "pvh", (*INBOUND, "tcp-out")),
    Row("numa", "The numa host", "numa", INBOUND),
    Row("chiplet", "The chiplet host", "chiplet", INBOUND),
    Row("four-llcs", "Four LLCs", "four-llcs", INBOUND),
    *(
        Row("guests", f"{count} guest{'s' * (count > 1)}", f"guests-{count}", ["streams"], PLACING)
        for count in GUEST_COUNTS
    ),
    Row(
        "neighbours",
        "Three busy guests on two LLCs",
        "crowded",
        ["busy-stream"],
        PLACING,
        SCHEDULERS,
    ),
]
ROWS = [
    *FULL,
    Row(
        "steer", "Two guests pinned to different LLCs", "apart", ["streams"], ("no-steer", "xenio")
    ),
    Row("steal", "Four dom0 vCPUs on two CPUs", "lenders", ["busy-stream"], LENDING, SCHEDULERS),
    Row("steal", "dom0's I/O on one vCPU", "borrower", ["busy-stream"], LENDING, SCHEDULERS),
    Row("crowd", "Six guests", "six-timed", ("flood", "traced")),
    Row("crowd", "Six guests", "six-counted", ["streams"]),
    Row("sockets", "The sockets host", "counted", INBOUND),
    Row("slow-rdtsc", "With no RDTSC shortcut", "counted", HEADLINE, ("stock", "no-fast-rdtsc")),
    Row("tuning", "Ways to tune stock", "counted", HEADLINE, ("stock", *tuning.CANDIDATES)),
    Row(
        "tuning",
        "Ways to tune stock",
        "timed",
        ("tcp-in", "busy"),
        ("stock", "limit-0", *tuning.SHORT_SLICES),
        ["credit"],
    ),
]
