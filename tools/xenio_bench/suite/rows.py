"""The benchmark's hosts, and what is compared on each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from xenio_lab import Options, loads
from xenio_lab.options import SCHEDULERS

from . import kvm_tuning, tuning
from .contenders import FEATURES
from .traffic import ALONE, HEADLINE, PAIR

PVH = ('type="pvh"',)


@dataclass(frozen=True)
class Rig:
    """A host and its guests."""

    options: Options
    guests: int
    lines: Sequence[str] = PVH
    """For the guests' xl.cfg."""
    set_up: str = ""
    """A command for dom0, once the guests are up."""
    alternating: bool = False
    """Each repeat has a boot of its own. Otherwise each hypervisor boots once."""
    turns: int = 1
    """How many guests run a workload that needs only some. Its figures are their means."""


# The rules see every frame, and the shaper every frame that leaves.
SHAPED = """
tc qdisc replace dev eth0 root handle 1: htb default 1
tc class add dev eth0 parent 1: classid 1:1 htb rate 10gbit burst 1m cburst 1m quantum 65536
tc qdisc add dev eth0 parent 1:1 fq_codel
nft -f - <<END
table bridge lock {
    set own { type ether_addr . ipv4_addr; }
    chain guests {
        type filter hook prerouting priority 0
        iifname != "vif*" accept
        ether saddr . ip saddr @own accept
        ether saddr . arp saddr ip @own accept
        drop
    }
}
END
for n in $(seq 10 13); do
    nft add element bridge lock own "{ 00:16:3e:00:00:$(printf %02x $n) . 192.0.2.$n }"
done"""
JUMBO = """
for device in $(ls /sys/class/net/xenbr0/brif) xenbr0; do ip link set $device mtu 9000; done
for machine in outside $(xl list | grep -o '^guest[0-9]*')
do lab-exec $machine ip link set eth0 mtu 9000; done"""
METERED = Options(meter=True)
GUEST_COUNTS = (1, 4, 16)
RIGS = {
    "counted": Rig(METERED, 4, alternating=True, turns=4),
    # More busy CPUs than the build machine has cores would time its scheduler, not Xen's.
    "timed": Rig(Options(llcs=1), 3, alternating=True),
    "two": Rig(METERED, 2),
    "four": Rig(METERED, 4),
    "crowded": Rig(Options(), 4),
    "pvh": Rig(METERED, 1),
    "pv": Rig(METERED, 1, ()),
    "trapped": Rig(METERED, 1, ['tsc_mode="always_emulate"']),
    "hvm": Rig(METERED, 2, ['type="hvm"', loads.with_kernel_args("nokaslr")]),
    "queues": Rig(replace(METERED, nic_queues=2), 4, [*PVH, "vcpus=2"]),
    "rss": Rig(
        replace(METERED, llcs=4, cores=4, dom0_vcpus=4, nic_queues=4, nic_rss=True, memory=6144),
        8,
        [*PVH, "vcpus=2"],
    ),
    "jumbo": Rig(METERED, 2, set_up=JUMBO),
    "shaped": Rig(METERED, 4, set_up=SHAPED),
    "decoding": Rig(replace(METERED, next_rip=False), 1),
    "numa": Rig(replace(METERED, host="numa"), 1),
    "chiplet": Rig(replace(METERED, host="chiplet"), 1, ()),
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
    "contended": Rig(Options(llcs=1, dom0_vcpus=8), 6, set_up=loads.confine_io(1)),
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


RIVALS = ("stock", "tuned", "xenio", "kvm")
WITH_KVM = ("stock", "xenio", "kvm")
INBOUND = ("tcp-in", "ping")
LENDING = ("no-steal", "xenio")
PLACING = ("stock", "xenio", "no-cosched")
DATAPATH = Row("datapath", "The headline workloads", "counted", HEADLINE, RIVALS)
# Stealing and the boost do nothing until vCPUs compete, nor fast-rdtsc until RDTSC traps.
SWITCHES = Row(
    "features",
    "Each feature off in turn",
    "two",
    PAIR,
    ("xenio", *(f"no-{it}" for it in FEATURES if it not in ("steal", "boost", "fast-rdtsc"))),
)
DEFAULT = [DATAPATH]
FULL = [
    *DEFAULT,
    replace(DATAPATH, name="credit", contenders=RIVALS[:-1], schedulers=["credit"]),
    Row("timed", "Without the meter", "timed", (*PAIR, "busy"), RIVALS[:-1], SCHEDULERS),
    Row("pv", "A PV guest", "pv", ALONE),
    Row("pvh", "A PVH guest", "pvh", ALONE),
    Row("hvm", "Two HVM guests", "hvm", PAIR),
    Row("queues", "Two vCPUs and queues each", "queues", ("flows", "ping-four"), WITH_KVM),
    Row("rss", "RSS, on 16 CPUs in four LLCs", "rss", ["flows"], (*PLACING, "no-steer")),
    Row("jumbo", "Jumbo frames", "jumbo", ("tcp-in", "tcp-out", "between")),
    Row("shaped", "A shaped uplink and anti-spoofing rules", "shaped", HEADLINE, WITH_KVM),
    Row(
        "netfilter",
        "Stock with br_netfilter and physdev rules",
        "two",
        PAIR,
        ("stock", "netfilter", "xenio"),
    ),
    Row("ovs", "Stock with Open vSwitch", "two", PAIR, ("stock", "ovs", "xenio")),
    SWITCHES,
    Row(
        "features",
        "Stealing and the boost off in turn",
        "timed",
        ("busy", "busy-stream"),
        ("stock", "xenio", "no-steal", "no-boost"),
        ["credit"],
    ),
    Row("small", "Small datagrams", "two", ("small-in", "small-out")),
    Row("spaced", "Spaced requests", "two", ["spaced"]),
    Row("beside", "Requests beside a stream", "pvh", ["busy-stream"]),
    Row("nginx", "A web server", "two", ["nginx"]),
    Row("macs", "10,000 MAC addresses", "two", ("small-in", "macs")),
    Row("idle", "An idle host", "two", ["idle"], schedulers=SCHEDULERS),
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
    Row("steal", "One of eight dom0 vCPUs serves", "contended", ["contended"], LENDING, SCHEDULERS),
    Row("crowd", "Six guests", "six-timed", ("flood", "traced")),
    Row("crowd", "Six guests", "six-counted", ["streams"]),
    Row("sockets", "The sockets host", "pvh", INBOUND),
    Row("slow-rdtsc", "Where RDTSC traps", "trapped", ALONE, ("stock", "xenio", "no-fast-rdtsc")),
    Row("next-rip", "With next-RIP", "pvh", ALONE, WITH_KVM),
    Row("next-rip", "Without next-RIP", "decoding", ALONE, WITH_KVM),
    Row("kvm-tuning", "Ways to tune KVM", "four", HEADLINE, tuple(kvm_tuning.CANDIDATES)),
    Row("tuning", "Ways to tune stock", "four", HEADLINE, ("stock", *tuning.CANDIDATES)),
    Row(
        "tuning",
        "Ways to tune stock",
        "timed",
        ("tcp-in", "busy"),
        ("stock", "limit-0", *tuning.SHORT_SLICES),
        ["credit"],
    ),
]
