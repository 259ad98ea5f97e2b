"""A nested Xen host, for tests, benchmarks and `scripts/lab`.

with Host(Options(sched="credit")) as host:
    web = host.guest("web")
    host.outside.succeed(f"ping -c 1 {web.address}")
"""

from .errors import CommandError, DeadlineError, LabError
from .host import Host
from .machine import Guest, Job, Machine, Result
from .options import Options

__all__ = [
    "CommandError",
    "DeadlineError",
    "Guest",
    "Host",
    "Job",
    "LabError",
    "Machine",
    "Options",
    "Result",
]
