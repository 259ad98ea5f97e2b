"""What the actions act on."""

from collections import Counter
from dataclasses import dataclass, field

from xenio_frontend.vif import Vif
from xenio_lab import Guest, Host
from xenio_lab.loads import with_kernel_args

from .ledger import Flow
from .streams import Streams

BRIDGE = "xenbr0"
NOMAD_VCPUS = 2
# A vCPU that shares an emulated CPU can otherwise spend all its turns on timer ticks.
TIMER_SLOP = "xen_timer_slop=10000000"
GUEST_ARGS = with_kernel_args(TIMER_SLOP)
SLOW_SECONDS = 600
"""For a long run of commands, or one that moves or fills a whole domain's memory."""


@dataclass
class Scene:
    host: Host
    streams: Streams
    steady: Guest
    """Keeps its domain. It is paused, pinned and moved between cpupools, and it misbehaves."""
    nomad: Guest
    """A PVH guest, which is saved, migrated and ballooned, and loses its vif and a vCPU."""
    vif: Vif
    """The steady guest's second, whose rings the soak writes itself."""
    probes: list[Flow]
    defaults: dict[str, str]
    """The settings, as the host booted."""
    tally: Counter[str] = field(default_factory=Counter)
    """Evidence that the actions bit. Each key belongs to one lane."""


def domain(name: str) -> str:
    """What xl and xenio call it."""
    return "0" if name == "dom0" else name
