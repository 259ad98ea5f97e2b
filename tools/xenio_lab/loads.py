"""Work for guests and dom0, and the CPU time that they get for it."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from shlex import quote

from .host import Host
from .machine import Machine


def with_kernel_args(args: str) -> str:
    """An xl.cfg line that adds these to the arguments that lab-guest gives a kernel."""
    return f'extra+=" {args}"'


SPIN = "while :; do :; done"

# Sends on every channel that leads to another domain, through privcmd's raw hypercall.
_FLOOD = """
import ctypes, fcntl, os
privcmd = os.open("/dev/xen/privcmd", os.O_RDWR)
def evtchn_op(command, *words):
    argument = (ctypes.c_uint32 * 8)(*words)
    call = (ctypes.c_uint64 * 6)(32, command, ctypes.addressof(argument))
    fcntl.ioctl(privcmd, 0x305000, call)
    return argument
STATUS, SEND, SELF, INTERDOMAIN = 5, 4, 0x7FF0, 2
ports = [port for port in range(1, 64) if evtchn_op(STATUS, SELF, port)[2] == INTERDOMAIN]
print("flooding", *ports, flush=True)
while True:
    for port in ports:
        evtchn_op(SEND, port)
"""
FLOOD_EVENTS = f"modprobe xen-privcmd unrestricted=1 && python3 -S -c {quote(_FLOOD)}"


def confine_io(mask: int) -> str:
    """A command that keeps dom0's network interrupts and netback's threads on these vCPUs."""
    irqs = "grep -E 'vif|virtio' /proc/interrupts | cut -d: -f1"
    # The kernel refuses to move the interrupts of a disk's queues.
    return (
        f"for irq in $({irqs}); do echo {mask:x} >/proc/irq/$irq/smp_affinity || true; done; "
        f"for task in $(pgrep 'vif[0-9]'); do taskset -p {mask:x} $task; done"
    )


@contextmanager
def spinning(host: Host, machines: Iterable[Machine]) -> Iterator[None]:
    """Keep one vCPU of each machine busy."""
    with ExitStack() as stack:
        jobs = [stack.enter_context(each.start(f"echo spinning; {SPIN}")) for each in machines]
        host.wait_until(lambda: all(job.out for job in jobs))
        yield


def cpu_use(host: Host, seconds: int) -> dict[str, float]:
    """How many CPUs' worth each domain runs for over the next seconds, by Xen's runstate times."""
    listing = host.succeed(f"xentop --batch --full-name --iterations 2 --delay {seconds}")
    rows = [line.split() for line in listing.rpartition("NAME")[2].splitlines()[1:]]
    return {row[0].replace("Domain-0", "dom0"): float(row[3]) / 100 for row in rows if row}
