"""The figures that a run can give, and how each is obtained."""

from typing import NamedTuple

Figures = dict[str, float]


class Meaning(NamedTuple):
    label: str
    kind: str
    more_is_better: bool = False


MEANINGS = {
    "modelled_cycles": Meaning("cycles", "modelled"),
    "host_instructions": Meaning("Xen + dom0 instructions", "counted"),
    "xen_instructions": Meaning("Xen's instructions", "counted"),
    "dom0_instructions": Meaning("dom0's instructions", "counted"),
    "guest_instructions": Meaning("guests' instructions", "counted"),
    "spinning": Meaning("instructions of Xen + dom0 spinning", "counted"),
    "stalled": Meaning("stalled instructions, left out of cycles", "counted"),
    "bridge_instructions": Meaning("bridge instructions", "counted"),
    "exits": Meaning("VM exits", "counted"),
    "hypercalls": Meaning("hypercalls", "counted"),
    "event_sends": Meaning("event-channel sends", "counted"),
    "context_switches": Meaning("Xen's context switches", "counted"),
    "dom0_task_switches": Meaning("dom0's task switches", "counted"),
    "misses": Meaning("LLC misses", "modelled"),
    "streamed_misses": Meaning("streamed LLC misses", "modelled"),
    "cross_llc_lines": Meaning("cross-LLC lines", "modelled"),
    "guests_cross_llc_lines": Meaning("guests' cross-LLC lines", "modelled"),
    "p99_round_trip": Meaning("p99 round trip, ms", "emulated"),
    "median_round_trip": Meaning("median round trip, ms", "emulated"),
    "mean_round_trip": Meaning("mean round trip, ms", "emulated"),
    "throughput": Meaning("throughput, Mb/s", "emulated", True),
    "requests": Meaning("requests a second", "emulated", True),
    "flooder_cpu": Meaning("the flooder's CPU time, %", "emulated"),
    "neighbours_cpu": Meaning("neighbours' CPU time, %", "emulated", True),
    "dom0_cpu": Meaning("dom0's CPU time, %", "emulated"),
    "backend_cpu": Meaning("dom0's busiest vCPU runs, % of the time", "emulated"),
    "backend_queueing": Meaning("dom0's busiest vCPU queues, % of the time", "emulated"),
    "receivers_queueing": Meaning("the worst-served receiver queues, % of the time", "emulated"),
    "idle_while_queueing": Meaning("a CPU idles while one queues, % of the time", "emulated"),
    "lost": Meaning("requests lost", "counted"),
    "slowdown": Meaning("real seconds in a nested one", "emulated"),
    "disturbance": Meaning("CPU time lost to other work, %", "emulated"),
    "delivered": Meaning("delivered in a run", "counted", True),
}
LEGEND = """\
counted:  exactly, and per delivered packet unless it says otherwise
modelled: by the meter's model of the LLCs, per packet; cycles price instructions, misses and exits
emulated: timed in QEMU without KVM; it says nothing of speed on hardware"""


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 1 else f"{value:.2g}"
